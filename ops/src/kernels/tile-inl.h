// The tile loads and stores that every channels-last kernel shares. They work in strips: one vector
// of channels, down a run of rows, with that strip's constants in registers.
#if defined(LINNET_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_TILE_INL_H
#undef LINNET_TILE_INL_H
#else
#define LINNET_TILE_INL_H
#endif

#include <vector>

#include "core/src/parallel.h"
#include "ops/src/kernels/bfloat16-inl.h"
#include "ops/src/kernels/prefetcher.h"
#include "ops/src/kernels/tile.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// For the Prefetcher: about how long one vector takes to load or store.
inline constexpr std::int64_t kStripCycles = 4;

/// scale * (x - mean) + shift, for one strip of a source.
template <typename T>
struct Affine {
  HWY_INLINE Affine(const Source& source, std::int64_t channel, std::int64_t count)
      : mean(splat<T>(0)), scale(splat<T>(1)), shift(mean), gain(mean) {
    if (source.constants == nullptr) return;
    const FirstLanes<T> lanes(count);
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

template <typename T>
void prefetch_rows(Prefetcher& prefetcher, const void* values, bool narrow, Range rows,
                   std::int64_t channels) {
  const std::int64_t row_bytes = channels * (narrow ? sizeof(BFloat16) : sizeof(T));
  prefetcher.add(static_cast<const std::byte*>(values) + rows.begin * row_bytes,
                 rows.size() * row_bytes);
}

template <typename T>
struct Tile {
  const T* data;
  std::int64_t pitch;
};

/// The distance between the rows of a scratch tile: whole vectors, and never a large power of two,
/// which would crowd a strip into a few cache sets.
template <typename T>
std::int64_t tile_pitch(std::int64_t columns) {
  const std::int64_t pitch =
      round_up(columns, sizeof(Vec<float>) / std::min(sizeof(T), sizeof(Vec<float>)));
  return pitch * sizeof(T) % 512 == 0 ? pitch + Prefetcher::kLine / sizeof(T) : pitch;
}

/// Computes in T. The tiles that it fills may be of T, or for float of BFloat16.
template <typename T>
class Reader {
 public:
  Reader(const Source& source, Prefetcher& prefetcher) : source_(source), prefetcher_(prefetcher) {}

  bool is_plain() const { return source_.is_plain(); }
  /// Whether the stored rows serve as a tile of this type.
  template <typename To>
  bool is_tile_of() const {
    return is_plain() && std::is_same_v<To, BFloat16> == (source_.narrow_values != nullptr);
  }
  std::int64_t channels() const { return source_.channels; }
  template <typename To>
  const To* row(std::int64_t index) const {
    return static_cast<const To*>(source_.values) + index * source_.channels;
  }

  template <typename To>
  void load(Rows rows, Range channels, To* to, std::int64_t pitch) const;
  /// As `load`, but rows that serve as they are stay where they are.
  template <typename To>
  Tile<To> view(Rows rows, Range channels, To* scratch, std::int64_t pitch) const {
    if (is_tile_of<To>())
      return {row<To>(rows.first) + channels.begin, rows.step * source_.channels};
    load(rows, channels, scratch, pitch);
    return {scratch, pitch};
  }
  /// Loads one strip as whole vectors, row i to `to + cells[i] * kLanes`, or in order without
  /// cells.
  void load_strip(Rows rows, std::int64_t channel, T* to, const std::int32_t* cells) const;
  void prefetch(Range rows) const;

 private:
  const Source& source_;
  Prefetcher& prefetcher_;
};

/// What a tile's strips gathered, about a pivot near each channel's mean.
template <typename T>
struct TileSums {
  explicit TileSums(std::size_t channels) : pivots(channels), first(channels), second(channels) {}

  std::vector<T> pivots;
  std::vector<T> first;
  std::vector<T> second;
};

template <typename T>
class Writer {
 public:
  Writer(Sink& sink, int worker, Prefetcher& prefetcher);

  /// Whether a kernel can form its results in the sink's own rows.
  bool has_rows() const { return !sink_.narrow; }
  T* row(std::int64_t index) const {
    return static_cast<T*>(sink_.values) + index * sink_.channels;
  }

  /// Finishes whole rows. The tile may be those very rows of the sink.
  void store(Rows rows, Tile<T> tile);
  /// Finishes some channels, whose first value is `tile.data`. Call `commit` after a tile's last.
  void store_channels(Rows rows, Range channels, Tile<T> tile);
  void commit(std::int64_t rows);
  void prefetch(Range rows) const;

 private:
  Sink& sink_;
  int worker_;
  Prefetcher& prefetcher_;
  TileSums<T> sums_;
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
