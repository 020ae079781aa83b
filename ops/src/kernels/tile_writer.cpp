// The tile stores. Each combination of formats is a small function of its own, since the
// compiler keeps few of a large one's values in registers.
#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/kernels/tile_writer.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/kernels/activation-inl.h"
#include "ops/src/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

/// Some channels of a tile, and the sink's rows for them.
template <typename T>
struct TileWork {
  const Sink& sink;
  Rows rows;
  Range channels;
  Tile<T> tile;
  TileSums<T>& sums;
  Prefetcher::Cursor ahead;
};

/// Stores one strip's vectors at indices of the sink. It returns each as it was stored, and that is
/// what gets gathered.
template <typename T, typename Stored>
struct Put {
  HWY_INLINE Put(const Sink& sink, std::int64_t count)
      : values(static_cast<Stored*>(sink.values)), lanes(count) {}
  HWY_INLINE Vec<T> operator()(Vec<T> value, std::int64_t at) const {
    return lanes.store(value, values + at);
  }

  Stored* values;
  StoredLanes<T, Stored> lanes;
};

/// For rows that are only gathered.
template <typename T>
struct Put<T, void> {
  HWY_INLINE Put(const Sink& /*sink*/, std::int64_t /*count*/) {}
  HWY_INLINE Vec<T> operator()(Vec<T> value, std::int64_t /*at*/) const { return value; }
};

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

/// Sums `add_row(value of the tile, index in the sink, first, second)` down one strip. Two pairs of
/// sums hide the latency of adding.
template <typename T, typename AddRow>
HWY_INLINE void sum_strip(const TileWork<T>& work, std::int64_t channel, Prefetcher::Cursor& ahead,
                          const AddRow& add_row) {
  const FirstLanes<T> lanes(work.channels.end - channel);
  const std::int64_t pitch = work.tile.pitch;
  const std::int64_t step = work.rows.step * work.sink.channels;
  const T* from = work.tile.data + channel - work.channels.begin;
  std::int64_t at = work.rows.first * work.sink.channels + channel;
  const Vec<T> zero = splat<T>(0);
  Vec<T> first[2] = {zero, zero};
  Vec<T> second[2] = {zero, zero};
  const auto next_row = [&](int pair) HWY_ATTR {
    ahead.next();
    add_row(lanes.load(from), at, first[pair], second[pair]);
    from += pitch;
    at += step;
  };
  for (std::int64_t pairs = work.rows.count / 2; pairs > 0; --pairs) {
    next_row(0);
    next_row(1);
  }
  if (work.rows.count % 2 == 1) next_row(0);
  store(hn::Add(first[0], first[1]), &work.sums.first[channel]);
  store(hn::Add(second[0], second[1]), &work.sums.second[channel]);
}

template <typename T, typename Stored, typename Input, typename Function>
HWY_NOINLINE HWY_FLATTEN void store_gradient(const TileWork<T>& work) {
  const Source& input = work.sink.input;
  const auto* const inputs = static_cast<const Input*>(input.values);
  const Function function(input.activation);
  Prefetcher::Cursor ahead = work.ahead;
  for (std::int64_t channel = work.channels.begin; channel < work.channels.end;
       channel += kLanes<T>) {
    const std::int64_t count = work.channels.end - channel;
    const Affine<T> affine(input, channel, count);
    const StoredLanes<T, Input> lanes(count);
    const Put<T, Stored> put(work.sink, count);
    sum_strip(work, channel, ahead,
              [&](Vec<T> value, std::int64_t at, Vec<T>& first, Vec<T>& second) HWY_ATTR {
                const Vec<T> x = lanes.load(inputs + at);
                const Vec<T> g = put(function.gradient(affine(x), value), at);
                first = hn::Add(first, g);
                second = hn::MulAdd(g, hn::Sub(x, affine.mean), second);
              });
  }
}

template <typename T, typename Stored>
HWY_NOINLINE HWY_FLATTEN void store_values(const TileWork<T>& work) {
  const Sink& sink = work.sink;
  Prefetcher::Cursor ahead = work.ahead;
  for (std::int64_t channel = work.channels.begin; channel < work.channels.end;
       channel += kLanes<T>) {
    const FirstLanes<T> lanes(work.channels.end - channel);
    const Put<T, Stored> put(sink, work.channels.end - channel);
    // Adding minus zero changes nothing, not even the sign of a zero.
    const Vec<T> bias = sink.bias != nullptr
                            ? lanes.load(static_cast<const T*>(sink.bias) + channel)
                            : splat<T>(-0.0);
    const Tile<T> strip = {work.tile.data + channel - work.channels.begin, work.tile.pitch};
    if (sink.gather == Gather::Nothing) {
      const std::int64_t step = work.rows.step * sink.channels;
      const std::int64_t first = work.rows.first * sink.channels + channel;
      for (std::int64_t i = 0, rows = work.rows.count; i < rows; ++i) {
        ahead.next();
        put(hn::Add(lanes.load(strip.data + i * strip.pitch), bias), first + i * step);
      }
      continue;
    }
    const Vec<T> pivot = hn::Add(pivot_of(strip, work.rows.count, lanes), bias);
    store(pivot, &work.sums.pivots[channel]);
    sum_strip(work, channel, ahead,
              [&](Vec<T> value, std::int64_t at, Vec<T>& first, Vec<T>& second) HWY_ATTR {
                const Vec<T> gap = hn::Sub(put(hn::Add(value, bias), at), pivot);
                first = hn::Add(first, gap);
                second = hn::MulAdd(gap, gap, second);
              });
  }
}

template <typename T, typename Stored>
void store_as(const TileWork<T>& work) {
  if (work.sink.gather != Gather::GradientSums) return store_values<T, Stored>(work);
  const Source& input = work.sink.input;
  with_stored<T>(input.values, input.narrow_values != nullptr, [&]<typename Input>(const Input*) {
    if (input.activation == Activation::Hardswish)
      return store_gradient<T, Stored, Input, Hardswish<T>>(work);
    store_gradient<T, Stored, Input, Clamp<T>>(work);
  });
}

}  // namespace

template <typename T>
Writer<T>::Writer(Sink& sink, int worker, Prefetcher& prefetcher)
    : sink_(sink),
      worker_(worker),
      prefetcher_(prefetcher),
      sums_(sink.gather == Gather::Nothing ? 0 : round_up(sink.channels, kLanes<T>)) {}

template <typename T>
void Writer<T>::store(Rows rows, Tile<T> tile) {
  store_channels(rows, {0, sink_.channels}, tile);
  commit(rows.count);
}

template <typename T>
void Writer<T>::store_channels(Rows rows, Range channels, Tile<T> tile) {
  const bool changes = sink_.bias != nullptr || sink_.input.activation != Activation::None;
  const bool stores = sink_.values != nullptr &&
                      (changes || !has_rows() || row(rows.first) + channels.begin != tile.data);
  if (!stores && sink_.gather == Gather::Nothing) return;
  const TileWork<T> work = {
      sink_,    rows,
      channels, tile,
      sums_,    prefetcher_.take(rows.count * ceil_div(channels.size(), kLanes<T>), kStripCycles)};
  if (!stores) return store_as<T, void>(work);
  with_stored<T>(sink_.values, sink_.narrow,
                 [&]<typename Stored>(Stored*) { store_as<T, Stored>(work); });
}

template <typename T>
void Writer<T>::commit(std::int64_t rows) {
  if (sink_.gather == Gather::Nothing) return;
  ChannelSums& total = sink_.partials[worker_];
  double* HWY_RESTRICT const first = total.first.data();
  double* HWY_RESTRICT const second = total.second.data();
  const std::int64_t channels = sink_.channels;
  const double before = total.count;
  total.count += static_cast<double>(rows);
  if (sink_.gather == Gather::GradientSums) {
    for (std::int64_t c = 0; c < channels; ++c) {
      first[c] += sums_.first[c];
      second[c] += sums_.second[c];
    }
    return;
  }
  const double per_row = 1 / static_cast<double>(rows);
  const double share = static_cast<double>(rows) / total.count;
  for (std::int64_t c = 0; c < channels; ++c) {
    const double offset = sums_.first[c] * per_row;
    merge_moments(first[c], second[c], before, share, sums_.pivots[c] + offset,
                  sums_.second[c] - offset * sums_.first[c]);
  }
}

template <typename T>
void Writer<T>::prefetch(Range rows) const {
  prefetch_rows<T>(prefetcher_, sink_.values, sink_.narrow, rows, sink_.channels);
}

template class Writer<float>;
template class Writer<double>;

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
