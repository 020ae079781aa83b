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

/// Forms one strip of a source and hands each vector to `put(i, vector)`.
template <typename T, typename Put>
HWY_INLINE void read_strip(const Source& source, Rows rows, std::int64_t channel,
                           const FirstLanes<T>& lanes, Prefetcher& prefetcher, const Put& put) {
  const std::int64_t start = rows.first * source.channels + channel;
  const std::int64_t step = rows.step * source.channels;
  const T* const values = static_cast<const T*>(source.values) + start;
  Prefetcher::Cursor ahead = prefetcher.take(rows.count, kStripCycles);
  const auto each_row = [&](const auto& form) HWY_ATTR {
    for (std::int64_t i = 0; i < rows.count; ++i) {
      ahead.next();
      put(i, form(lanes.load(values + i * step), i * step));
    }
  };
  if (source.is_plain()) return each_row([](Vec<T> x, std::int64_t) HWY_ATTR { return x; });

  const Affine<T> affine(source, channel, lanes);
  if (source.gradient != nullptr) {
    const T* const gradient = static_cast<const T*>(source.gradient) + start;
    return each_row([&](Vec<T> x, std::int64_t at) HWY_ATTR {
      return hn::MulAdd(lanes.load(gradient + at), affine.gain, affine(x));
    });
  }
  const auto activated = [&](const auto& function) HWY_ATTR {
    each_row([&](Vec<T> x, std::int64_t) HWY_ATTR { return function.value(affine(x)); });
  };
  if (source.activation == Activation::Hardswish) return activated(Hardswish<T>());
  activated(Clamp<T>(source.activation));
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
HWY_FLATTEN void Reader<T>::load(Rows rows, Range channels, T* to, std::int64_t pitch) const {
  // A few rows at a time, so that memory is read nearly in order.
  const std::int64_t block = channels.size() > 4 * kLanes<T> ? 16 : rows.count;
  for (std::int64_t done = 0; done < rows.count; done += block) {
    const Rows part = {rows.first + done * rows.step, std::min(block, rows.count - done),
                       rows.step};
    for (std::int64_t channel = channels.begin; channel < channels.end; channel += kLanes<T>) {
      const FirstLanes<T> lanes(channels.end - channel);
      T* const strip = to + done * pitch + channel - channels.begin;
      read_strip(source_, part, channel, lanes, prefetcher_,
                 [&](std::int64_t i, Vec<T> x) HWY_ATTR { lanes.store(x, strip + i * pitch); });
    }
  }
}

template <typename T>
Tile<T> Reader<T>::view(Rows rows, Range channels, T* scratch, std::int64_t pitch) const {
  if (is_plain()) return {row(rows.first) + channels.begin, rows.step * source_.channels};
  load(rows, channels, scratch, pitch);
  return {scratch, pitch};
}

template <typename T>
HWY_FLATTEN void Reader<T>::load_strip(Rows rows, std::int64_t channel, T* to,
                                       const std::int32_t* cells) const {
  const FirstLanes<T> lanes(source_.channels - channel);
  read_strip(source_, rows, channel, lanes, prefetcher_, [&](std::int64_t i, Vec<T> x) HWY_ATTR {
    store(x, to + (cells != nullptr ? cells[i] : i) * kLanes<T>);
  });
}

template <typename T>
void Reader<T>::prefetch(Range rows) const {
  const std::int64_t bytes = rows.size() * source_.channels * sizeof(T);
  prefetcher_.add(row(rows.begin), bytes);
  if (source_.gradient == nullptr) return;
  prefetcher_.add(static_cast<const T*>(source_.gradient) + rows.begin * source_.channels, bytes);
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
  if (sink_.gather == Gather::Nothing && sink_.bias == nullptr && tile.data == row(rows.first)) {
    return;
  }
  for (std::int64_t channel = 0; channel < sink_.channels; channel += kLanes<T>) {
    store_strip(rows, channel, {tile.data + channel, tile.pitch});
  }
  commit(rows.count);
}

template <typename T>
HWY_FLATTEN void Writer<T>::store_strip(Rows rows, std::int64_t channel, Tile<T> tile) {
  T* const to = sink_.values != nullptr ? row(rows.first) + channel : nullptr;
  const bool changes = sink_.bias != nullptr || sink_.input.activation != Activation::None;
  const bool stores = to != nullptr && (changes || to != tile.data);
  // Whole vectors get loops without branches.
  if (sink_.channels - channel < kLanes<T>) {
    const FirstLanes<T> lanes(sink_.channels - channel);
    finish_strip(rows, channel, tile, lanes, [&](Vec<T> value, std::int64_t at) HWY_ATTR {
      if (stores) lanes.store(value, to + at);
    });
  } else if (!stores) {
    finish_strip(rows, channel, tile, AllLanes<T>(), [](Vec<T>, std::int64_t) HWY_ATTR {});
  } else {
    finish_strip(rows, channel, tile, AllLanes<T>(), [=](Vec<T> value, std::int64_t at) HWY_ATTR {
      HWY_NAMESPACE::store(value, to + at);
    });
  }
}

template <typename T>
template <typename Lanes, typename Put>
void Writer<T>::finish_strip(Rows rows, std::int64_t channel, Tile<T> tile, const Lanes& lanes,
                             const Put& put) {
  const std::int64_t step = rows.step * sink_.channels;
  Prefetcher::Cursor ahead = prefetcher_.take(rows.count, kStripCycles);
  if (sink_.gather == Gather::GradientSums) {
    const Affine<T> affine(sink_.input, channel, lanes);
    const T* const inputs =
        static_cast<const T*>(sink_.input.values) + rows.first * sink_.channels + channel;
    const auto back_through = [&](const auto& function) HWY_ATTR {
      sum_rows(rows.count, ahead, &first_[channel], &second_[channel],
               [&](std::int64_t i, Vec<T>& first, Vec<T>& second) HWY_ATTR {
                 const Vec<T> input = lanes.load(inputs + i * step);
                 const Vec<T> g =
                     function.gradient(affine(input), lanes.load(tile.data + i * tile.pitch));
                 put(g, i * step);
                 first = hn::Add(first, g);
                 second = hn::MulAdd(g, hn::Sub(input, affine.mean), second);
               });
    };
    if (sink_.input.activation == Activation::Hardswish) return back_through(Hardswish<T>());
    return back_through(Clamp<T>(sink_.input.activation));
  }

  // Adding minus zero changes nothing, not even the sign of a zero.
  const Vec<T> bias = sink_.bias != nullptr
                          ? lanes.load(static_cast<const T*>(sink_.bias) + channel)
                          : splat<T>(-0.0);
  const auto finish_row = [&](std::int64_t i) HWY_ATTR {
    const Vec<T> value = hn::Add(lanes.load(tile.data + i * tile.pitch), bias);
    put(value, i * step);
    return value;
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
  prefetcher_.add(row(rows.begin), rows.size() * sink_.channels * sizeof(T));
}

template class Reader<float>;
template class Reader<double>;
template class Writer<float>;
template class Writer<double>;

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
