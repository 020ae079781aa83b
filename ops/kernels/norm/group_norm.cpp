#include "ops/kernels/norm/group_norm.h"

#include <cmath>

#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"
#include "core/internal/pool.h"
#include "ops/kernels/link/backward_only.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/norm/group_norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/vector/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Walks a worker's groups, one sample at a time. Vectors run across the groups, which may be far
/// narrower than one, so each group's figures are spread over its channels.
///
/// A callback gets the lanes, their offset in the data, and their first channel.
template <typename T>
class GroupWalk {
 public:
  /// `share` counts the groups of all samples.
  GroupWalk(const GroupNormCall& call, Range share)
      : call_(call),
        width_(call.channels / call.groups),
        left_(share),
        columns_(call.channels),
        means_(call.groups) {}

  bool next_sample() {
    if (left_.size() == 0) return false;
    sample_ = left_.begin / call_.groups;
    const std::int64_t first = sample_ * call_.groups;
    groups_ = {left_.begin - first, std::min(left_.end - first, call_.groups)};
    left_.begin += groups_.size();
    return true;
  }

  std::int64_t sample() const { return sample_; }
  /// The offset of the group's first value.
  std::int64_t start_of(std::int64_t group) const { return offset_of(0) + group * width_; }

  /// For each group, the mean of what `term` returns. It is valid until the next call.
  template <typename Term>
  const double* means_of(const Term& term) {
    double* const means = means_.data();
    std::fill_n(means, call_.groups, 0);
    const double share = 1 / static_cast<double>(call_.pixels * width_);
    const std::int64_t channels = call_.channels;
    const std::int64_t end = groups_.end * width_;
    T* const columns = columns_.data();
    for (std::int64_t pixel = 0; pixel < call_.pixels; pixel += kTerms) {
      const Range band = {offset_of(pixel), offset_of(std::min(pixel + kTerms, call_.pixels))};
      for (std::int64_t c = groups_.begin * width_; c < end; c += kLanes<T>) {
        const FirstLanes<T> lanes(end - c);
        Vec<T> sum = splat<T>(0);
        for (std::int64_t at = band.begin; at < band.end; at += channels) {
          sum = hn::Add(sum, term(lanes, at + c, c));
        }
        lanes.store(sum, columns + c);
      }
      for (std::int64_t group = groups_.begin; group < groups_.end; ++group) {
        means[group] += sum_of(columns + group * width_, width_) * share;
      }
    }
    return means;
  }

  /// Gives every channel of each group `value(group)`.
  template <typename Value>
  void spread(T* per_channel, const Value& value) const {
    for (std::int64_t group = groups_.begin; group < groups_.end; ++group) {
      std::fill_n(per_channel + group * width_, width_, static_cast<T>(value(group)));
    }
  }

  template <typename Visit>
  void for_each(const Visit& visit) const {
    const Range channels = {groups_.begin * width_, groups_.end * width_};
    for (std::int64_t pixel = 0; pixel < call_.pixels; ++pixel) {
      const std::int64_t at = offset_of(pixel);
      for (std::int64_t c = channels.begin; c < channels.end; c += kLanes<T>) {
        visit(FirstLanes<T>(channels.end - c), at + c, c);
      }
    }
  }

 private:
  // How many values a lane sums in T, before the total goes on in double.
  static constexpr std::int64_t kTerms = 32;

  static double sum_of(const T* values, std::int64_t count) {
    double total = 0;
    for (std::int64_t i = 0; i < count;) {
      const std::int64_t end = std::min(count, i + kTerms * kLanes<T>);
      Vec<T> sum = splat<T>(0);
      for (; i < end; i += kLanes<T>) sum = hn::Add(sum, FirstLanes<T>(end - i).load(values + i));
      total += hn::GetLane(hn::SumOfLanes(Tag<T>(), sum));
    }
    return total;
  }

  std::int64_t offset_of(std::int64_t pixel) const {
    return (sample_ * call_.pixels + pixel) * call_.channels;
  }

  GroupNormCall call_;
  std::int64_t width_;
  Range left_;
  std::int64_t sample_ = 0;
  Range groups_;
  Scratch<T> columns_;
  Scratch<double> means_;
};

/// Calls `visit(lanes, first channel)` for each vector of a row.
template <typename T, typename Visit>
HWY_INLINE void for_each_vector(std::int64_t channels, const Visit& visit) {
  std::int64_t c = 0;
  for (; c + kLanes<T> <= channels; c += kLanes<T>) visit(AllLanes<T>(), c);
  if (c < channels) visit(FirstLanes<T>(channels - c), c);
}

/// In every lane, the mean over a row of what `term` returns.
template <typename T, typename Term>
HWY_INLINE Vec<T> row_mean(std::int64_t channels, const Term& term) {
  Vec<T> sum = splat<T>(0);
  for_each_vector<T>(channels, [&](const auto& lanes, std::int64_t c) HWY_ATTR {
    const bool is_whole = c + kLanes<T> <= channels;
    sum = hn::Add(
        sum, is_whole ? term(lanes, c)
                      : hn::IfThenElseZero(hn::FirstN(Tag<T>(), channels - c), term(lanes, c)));
  });
  return hn::Div(hn::SumOfLanes(Tag<T>(), sum), splat(static_cast<T>(channels)));
}

template <typename T>
HWY_FLATTEN void normalise_rows(const GroupNormCall& call, Range rows, const T* input,
                                const T* bias, double eps, double* inverse_deviation, T* normalised,
                                T* output) {
  const T* const weight = static_cast<const T*>(call.weight);
  const std::int64_t channels = call.channels;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const std::int64_t at = row * channels;
    Vec<T> centre = splat(input[at]);
    const auto gap = [&](const auto& lanes, std::int64_t c)
                         HWY_ATTR { return hn::Sub(lanes.load(input + at + c), centre); };
    centre = hn::Add(centre, row_mean<T>(channels, gap));
    const T variance =
        hn::GetLane(row_mean<T>(channels, [&](const auto& lanes, std::int64_t c) HWY_ATTR {
          return hn::Mul(gap(lanes, c), gap(lanes, c));
        }));
    const double inverse = 1 / std::sqrt(variance + eps);
    if (inverse_deviation != nullptr) inverse_deviation[row] = inverse;
    for_each_vector<T>(channels, [&](const auto& lanes, std::int64_t c) HWY_ATTR {
      const Vec<T> value = hn::Mul(gap(lanes, c), splat(static_cast<T>(inverse)));
      if (normalised != nullptr) lanes.store(value, normalised + at + c);
      lanes.store(hn::MulAdd(value, lanes.load(weight + c), lanes.load(bias + c)), output + at + c);
    });
  }
}

template <typename T>
HWY_FLATTEN void pass_back_rows(const GroupNormCall& call, Range rows, const T* gradient,
                                const T* normalised, const double* inverse_deviation,
                                T* input_gradient) {
  const T* const weight = static_cast<const T*>(call.weight);
  const std::int64_t channels = call.channels;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const std::int64_t at = row * channels;
    const auto weighted = [&](const auto& lanes, std::int64_t c) HWY_ATTR {
      return hn::Mul(lanes.load(gradient + at + c), lanes.load(weight + c));
    };
    const Vec<T> offset = row_mean<T>(channels, weighted);
    const Vec<T> slope = row_mean<T>(channels, [&](const auto& lanes, std::int64_t c) HWY_ATTR {
      return hn::Mul(weighted(lanes, c), lanes.load(normalised + at + c));
    });
    const Vec<T> scale = splat(static_cast<T>(inverse_deviation[row]));
    for_each_vector<T>(channels, [&](const auto& lanes, std::int64_t c) HWY_ATTR {
      const Vec<T> trend = hn::MulAdd(lanes.load(normalised + at + c), slope, offset);
      lanes.store(hn::Mul(hn::Sub(weighted(lanes, c), trend), scale), input_gradient + at + c);
    });
  }
}

template <typename T>
void normalise_groups(const GroupNormCall& call, Range share, const T* input, const T* bias,
                      double eps, double* inverse_deviation, T* normalised, T* output) {
  const T* const weight = static_cast<const T*>(call.weight);
  const Scratch<T> scratch(2 * call.channels);
  T* const centre = scratch.data();
  T* const scale = centre + call.channels;
  const auto gap = [=](const FirstLanes<T>& lanes, std::int64_t at, std::int64_t c)
                       HWY_ATTR { return hn::Sub(lanes.load(input + at), lanes.load(centre + c)); };
  for (GroupWalk<T> walk(call, share); walk.next_sample();) {
    // Summing about the group's first value keeps a large mean from drowning the rest.
    const auto pivot = [&](std::int64_t group) { return input[walk.start_of(group)]; };
    walk.spread(centre, pivot);
    const double* const offset = walk.means_of(gap);
    walk.spread(centre, [&](std::int64_t group) { return pivot(group) + offset[group]; });
    const double* const variance =
        walk.means_of([=](const FirstLanes<T>& lanes, std::int64_t at, std::int64_t c) HWY_ATTR {
          const Vec<T> value = gap(lanes, at, c);
          return hn::Mul(value, value);
        });
    walk.spread(scale, [&](std::int64_t group) {
      const double inverse = 1 / std::sqrt(variance[group] + eps);
      if (inverse_deviation != nullptr)
        inverse_deviation[walk.sample() * call.groups + group] = inverse;
      return inverse;
    });
    walk.for_each([=](const FirstLanes<T>& lanes, std::int64_t at, std::int64_t c) HWY_ATTR {
      const Vec<T> value = hn::Mul(gap(lanes, at, c), lanes.load(scale + c));
      if (normalised != nullptr) lanes.store(value, normalised + at);
      lanes.store(hn::MulAdd(value, lanes.load(weight + c), lanes.load(bias + c)), output + at);
    });
  }
}

/// With g = gradient * weight: inverse_deviation * (g - mean(g) - normalised * mean(g *
/// normalised))
template <typename T>
void pass_back_groups(const GroupNormCall& call, Range share, const T* gradient,
                      const T* normalised, const double* inverse_deviation, T* input_gradient) {
  const T* const weight = static_cast<const T*>(call.weight);
  const Scratch<T> scratch(3 * call.channels);
  T* const offset = scratch.data();
  T* const slope = offset + call.channels;
  T* const scale = slope + call.channels;
  const auto weighted = [=](const FirstLanes<T>& lanes, std::int64_t at, std::int64_t c) HWY_ATTR {
    return hn::Mul(lanes.load(gradient + at), lanes.load(weight + c));
  };
  const auto product = [=](const FirstLanes<T>& lanes, std::int64_t at, std::int64_t c) HWY_ATTR {
    return hn::Mul(weighted(lanes, at, c), lanes.load(normalised + at));
  };
  const auto each_of = [](const double* values) {
    return [=](std::int64_t group) { return values[group]; };
  };
  for (GroupWalk<T> walk(call, share); walk.next_sample();) {
    walk.spread(offset, each_of(walk.means_of(weighted)));
    walk.spread(slope, each_of(walk.means_of(product)));
    walk.spread(scale, each_of(inverse_deviation + walk.sample() * call.groups));
    walk.for_each([=](const FirstLanes<T>& lanes, std::int64_t at, std::int64_t c) HWY_ATTR {
      const Vec<T> trend =
          hn::MulAdd(lanes.load(normalised + at), lanes.load(slope + c), lanes.load(offset + c));
      lanes.store(hn::Mul(hn::Sub(weighted(lanes, at, c), trend), lanes.load(scale + c)),
                  input_gradient + at);
    });
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {
namespace {

/// Whether each sample is one short row, as in most layer norms. Its figures then stay in
/// registers.
bool has_short_rows(const GroupNormCall& call) {
  return call.pixels == 1 && call.groups == 1 && call.channels <= 1024;
}

void share_groups(const GroupNormCall& call, FunctionRef<void(Range)> body) {
  const std::int64_t values = call.pixels * call.channels / call.groups;
  if (values > 0) parallel_for(call.samples * call.groups, kElementGrain / values, body);
}

}  // namespace

void group_norm_forward(const GroupNormCall& call, const void* input, const void* bias, double eps,
                        double* inverse_deviation, void* normalised, void* output) {
  with_floating(call.dtype, [&]<typename T>() {
    const auto run = has_short_rows(call) ? LINNET_DISPATCH(normalise_rows<T>)
                                          : LINNET_DISPATCH(normalise_groups<T>);
    share_groups(call, [&](Range share) {
      run(call, share, static_cast<const T*>(input), static_cast<const T*>(bias), eps,
          inverse_deviation, static_cast<T*>(normalised), static_cast<T*>(output));
    });
  });
}

void group_norm_backward(const GroupNormCall& call, const void* gradient, const void* normalised,
                         const double* inverse_deviation, void* input_gradient) {
  with_floating(call.dtype, [&]<typename T>() {
    const auto run = has_short_rows(call) ? LINNET_DISPATCH_BACKWARD(pass_back_rows<T>)
                                          : LINNET_DISPATCH_BACKWARD(pass_back_groups<T>);
    share_groups(call, [&](Range share) {
      run(call, share, static_cast<const T*>(gradient), static_cast<const T*>(normalised),
          inverse_deviation, static_cast<T*>(input_gradient));
    });
  });
}

void link_group_norm_backward() {
  LINNET_LINK_BACKWARD(pass_back_rows);
  LINNET_LINK_BACKWARD(pass_back_groups);
}

}  // namespace linnet::kernels
#endif
