#pragma once

#include <linnet/image.h>

#include <array>
#include <cstdint>
#include <vector>

namespace linnet::data {

/// An image's luma on a small square grid: its perceptual fingerprint. Levels are 0 to 255 at any
/// depth, and a cell's is mean + step * cells[i].
struct Sketch {
  static constexpr int kSide = 16;
  static constexpr int kCells = kSide * kSide;

  // NOLINTNEXTLINE(modernize-use-nullptr): the check misreads the generated comparison with 0.
  auto operator<=>(const Sketch&) const = default;

  std::array<std::int16_t, kCells> cells = {};  ///< Within 2047 of 0, so dot products fit an int.
  float mean = 0;
  float step = 0;
  float contrast = 0;              ///< The cells' deviation, in levels.
  std::array<float, 8> tint = {};  ///< Red and blue less luma, in each quarter.
};

using SketchLevels = std::array<float, Sketch::kCells>;
Sketch sketch_of(const SketchLevels& levels);

/// The root mean square of the difference of two sketches, in levels and without their means.
float distance(const Sketch& a, const Sketch& b);

/// All that the defaults and the checks need of an image.
struct ImageStats {
  /// Mean and mean square of red, green, blue and luma, or of each band, with white as 1.
  using Moments = std::vector<std::array<double, 2>>;

  bool readable() const { return bits != 0; }

  Size2d size = {};
  int channels = 0;
  int bits = 0;
  bool grey = true;
  int lowest = 0;  ///< Of its levels, if it has 16 bits.
  int highest = 0;
  Moments moments = {};
  Sketch sketch = {};
};

ImageStats image_stats_of(const Image& image);

}  // namespace linnet::data
