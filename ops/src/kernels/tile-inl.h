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
#include "ops/src/kernels/prefetcher.h"
#include "ops/src/kernels/tile.h"
#include "ops/src/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// For the Prefetcher: about how long one vector takes to load or store.
inline constexpr std::int64_t kStripCycles = 4;

template <typename T>
struct Tile {
  const T* data;
  std::int64_t pitch;
};

/// The distance between the rows of a scratch tile: whole vectors, and never a large power of two,
/// which would crowd a strip into a few cache sets.
template <typename T>
std::int64_t tile_pitch(std::int64_t columns) {
  const std::int64_t pitch = round_up(columns, kLanes<T>);
  return pitch * sizeof(T) % 512 == 0 ? pitch + Prefetcher::kLine / sizeof(T) : pitch;
}

template <typename T>
class Reader {
 public:
  Reader(const Source& source, Prefetcher& prefetcher) : source_(source), prefetcher_(prefetcher) {}

  bool is_plain() const { return source_.is_plain(); }
  std::int64_t channels() const { return source_.channels; }
  /// A row as it is stored.
  const T* row(std::int64_t index) const {
    return static_cast<const T*>(source_.values) + index * source_.channels;
  }

  void load(Rows rows, Range channels, T* to, std::int64_t pitch) const;
  /// As `load`, but plain rows are left where they are.
  Tile<T> view(Rows rows, Range channels, T* scratch, std::int64_t pitch) const;
  /// Loads one strip as whole vectors, row i to `to + cells[i] * kLanes`, or in order without
  /// cells.
  void load_strip(Rows rows, std::int64_t channel, T* to, const std::int32_t* cells) const;
  void prefetch(Range rows) const;

 private:
  const Source& source_;
  Prefetcher& prefetcher_;
};

template <typename T>
class Writer {
 public:
  Writer(Sink& sink, int worker, Prefetcher& prefetcher);

  T* row(std::int64_t index) const {
    return static_cast<T*>(sink_.values) + index * sink_.channels;
  }

  /// Finishes whole rows. The tile may be those very rows of the sink.
  void store(Rows rows, Tile<T> tile);
  /// Finishes one strip, whose first value is `tile.data`. Call `commit` after a tile's last strip.
  void store_strip(Rows rows, std::int64_t channel, Tile<T> tile);
  void commit(std::int64_t rows);
  void prefetch(Range rows) const;

 private:
  template <typename Lanes, typename Put>
  void finish_strip(Rows rows, std::int64_t channel, Tile<T> tile, const Lanes& lanes,
                    const Put& put);

  Sink& sink_;
  int worker_;
  Prefetcher& prefetcher_;
  // What the current tile's strips gathered, about a pivot near each channel's mean.
  std::vector<T> pivots_;
  std::vector<T> first_;
  std::vector<T> second_;
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
