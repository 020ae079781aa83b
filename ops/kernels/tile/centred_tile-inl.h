// A tile about a centre, for products in which a large mean would cancel.
#if defined(LINNET_CENTRED_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_CENTRED_TILE_INL_H
#undef LINNET_CENTRED_TILE_INL_H
#else
#define LINNET_CENTRED_TILE_INL_H
#endif

#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Up to `rows` rows of the input less a centre, with a column of ones after them.
template <typename T>
class CentredTile {
 public:
  CentredTile(const Prologue& input, std::int64_t rows, Prefetcher& prefetcher)
      : reader_(input, prefetcher),
        pitch_(tile_pitch<T>(input.channels + 1)),
        scratch_((rows + 1) * pitch_) {}

  const Reader<T>& reader() const { return reader_; }
  /// Returns the sum of each column of the latest tile.
  T* sums() const { return scratch_.data(); }

  HWY_NOINLINE Tile<T> load(Range rows, const T* centre) const {
    const std::int64_t channels = reader_.channels();
    const std::int64_t pitch = pitch_;
    T* const gaps = scratch_.data() + pitch;
    const Tile<T> tile = reader_.view({rows.begin, rows.size()}, {0, channels}, gaps, pitch);
    for (std::int64_t c = 0; c < channels; c += kLanes<T>) {
      const FirstLanes<T> lanes(channels - c);
      const Vec<T> middle = lanes.load(centre + c);
      Vec<T> sum = splat<T>(0);
      for (std::int64_t row = 0; row < rows.size(); ++row) {
        const Vec<T> gap = hn::Sub(lanes.load(tile.data + row * tile.pitch + c), middle);
        store(gap, gaps + row * pitch + c);
        sum = hn::Add(sum, gap);
      }
      store(sum, sums() + c);
    }
    for (std::int64_t row = 0; row < rows.size(); ++row) gaps[row * pitch + channels] = 1;
    return {gaps, pitch};
  }

 private:
  Reader<T> reader_;
  std::int64_t pitch_;
  Scratch<T> scratch_;
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
