#include "vision/data/src/image_stats.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/internal/parallel.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

constexpr std::int64_t kMeasuredPixels = 1 << 12;
constexpr int kSide = Sketch::kSide;

/// Calls `add(pixel, weight)` for the pixels under a triangle filter centred on a cell. The filter
/// is smooth, so that an image gives nearly the same cells at any size. `resample` is not used,
/// since it would round the cells to whole levels.
template <typename Add>
void under_cell(int cell, std::int64_t pixels, const Add& add) {
  const float width = static_cast<float>(pixels) / kSide;
  const float centre = (static_cast<float>(cell) + 0.5F) * width - 0.5F;
  const float radius = std::max(1.F, 1.5F * width);
  const auto first = std::max<std::int64_t>(0, static_cast<std::int64_t>(centre - radius + 1));
  const auto last = std::min(pixels - 1, static_cast<std::int64_t>(centre + radius));
  const auto weight = [&](std::int64_t at) {
    return radius - std::abs(static_cast<float>(at) - centre);
  };
  float total = 0;
  for (std::int64_t at = first; at <= last; ++at) total += weight(at);
  for (std::int64_t at = first; at <= last; ++at) add(at, weight(at) / total);
}

/// Returns each channel's weight in its colour. Bands are sketched as three colours, each a mean of
/// every third band. The weights differ, so that swapping two bands makes another sketch.
std::vector<float> colour_shares(int channels) {
  std::array<float, 3> totals = {};
  std::vector<float> shares(channels);
  for (int c = 0; c < channels; ++c) totals[c % 3] += shares[c] = static_cast<float>(channels + c);
  for (int c = 0; c < channels; ++c) shares[c] /= totals[c % 3];
  return shares;
}

template <typename T>
Sketch sketch_image(const Image& image) {
  const int channels = image.channels();
  const std::int64_t row = image.width() * channels;
  const T* const values = image.values<T>().data();
  // This is [kSide, width, channels]. The first value is subtracted from all, which keeps narrow
  // ranges of levels precise.
  std::vector<float> bands(kSide * row);
  const float origin = values[0];
  for (int y = 0; y < kSide; ++y) {
    under_cell(y, image.height(), [&, band = &bands[y * row]](std::int64_t from, float weight) {
      const T* const line = values + from * row;
      for (std::int64_t i = 0; i < row; ++i) band[i] += weight * (line[i] - origin);
    });
  }
  std::array<SketchLevels, 3> planes = {};
  const std::vector<float> shares = colour_shares(channels);
  for (int x = 0; x < kSide; ++x) {
    under_cell(x, image.width(), [&](std::int64_t from, float weight) {
      for (int c = 0; c < channels; ++c) {
        for (int y = 0; y < kSide; ++y) {
          planes[c % 3][y * kSide + x] +=
              shares[c] * weight * 255 / kWhite<T> * bands[y * row + from * channels + c];
        }
      }
    });
  }

  if (channels == 2) planes[2] = planes[0];
  std::array<float, 8> tint = {};
  for (int i = 0; i < Sketch::kCells && channels > 1; ++i) {
    const float grey = luma(planes[0][i], planes[1][i], planes[2][i]);
    const int quarter = 2 * (2 * i / Sketch::kCells) + 2 * (i % kSide) / kSide;
    tint[2 * quarter] += (planes[0][i] - grey) * 4 / Sketch::kCells;
    tint[2 * quarter + 1] += (planes[2][i] - grey) * 4 / Sketch::kCells;
    planes[0][i] = grey;
  }
  Sketch sketch = sketch_of(planes[0]);
  sketch.mean += origin * 255 / kWhite<T>;
  sketch.tint = tint;
  return sketch;
}

template <typename T>
ImageStats::Moments moments_of(const Image& image) {
  const std::int64_t pixels = image.height() * image.width();
  // An odd step drifts across the columns.
  const std::int64_t step = ceil_div(pixels, kMeasuredPixels) | 1;
  const int channels = image.channels();
  const T* const values = image.values<T>().data();
  ImageStats::Moments moments(has_bands(channels) ? channels : 4);
  const auto add = [&](int c, double level) {
    moments[c][0] += level;
    moments[c][1] += level * level;
  };
  for (std::int64_t i = 0; i < pixels; i += step) {
    const T* const pixel = values + i * channels;
    for (int c = 0; c < channels; ++c) add(c, pixel[c]);
    if (channels == 3) add(3, luma(pixel[0], pixel[1], pixel[2]));
  }
  if (channels == 1) std::ranges::fill(moments, std::array(moments[0]));
  const auto count = static_cast<double>(ceil_div(pixels, step));
  for (auto& [mean, square] : moments) {
    mean /= count * kWhite<T>;
    square /= count * kWhite<T> * kWhite<T>;
  }
  return moments;
}

/// Sets the lowest and highest level of a 16-bit image. It leaves out the few dead pixels that a
/// camera marks with either end of the scale.
void find_levels(std::span<const std::uint16_t> values, ImageStats& stats) {
  constexpr std::uint16_t kTop = 65535;
  const auto is_mark = [&](std::uint16_t end) {
    return std::ranges::count(values, end) <= 2 + std::ssize(values) / 10'000;
  };
  const bool skip_black = is_mark(0);
  const bool skip_white = is_mark(kTop);
  stats.lowest = kTop;
  for (const int value : values) {
    if ((value == 0 && skip_black) || (value == kTop && skip_white)) continue;
    stats.lowest = std::min(stats.lowest, value);
    stats.highest = std::max(stats.highest, value);
  }
}

}  // namespace

Sketch sketch_of(const SketchLevels& levels) {
  Sketch sketch{.mean = std::accumulate(levels.begin(), levels.end(), 0.F) / Sketch::kCells};
  const auto [low, high] = std::ranges::minmax(levels);
  if (low == high) return sketch;
  sketch.step = std::max(high - sketch.mean, sketch.mean - low) / 2047;
  int square = 0;
  for (int i = 0; i < Sketch::kCells; ++i) {
    sketch.cells[i] = static_cast<std::int16_t>((levels[i] - sketch.mean) / sketch.step);
    square += sketch.cells[i] * sketch.cells[i];
  }
  sketch.contrast = sketch.step * std::sqrt(static_cast<float>(square) / Sketch::kCells);
  return sketch;
}

float distance(const Sketch& a, const Sketch& b) {
  int dot = 0;
  for (int i = 0; i < Sketch::kCells; ++i) dot += a.cells[i] * b.cells[i];
  const double covariance = static_cast<double>(dot) * a.step * b.step / Sketch::kCells;
  const double variances = double{a.contrast} * a.contrast + double{b.contrast} * b.contrast;
  return static_cast<float>(std::sqrt(std::max(0.0, variances - 2 * covariance)));
}

ImageStats image_stats_of(const Image& image) {
  ImageStats stats{.size = image.size(),
                   .channels = image.channels(),
                   .bits = image.bits(),
                   .grey = !has_bands(image.channels())};
  with_value_type(image, [&]<typename T>(T) {
    const std::span<const T> values = image.values<T>();
    for (std::size_t i = 0; i < values.size() && image.channels() == 3 && stats.grey; i += 3) {
      stats.grey = values[i] == values[i + 1] && values[i] == values[i + 2];
    }
    if constexpr (sizeof(T) == 2) find_levels(values, stats);
    stats.moments = moments_of<T>(image);
    stats.sketch = sketch_image<T>(image);
  });
  return stats;
}

}  // namespace linnet::data
