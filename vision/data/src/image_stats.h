#pragma once

#include <linnet/image.h>

#include <array>
#include <cstdint>
#include <vector>

namespace linnet::data {

/// An image's luma on a small square grid, which is its perceptual fingerprint. Levels are 0 to 255
/// at any bit depth, and the level of cell i is `mean + step * cells[i]`.
struct Sketch {
  static constexpr int kSide = 16;
  static constexpr int kCells = kSide * kSide;

  // NOLINTNEXTLINE(modernize-use-nullptr): the check misreads the generated comparison with 0.
  auto operator<=>(const Sketch&) const = default;

  /// Each is within 2047 of 0, so dot products fit an int.
  std::array<std::int16_t, kCells> cells = {};
  float mean = 0;
  float step = 0;
  float contrast = 0;              ///< The standard deviation of the cells, in levels.
  std::array<float, 8> tint = {};  ///< Red and blue minus luma, in each quarter of the image.
};

using SketchLevels = std::array<float, Sketch::kCells>;
Sketch sketch_of(const SketchLevels& levels);

/// Returns the root mean square difference of two sketches in levels, after each has had its mean
/// removed.
float distance(const Sketch& a, const Sketch& b);

/// All that the defaults and the checks need to know of an image.
struct ImageStats {
  /// The mean and mean square of red, green, blue and luma, or of each band, with white as 1.
  using Moments = std::vector<std::array<double, 2>>;

  bool readable() const { return bits != 0; }

  Size2d size = {};
  int channels = 0;
  int bits = 0;
  bool grey = true;
  int lowest = 0;  ///< The lowest level, if the image has 16 bits.
  int highest = 0;
  Moments moments = {};
  Sketch sketch = {};
};

ImageStats image_stats_of(const Image& image);

}  // namespace linnet::data
