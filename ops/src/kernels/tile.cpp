#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/kernels/tile.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/kernels/activation-inl.h"
#include "ops/src/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

/// scale * (x - mean) + shift, for one strip of a source.
template <typename T>
struct Affine {
  template <typename Lanes>
  HWY_INLINE Affine(const Source& source, std::int64_t channel, const Lanes& lanes)
      : mean(splat<T>(0)), scale(splat<T>(1)), shift(mean), gain(mean) {
    if (source.constants == nullptr) return;
    const T* const constants = static_cast<const T*>(source.constants) + channel;
    mean = lanes.load(constants + kMean * source.channels);
    scale = lanes.load(constants + kScale * source.channels);
    shift = lanes.load(constants + kShift * source.channels);
    gain = lanes.load(constants + kGain * source.channels);
  }

  HWY_INLINE Vec<T> operator()(Vec<T> x) const {
    return hn::MulAdd(hn::Sub(x, mean), scale, shift);
  }

  Vec<T> mean, scale, shift, gain;
};

template <typename T, bool kWhole = false, typename Stored>
HWY_INLINE auto lanes_for(const Stored* /*memory*/, std::int64_t count) {
  return StoredLanes<T, Stored, kWhole>(count);
}

/// Forms `count` channels of a source, at most one vector, and hands each row to `put(i, vector)`.
template <typename T, typename Put>
HWY_INLINE void read_strip(const Source& source, Rows rows, std::int64_t channel,
                           std::int64_t count, Prefetcher& prefetcher, const Put& put) {
  const std::int64_t start = rows.first * source.channels + channel;
  const std::int64_t step = rows.step * source.channels;
  Prefetcher::Cursor ahead = prefetcher.take(rows.count, kStripCycles);
  const auto each_row = [&](const auto& form) HWY_ATTR {
    with_stored<T>(source.values, source.narrow_values != nullptr,
                   [&](const auto* values) HWY_ATTR {
                     const auto lanes = lanes_for<T>(values, count);
                     for (std::int64_t i = 0, at = start; i < rows.count; ++i, at += step) {
                       ahead.next();
                       put(i, form(lanes.load(values + at), at));
                     }
                   });
  };
  if (source.is_plain()) return each_row([](Vec<T> x, std::int64_t) HWY_ATTR { return x; });

  const Affine<T> affine(source, channel, FirstLanes<T>(count));
  if (source.gradient != nullptr) {
    return with_stored<T>(source.gradient, source.narrow_gradient != nullptr,
                          [&](const auto* gradient) HWY_ATTR {
                            const auto lanes = lanes_for<T>(gradient, count);
                            each_row([&](Vec<T> x, std::int64_t at) HWY_ATTR {
                              return hn::MulAdd(lanes.load(gradient + at), affine.gain, affine(x));
                            });
                          });
  }
  const auto activated = [&](const auto& function) HWY_ATTR {
    each_row([&](Vec<T> x, std::int64_t) HWY_ATTR { return function.value(affine(x)); });
  };
  if (source.activation == Activation::Hardswish) return activated(Hardswish<T>());
  activated(Clamp<T>(source.activation));
}

template <typename T>
void prefetch_rows(Prefetcher& prefetcher, const void* values, bool narrow, Range rows,
                   std::int64_t channels) {
  const std::int64_t row_bytes = channels * (narrow ? sizeof(BFloat16) : sizeof(T));
  prefetcher.add(static_cast<const std::byte*>(values) + rows.begin * row_bytes,
                 rows.size() * row_bytes);
}

/// The mean of a few spread-out rows. Sums of squares about it cannot cancel badly.
template <typename T, typename Lanes>
HWY_INLINE Vec<T> pivot_of(Tile<T> tile, std::int64_t rows, const Lanes& lanes) {
  constexpr int kSamples = 8;
  const Vec<T> first = lanes.load(tile.data);
  Vec<T> gaps = splat<T>(0);
  for (int i = 1; i < kSamples; ++i) {
    gaps = hn::Add(gaps, hn::Sub(lanes.load(tile.data + rows * i / kSamples * tile.pitch), first));
  }
  return hn::MulAdd(gaps, splat(T{1} / kSamples), first);
}

/// Sums `add_row(i, first, second)` over the rows. Two pairs of sums hide the latency of adding.
template <typename T, typename AddRow>
HWY_INLINE void sum_rows(std::int64_t rows, Prefetcher::Cursor ahead, T* first_sums, T* second_sums,
                         const AddRow& add_row) {
  const Vec<T> zero = splat<T>(0);
  Vec<T> first[2] = {zero, zero};
  Vec<T> second[2] = {zero, zero};
  for (std::int64_t i = 0; i + 1 < rows; i += 2) {
    ahead.next();
    add_row(i, first[0], second[0]);
    ahead.next();
    add_row(i + 1, first[1], second[1]);
  }
  if (rows % 2 == 1) {
    ahead.next();
    add_row(rows - 1, first[0], second[0]);
  }
  store(hn::Add(first[0], first[1]), first_sums);
  store(hn::Add(second[0], second[1]), second_sums);
}

}  // namespace

template <typename T>
template <typename To>
HWY_FLATTEN void Reader<T>::load(Rows rows, Range channels, To* to, std::int64_t pitch) const {
  // A few rows at a time, so that memory is read nearly in order.
  const std::int64_t block = channels.size() > 4 * kLanes<T> ? 16 : rows.count;
  for (std::int64_t done = 0; done < rows.count; done += block) {
    const Rows part = {rows.first + done * rows.step, std::min(block, rows.count - done),
                       rows.step};
    for (std::int64_t channel = channels.begin; channel < channels.end; channel += kLanes<T>) {
      const StoredLanes<T, To> lanes(channels.end - channel);
      To* const strip = to + done * pitch + channel - channels.begin;
      read_strip<T>(source_, part, channel, channels.end - channel, prefetcher_,
                    [&](std::int64_t i, Vec<T> x) HWY_ATTR { lanes.store(x, strip + i * pitch); });
    }
  }
}

template <typename T>
HWY_FLATTEN void Reader<T>::load_strip(Rows rows, std::int64_t channel, T* to,
                                       const std::int32_t* cells) const {
  read_strip<T>(source_, rows, channel, source_.channels - channel, prefetcher_,
                [&](std::int64_t i, Vec<T> x)
                    HWY_ATTR { store(x, to + (cells != nullptr ? cells[i] : i) * kLanes<T>); });
}

template <typename T>
void Reader<T>::prefetch(Range rows) const {
  prefetch_rows<T>(prefetcher_, source_.values, source_.narrow_values != nullptr, rows, channels());
  if (source_.gradient == nullptr) return;
  prefetch_rows<T>(prefetcher_, source_.gradient, source_.narrow_gradient != nullptr, rows,
                   channels());
}

template <typename T>
Writer<T>::Writer(Sink& sink, int worker, Prefetcher& prefetcher)
    : sink_(sink),
      worker_(worker),
      prefetcher_(prefetcher),
      pivots_(sink.gather == Gather::Nothing ? 0 : round_up(sink.channels, kLanes<T>)),
      first_(pivots_.size()),
      second_(pivots_.size()) {}

template <typename T>
void Writer<T>::store(Rows rows, Tile<T> tile) {
  if (sink_.gather == Gather::Nothing && sink_.bias == nullptr && has_rows() &&
      tile.data == row(rows.first)) {
    return;
  }
  for (std::int64_t channel = 0; channel < sink_.channels; channel += kLanes<T>) {
    store_strip(rows, channel, {tile.data + channel, tile.pitch});
  }
  commit(rows.count);
}

template <typename T>
HWY_FLATTEN void Writer<T>::store_strip(Rows rows, std::int64_t channel, Tile<T> tile) {
  const std::int64_t count = sink_.channels - channel;
  const bool changes = sink_.bias != nullptr || sink_.input.activation != Activation::None;
  const bool stores =
      sink_.values != nullptr && (changes || !has_rows() || row(rows.first) + channel != tile.data);
  if (!stores && count >= kLanes<T>) {
    return finish_strip<true>(rows, channel, tile,
                              [](Vec<T> value, std::int64_t) HWY_ATTR { return value; });
  }
  with_stored<T>(sink_.values, sink_.narrow, [&](auto* to) HWY_ATTR {
    // Whole vectors get loops without branches.
    if (count >= kLanes<T>) {
      const auto lanes = lanes_for<T, true>(to, count);
      return finish_strip<true>(rows, channel, tile, [=](Vec<T> value, std::int64_t at) HWY_ATTR {
        return lanes.store(value, to + at);
      });
    }
    const auto lanes = lanes_for<T>(to, count);
    finish_strip<false>(rows, channel, tile, [=](Vec<T> value, std::int64_t at) HWY_ATTR {
      return stores ? lanes.store(value, to + at) : value;
    });
  });
}

/// `put(value, index in the sink)` returns the value as it was stored, which is what gets gathered.
template <typename T>
template <bool kWhole, typename Put>
void Writer<T>::finish_strip(Rows rows, std::int64_t channel, Tile<T> tile, const Put& put) {
  const std::int64_t count = sink_.channels - channel;
  const std::int64_t start = rows.first * sink_.channels + channel;
  const std::int64_t step = rows.step * sink_.channels;
  const StoredLanes<T, T, kWhole> lanes(count);
  Prefetcher::Cursor ahead = prefetcher_.take(rows.count, kStripCycles);
  if (sink_.gather == Gather::GradientSums) {
    const Source& input = sink_.input;
    const Affine<T> affine(input, channel, lanes);
    return with_stored<T>(
        input.values, input.narrow_values != nullptr, [&](const auto* inputs) HWY_ATTR {
          const auto input_lanes = lanes_for<T, kWhole>(inputs, count);
          const auto back_through = [&](const auto& function) HWY_ATTR {
            sum_rows(rows.count, ahead, &first_[channel], &second_[channel],
                     [&](std::int64_t i, Vec<T>& first, Vec<T>& second) HWY_ATTR {
                       const Vec<T> x = input_lanes.load(inputs + start + i * step);
                       const Vec<T> g =
                           put(function.gradient(affine(x), lanes.load(tile.data + i * tile.pitch)),
                               start + i * step);
                       first = hn::Add(first, g);
                       second = hn::MulAdd(g, hn::Sub(x, affine.mean), second);
                     });
          };
          if (input.activation == Activation::Hardswish) return back_through(Hardswish<T>());
          back_through(Clamp<T>(input.activation));
        });
  }

  // Adding minus zero changes nothing, not even the sign of a zero.
  const Vec<T> bias = sink_.bias != nullptr
                          ? lanes.load(static_cast<const T*>(sink_.bias) + channel)
                          : splat<T>(-0.0);
  const auto finish_row = [&](std::int64_t i) HWY_ATTR {
    return put(hn::Add(lanes.load(tile.data + i * tile.pitch), bias), start + i * step);
  };
  if (sink_.gather == Gather::Nothing) {
    for (std::int64_t i = 0; i < rows.count; ++i) {
      ahead.next();
      finish_row(i);
    }
    return;
  }
  const Vec<T> pivot = hn::Add(pivot_of(tile, rows.count, lanes), bias);
  HWY_NAMESPACE::store(pivot, &pivots_[channel]);
  sum_rows(rows.count, ahead, &first_[channel], &second_[channel],
           [&](std::int64_t i, Vec<T>& first, Vec<T>& second) HWY_ATTR {
             const Vec<T> gap = hn::Sub(finish_row(i), pivot);
             first = hn::Add(first, gap);
             second = hn::MulAdd(gap, gap, second);
           });
}

template <typename T>
void Writer<T>::commit(std::int64_t rows) {
  if (sink_.gather == Gather::Nothing) return;
  ChannelSums& sums = sink_.partials[worker_];
  double* HWY_RESTRICT const first = sums.first.data();
  double* HWY_RESTRICT const second = sums.second.data();
  const std::int64_t channels = sink_.channels;
  const double before = sums.count;
  sums.count += static_cast<double>(rows);
  if (sink_.gather == Gather::GradientSums) {
    for (std::int64_t c = 0; c < channels; ++c) {
      first[c] += first_[c];
      second[c] += second_[c];
    }
    return;
  }
  const double per_row = 1 / static_cast<double>(rows);
  const double share = static_cast<double>(rows) / sums.count;
  for (std::int64_t c = 0; c < channels; ++c) {
    const double offset = first_[c] * per_row;
    merge_moments(first[c], second[c], before, share, pivots_[c] + offset,
                  second_[c] - offset * first_[c]);
  }
}

template <typename T>
void Writer<T>::prefetch(Range rows) const {
  prefetch_rows<T>(prefetcher_, sink_.values, sink_.narrow, rows, sink_.channels);
}

template class Reader<float>;
template class Reader<double>;
template void Reader<float>::load(Rows, Range, float*, std::int64_t) const;
template void Reader<double>::load(Rows, Range, double*, std::int64_t) const;
#if LINNET_HAS_AVX512
template void Reader<float>::load(Rows, Range, BFloat16*, std::int64_t) const;
#endif
template class Writer<float>;
template class Writer<double>;

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
