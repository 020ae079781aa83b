// The tile loads and stores that every channels-last kernel shares. They work in strips: a cache
// line of channels, down a run of rows, with that strip's constants in registers.
#if defined(LINNET_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_TILE_INL_H
#undef LINNET_TILE_INL_H
#else
#define LINNET_TILE_INL_H
#endif

#include <optional>

#include "core/internal/parallel.h"
#include "ops/kernels/tile/tile.h"
#include "ops/kernels/vector/bfloat16-inl.h"
#include "ops/kernels/vector/prefetcher.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Where two vectors make a cache line, a strip takes both, so that no line is fetched twice.
template <typename T>
inline constexpr int kStripVectors = std::is_same_v<T, float> &&
                                             2 * sizeof(Vec<T>) == Prefetcher::kLine
                                         ? 2
                                         : 1;
template <typename T>
inline constexpr std::int64_t kStripLanes = kStripVectors<T>* kLanes<T>;

/// The part of a panel's width that is whole strips, if it has any.
template <typename T>
std::int64_t in_whole_strips(std::int64_t width) {
  return width < kStripLanes<T> ? width : width - width % kStripLanes<T>;
}

/// For the Prefetcher: about how long one row of a strip takes to load or store.
inline constexpr std::int64_t kStripCycles = 4;

/// Calls `body.operator()<vectors>(first channel, channels in each vector)` for each strip.
template <typename T, typename Body>
HWY_INLINE void for_each_strip(Range channels, const Body& body) {
  std::int64_t channel = channels.begin;
  if constexpr (kStripVectors<T> == 2) {
    for (; channel + kStripLanes<T> <= channels.end; channel += kStripLanes<T>) {
      body.template operator()<2>(channel, kLanes<T>);
    }
  }
  for (; channel < channels.end; channel += kLanes<T>) {
    body.template operator()<1>(channel, channels.end - channel);
  }
}

/// scale * (x - mean) + shift, for one vector of channels.
template <typename T>
struct Affine {
  HWY_INLINE Affine(const Prologue& source, std::int64_t channel, std::int64_t count)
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

/// Rows are prefetched whole, which wastes too much on a small slice of their channels.
inline bool is_worth_prefetching(std::int64_t channels, std::int64_t whole_channels) {
  return 2 * channels >= whole_channels;
}

template <typename T>
void prefetch_rows(Prefetcher& prefetcher, const void* values, bool in_bfloat16, Range rows,
                   std::int64_t channels) {
  const std::int64_t row_bytes = channels * (in_bfloat16 ? sizeof(BFloat16) : sizeof(T));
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

/// For a tile that holds lines of an image, with room between them.
struct Lines {
  std::int64_t rows = 0;  // In each line; 0 for a tile without lines.
  std::int64_t pitch = 0;
};

/// Computes in T. The tiles that it fills may be of T, or for float of BFloat16.
template <typename T>
class Reader {
 public:
  Reader(const Prologue& source, Prefetcher& prefetcher)
      : source_(source), prefetcher_(prefetcher) {}

  bool is_plain() const { return source_.is_plain(); }
  /// Whether the stored rows serve as a tile of this type.
  template <typename To>
  bool is_tile_of() const {
    return is_plain() && std::is_same_v<To, BFloat16> == (source_.bfloat16_values != nullptr);
  }
  std::int64_t channels() const { return source_.channels; }
  template <typename To>
  const To* row(std::int64_t index) const {
    return static_cast<const To*>(source_.values) + index * source_.pitch();
  }

  template <typename To>
  void load(const Rows& rows, Range channels, To* to, std::int64_t pitch,
            const Lines& lines = {}) const;
  /// As `load`, but rows that serve as they are stay where they are.
  template <typename To>
  Tile<To> view(const Rows& rows, Range channels, To* scratch, std::int64_t pitch) const {
    if (is_tile_of<To>())
      return {row<To>(rows.first) + channels.begin, rows.step * source_.pitch()};
    load(rows, channels, scratch, pitch);
    return {scratch, pitch};
  }
  void prefetch(Range rows) const;

 private:
  const Prologue& source_;
  Prefetcher& prefetcher_;
};

/// What the latest tiles' strips gathered, about a pivot near each channel's mean. Indexed by
/// channel.
template <typename T>
struct TileSums {
  T* pivots;
  T* first;
  T* second;
};

/// Rows of an epilogue's input that a kernel has at hand, if any.
template <typename T>
struct InputTiles {
  Tile<T> activated = {};  // As a Reader formed them.
  Tile<T> values = {};     // Needed if the input has factors.
};

template <typename T>
class Writer {
 public:
  /// It is given only these channels, or by default all.
  Writer(Epilogue& epilogue, int worker, Prefetcher& prefetcher, Range channels = {});
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  /// Whether a kernel can form its results in the epilogue's own rows.
  bool has_rows() const { return !epilogue_.in_bfloat16; }
  T* row(std::int64_t index) const {
    return static_cast<T*>(epilogue_.values) + index * epilogue_.channels;
  }

  /// Finishes whole rows. The tile may be those very rows of the epilogue.
  void store(const Rows& rows, Tile<T> tile);
  /// Finishes some channels, whose first value is `tile.data`. Every tile has to be cut at the same
  /// channels. Call `commit` after a tile's last.
  void store_channels(const Rows& rows, Range channels, Tile<T> tile,
                      const InputTiles<T>& input = {});
  void commit(std::int64_t rows);
  void prefetch(Range rows) const;

 private:
  Tile<T> with_addend(const Rows& rows, Range channels, Tile<T> tile);
  void clear_sums();
  /// Moves the sums into the worker's own, which are in double.
  void merge();

  Epilogue& epilogue_;
  ChannelSums* total_;  // Null if nothing is gathered.
  Prefetcher& prefetcher_;
  Range channels_;
  Reader<T> addend_;
  std::optional<Scratch<T>> summed_;  // A tile with its addend.
  std::int64_t summed_size_ = 0;
  Scratch<T> figures_;
  TileSums<T> sums_;
  Scratch<bool> has_pivots_;  // Indexed by the first channel of a store.
  std::int64_t unmerged_rows_ = 0;
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
