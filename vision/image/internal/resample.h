#pragma once

#include <linnet/image.h>

#include <cstdint>

namespace linnet::data {

/// Along one axis, output pixel i covers [begin + i * step, begin + (i + 1) * step) of the source.
struct Sampling {
  double begin = 0;
  double step = 1;
  std::int64_t count = 0;

  /// Returns the sampling that makes `count` output pixels from `length` source pixels.
  static Sampling over(double begin, double length, std::int64_t count) {
    return {begin, length / static_cast<double>(count), count};
  }
};

/// Crops and scales in one go, as Pillow does: along rows and then columns, rounding after each,
/// with the filter widened when shrinking.
Image resample(const Image& image, Sampling rows, Sampling columns, Interpolation interpolation);

/// Resamples an 8-bit grey mask by taking the source pixel under each output pixel's centre.
Image sample_nearest(const Image& mask, Sampling rows, Sampling columns);

}  // namespace linnet::data
