// The tile stores. Each combination of formats is a small function of its own, since the
// compiler keeps few of a large one's values in registers.
#include <hwy/cache_control.h>

#include "ops/kernels/link/backward_only.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/tile/tile_writer.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/elementwise/activation-inl.h"
#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// Rows that are summed in T, before the totals go on in double.
constexpr std::int64_t kMergeRows = 128;

/// A store that goes past the caches has to fill its line at once.
template <typename T>
constexpr bool kCanStream = kStripLanes<T> * sizeof(T) == Prefetcher::kLine;

/// Some channels of a tile, and the epilogue's rows for them.
template <typename T>
struct TileWork {
  const Epilogue& epilogue;
  const Rows& rows;
  Range channels;
  Tile<T> tile;
  const InputTiles<T>& input;
  const TileSums<T>& sums;
  bool has_pivots;
  bool streams;
  Prefetcher::Cursor ahead;
};

/// Stores one strip's vectors at indices of the epilogue. It returns each as it was stored, and
/// that is what gets gathered.
template <typename T, typename Stored>
struct Put {
  HWY_INLINE Put(const TileWork<T>& work, std::int64_t count)
      : values(static_cast<Stored*>(work.epilogue.values)), lanes(count), streams(work.streams) {}
  HWY_INLINE Vec<T> operator()(Vec<T> value, std::int64_t at) const {
    if constexpr (kCanStream<T> && std::is_same_v<T, Stored>) {
      if (streams) {
        hn::Stream(value, Tag<T>(), values + at);
        return value;
      }
    }
    return lanes.store(value, values + at);
  }

  Stored* values;
  StoredLanes<T, Stored> lanes;
  bool streams;
};

/// For rows that are only gathered.
template <typename T>
struct Put<T, void> {
  HWY_INLINE Put(const TileWork<T>& /*work*/, std::int64_t /*count*/) {}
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

/// Sums `add(which vector of the strip, its row, its value, its index in the epilogue, first,
/// second)` down one strip. Two pairs of sums hide the latency of adding: one for each vector, or
/// for each other row.
template <int kVectors, typename T, typename Add>
HWY_INLINE void sum_strip(const TileWork<T>& work, std::int64_t channel, std::int64_t width,
                          Prefetcher::Cursor& ahead, const Add& add) {
  const FirstLanes<T> lanes(width);
  const std::int64_t pitch = work.tile.pitch;
  const std::int64_t step = work.rows.step * work.epilogue.channels;
  const std::int64_t rows = work.rows.count;
  const T* from = work.tile.data + channel - work.channels.begin;
  std::int64_t at = work.rows.first * work.epilogue.channels + channel;
  const Vec<T> zero = splat<T>(0);
  Vec<T> first[2] = {zero, zero};
  Vec<T> second[2] = {zero, zero};
  for (std::int64_t row = 0; row < rows; ++row, from += pitch, at += step) {
    ahead.next();
    add(0, row, lanes.load(from), at, first[0], second[0]);
    if constexpr (kVectors == 2) {
      add(1, row, lanes.load(from + kLanes<T>), at + kLanes<T>, first[1], second[1]);
    } else if (++row < rows) {
      ahead.next();
      add(0, row, lanes.load(from += pitch), at += step, first[1], second[1]);
    }
  }
  const auto keep = [&](const Vec<T>(&sums)[2], T* to) HWY_ATTR {
    lanes.store(hn::Add(lanes.load(to), kVectors == 2 ? sums[0] : hn::Add(sums[0], sums[1])), to);
    if constexpr (kVectors == 2) store(hn::Add(load(to + kLanes<T>), sums[1]), to + kLanes<T>);
  };
  keep(first, work.sums.first + channel);
  keep(second, work.sums.second + channel);
}

template <typename Input, typename T>
HWY_INLINE Tile<Input> input_values(const TileWork<T>& work) {
  if constexpr (std::is_same_v<Input, T>) {
    if (work.input.values.data != nullptr) return work.input.values;
  }
  const std::int64_t channels = work.epilogue.channels;
  return {static_cast<const Input*>(work.epilogue.input.values) + work.rows.first * channels +
              work.channels.begin,
          work.rows.step * channels};
}

template <typename T, typename Stored, typename Input, typename Function, bool kHasValues = false>
HWY_NOINLINE HWY_FLATTEN void store_gradient(const TileWork<T>& work) {
  const Prologue& input = work.epilogue.input;
  const Tile<Input> inputs = input_values<Input>(work);
  const Function function(input.activation);
  const std::int64_t y_pitch = work.input.activated.pitch;
  Prefetcher::Cursor ahead = work.ahead;
  for_each_strip<T>(
      work.channels, [&]<int kVectors>(std::int64_t channel, std::int64_t width) HWY_ATTR {
        const Affine<T> affine[2] = {{input, channel, width},
                                     {input, channel + (kVectors - 1) * kLanes<T>, width}};
        const StoredLanes<T, Input> lanes(width);
        const Put<T, Stored> put(work, width);
        const Input* const xs = inputs.data + channel - work.channels.begin;
        const T* const y =
            kHasValues ? work.input.activated.data + channel - work.channels.begin : nullptr;
        sum_strip<kVectors>(work, channel, width, ahead,
                            [&](int v, std::int64_t row, Vec<T> value, std::int64_t at,
                                Vec<T>& first, Vec<T>& second) HWY_ATTR {
                              const Vec<T> x = lanes.load(xs + row * inputs.pitch + v * kLanes<T>);
                              if constexpr (kHasValues) {
                                value = Function::gradient_at(
                                    affine[v](x), load(y + row * y_pitch + v * kLanes<T>), value);
                              } else {
                                value = function.gradient(affine[v](x), value);
                              }
                              const Vec<T> g = put(value, at);
                              first = hn::Add(first, g);
                              second = hn::MulAdd(g, hn::Sub(x, affine[v].mean), second);
                            });
      });
}

template <typename T, typename Stored>
HWY_NOINLINE HWY_FLATTEN void store_values(const TileWork<T>& work) {
  const Epilogue& epilogue = work.epilogue;
  Prefetcher::Cursor ahead = work.ahead;
  for_each_strip<T>(work.channels, [&]<int kVectors>(std::int64_t channel,
                                                     std::int64_t width) HWY_ATTR {
    const FirstLanes<T> lanes(width);
    const Put<T, Stored> put(work, width);
    const Tile<T> strip = {work.tile.data + channel - work.channels.begin, work.tile.pitch};
    Vec<T> bias[kVectors];
    LINNET_UNROLL for (int v = 0; v < kVectors; ++v) {
      // Adding minus zero changes nothing, not even the sign of a zero.
      bias[v] = epilogue.bias != nullptr
                    ? lanes.load(static_cast<const T*>(epilogue.bias) + channel + v * kLanes<T>)
                    : splat<T>(-0.0);
    }
    if (epilogue.gather == Gather::Nothing) {
      const std::int64_t step = work.rows.step * epilogue.channels;
      const std::int64_t first = work.rows.first * epilogue.channels + channel;
      for (std::int64_t i = 0, rows = work.rows.count; i < rows; ++i) {
        ahead.next();
        LINNET_UNROLL for (int v = 0; v < kVectors; ++v) {
          put(hn::Add(lanes.load(strip.data + i * strip.pitch + v * kLanes<T>), bias[v]),
              first + i * step + v * kLanes<T>);
        }
      }
      return;
    }
    Vec<T> pivot[kVectors];
    LINNET_UNROLL for (int v = 0; v < kVectors; ++v) {
      T* const kept = work.sums.pivots + channel + v * kLanes<T>;
      if (work.has_pivots) {
        pivot[v] = lanes.load(kept);
      } else {
        pivot[v] =
            hn::Add(pivot_of<T>({strip.data + v * kLanes<T>, strip.pitch}, work.rows.count, lanes),
                    bias[v]);
        lanes.store(pivot[v], kept);
      }
    }
    sum_strip<kVectors>(work, channel, width, ahead,
                        [&](int v, std::int64_t /*row*/, Vec<T> value, std::int64_t at,
                            Vec<T>& first, Vec<T>& second) HWY_ATTR {
                          const Vec<T> gap = hn::Sub(put(hn::Add(value, bias[v]), at), pivot[v]);
                          first = hn::Add(first, gap);
                          second = hn::MulAdd(gap, gap, second);
                        });
  });
}

template <typename T>
HWY_NOINLINE HWY_FLATTEN void gather_totals(const TileWork<T>& work) {
  Prefetcher::Cursor ahead = work.ahead;
  for_each_strip<T>(work.channels,
                    [&]<int kVectors>(std::int64_t channel, std::int64_t width) HWY_ATTR {
                      sum_strip<kVectors>(work, channel, width, ahead,
                                          [](int /*v*/, std::int64_t /*row*/, Vec<T> value,
                                             std::int64_t /*at*/, Vec<T>& first, Vec<T>& /*second*/)
                                              HWY_ATTR { first = hn::Add(first, value); });
                    });
}

template <typename T, typename Stored>
void store_gradient_as(const TileWork<T>& work) {
  const Prologue& input = work.epilogue.input;
  with_stored<T>(input.values, input.bfloat16_values != nullptr, [&]<typename Input>(const Input*) {
    with_activation<T>(input.activation, [&]<typename Function>() {
      if constexpr (requires { &Function::gradient_at; }) {
        if (work.input.activated.data != nullptr)
          return store_gradient<T, Stored, Input, Function, true>(work);
      }
      store_gradient<T, Stored, Input, Function>(work);
    });
  });
}

/// Gathers the sums of a gradient or only its totals, and stores it if `stores`.
template <typename T>
void store_gradient_sums(const TileWork<T>& work, bool stores) {
  if (work.epilogue.gather == Gather::Totals) return gather_totals(work);
  if (!stores) return store_gradient_as<T, void>(work);
  with_stored<T>(work.epilogue.values, work.epilogue.in_bfloat16,
                 [&]<typename Stored>(Stored*) { store_gradient_as<T, Stored>(work); });
}

}  // namespace

template <typename T>
Writer<T>::Writer(Epilogue& epilogue, int worker, Prefetcher& prefetcher, Range channels)
    : epilogue_(epilogue),
      total_(epilogue.gather == Gather::Nothing ? nullptr : &epilogue.partials[worker]),
      prefetcher_(prefetcher),
      channels_(channels.size() > 0 ? channels : Range{0, epilogue.channels}),
      addend_(epilogue.addend, prefetcher),
      figures_(total_ != nullptr ? 3 * epilogue.channels : 0),
      sums_(),
      has_pivots_(total_ != nullptr ? epilogue.channels : 0) {
  if (total_ == nullptr) return;
  T* const figures = figures_.data();
  sums_ = {figures, figures + epilogue.channels, figures + 2 * epilogue.channels};
  total_->first_channel = channels_.begin;
  total_->first.resize(channels_.size());
  total_->second.resize(channels_.size());
  clear_sums();
}

template <typename T>
Writer<T>::~Writer() {
  merge();
  if (epilogue_.streams) hwy::FlushStream();
}

template <typename T>
void Writer<T>::store(const Rows& rows, Tile<T> tile) {
  store_channels(rows, channels_, tile);
  commit(rows.count);
}

template <typename T>
void Writer<T>::store_channels(const Rows& rows, Range channels, Tile<T> tile,
                               const InputTiles<T>& input) {
  const bool in_place =
      epilogue_.values != nullptr && has_rows() && row(rows.first) + channels.begin == tile.data;
  const bool adds = epilogue_.addend.values != nullptr;
  const bool changes =
      adds || epilogue_.bias != nullptr || !epilogue_.input.activation.is_identity();
  const bool stores = epilogue_.values != nullptr && (changes || !in_place);
  if (!stores && total_ == nullptr) return;
  const TileWork<T> work = {
      epilogue_,
      rows,
      channels,
      adds ? with_addend(rows, channels, tile) : tile,
      input,
      sums_,
      total_ != nullptr && std::exchange(has_pivots_.data()[channels.begin], true),
      epilogue_.streams && !in_place && (channels.begin | channels.end) % kStripLanes<T> == 0,
      prefetcher_.take(rows.count * ceil_div(channels.size(), kStripLanes<T>), kStripCycles)};
  if (epilogue_.gather == Gather::GradientSums || epilogue_.gather == Gather::Totals) {
    return backward_only<&store_gradient_sums<T>>()(work, stores);
  }
  if (!stores) return store_values<T, void>(work);
  with_stored<T>(epilogue_.values, epilogue_.in_bfloat16,
                 [&]<typename Stored>(Stored*) { store_values<T, Stored>(work); });
}

template <typename T>
Tile<T> Writer<T>::with_addend(const Rows& rows, Range channels, Tile<T> tile) {
  const std::int64_t pitch = tile_pitch<T>(channels.size());
  if (summed_size_ < rows.count * pitch) summed_.emplace(summed_size_ = rows.count * pitch);
  T* const sums = summed_->data();
  const Tile<T> addend = addend_.view(rows, channels, sums, pitch);
  for (std::int64_t i = 0; i < rows.count; ++i) {
    for (std::int64_t c = 0; c < channels.size(); c += kLanes<T>) {
      const FirstLanes<T> lanes(channels.size() - c);
      HWY_NAMESPACE::store(hn::Add(lanes.load(tile.data + i * tile.pitch + c),
                                   lanes.load(addend.data + i * addend.pitch + c)),
                           sums + i * pitch + c);
    }
  }
  return {sums, pitch};
}

template <typename T>
void Writer<T>::commit(std::int64_t rows) {
  unmerged_rows_ += rows;
  if (unmerged_rows_ >= kMergeRows) merge();
}

template <typename T>
void Writer<T>::clear_sums() {
  std::fill_n(sums_.first + channels_.begin, channels_.size(), T{0});
  std::fill_n(sums_.second + channels_.begin, channels_.size(), T{0});
  std::fill_n(has_pivots_.data() + channels_.begin, channels_.size(), false);
}

template <typename T>
void Writer<T>::merge() {
  const auto rows = static_cast<double>(std::exchange(unmerged_rows_, 0));
  if (total_ == nullptr || rows == 0) return;
  double* HWY_RESTRICT const first = total_->first.data();
  double* HWY_RESTRICT const second = total_->second.data();
  const TileSums<T> sums = {sums_.pivots + channels_.begin, sums_.first + channels_.begin,
                            sums_.second + channels_.begin};
  const std::int64_t channels = channels_.size();
  const double before = std::exchange(total_->count, total_->count + rows);
  if (epilogue_.gather != Gather::Moments) {
    for (std::int64_t c = 0; c < channels; ++c) {
      first[c] += sums.first[c];
      second[c] += sums.second[c];
    }
  } else {
    const double per_row = 1 / rows;
    const double share = rows / (before + rows);
    for (std::int64_t c = 0; c < channels; ++c) {
      const double offset = sums.first[c] * per_row;
      merge_moments(first[c], second[c], before, share, sums.pivots[c] + offset,
                    sums.second[c] - offset * sums.first[c]);
    }
  }
  clear_sums();
}

template <typename T>
void Writer<T>::prefetch(Range rows) const {
  if (epilogue_.addend.values != nullptr) addend_.prefetch(rows);
  if (epilogue_.values == nullptr || (epilogue_.streams && kCanStream<T>)) return;
  prefetch_rows<T>(prefetcher_, epilogue_.values, epilogue_.in_bfloat16, rows, epilogue_.channels);
}

template class Writer<float>;
template class Writer<double>;

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void link_writer_backward() { LINNET_LINK_BACKWARD(store_gradient_sums); }

}  // namespace linnet::kernels
#endif
