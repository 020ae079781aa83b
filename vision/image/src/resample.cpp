#include "vision/image/internal/resample.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/image/internal/lanes.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

/// The number of independent sums in flight, which hides the latency of each addition.
constexpr int kChains = 4;
/// A thread is worth starting for about this many pixels of the source.
constexpr double kPixelsForAThread = 1 << 16;

/// Rounds each lane to the nearest whole level in [0, white].
Int4 nearest_levels(Float4 value, float white) {
  return __builtin_convertvector(clamp_lanes(value, Float4{}, Float4{} + white) + 0.5F, Int4);
}

/// Rounds values to whole levels in place. `count` must be a multiple of 4.
void round_to_levels(float* values, std::int64_t count, float white) {
  for (std::int64_t i = 0; i < count; i += 4) {
    const Int4 levels = nearest_levels(load_lanes(values + i), white);
    store_lanes(__builtin_convertvector(levels, Float4), values + i);
  }
}

double filter_weight(Interpolation interpolation, double offset) {
  const double x = std::abs(offset);
  if (interpolation == Interpolation::Bilinear) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;  // Catmull-Rom
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

/// The resampling weights along one axis. Output pixel i is the sum over t < taps of
/// `weights[i * taps + t] * source[first[i] + t]`. The last pixel is repeated up to a multiple of
/// kChains.
struct Filter {
  Filter(Sampling sampling, std::int64_t extent, Interpolation interpolation) {
    const double stretch = std::max(1.0, sampling.step);
    const double reach = stretch * (interpolation == Interpolation::Bilinear ? 1 : 2);
    taps = std::min(extent, static_cast<std::int64_t>(std::ceil(2 * reach)));
    first.resize(round_up(sampling.count, kChains));
    weights.resize(first.size() * taps);
    for (std::int64_t i = 0; i < std::ssize(first); ++i) {
      const auto place = static_cast<double>(std::min(i, sampling.count - 1));
      const double centre = sampling.begin + (place + 0.5) * sampling.step;
      first[i] = std::clamp<std::int64_t>(std::llround(centre - reach), 0, extent - taps);
      const std::span<float> row(&weights[i * taps], taps);
      double total = 0;
      for (std::int64_t t = 0; t < taps; ++t) {
        const double offset = (static_cast<double>(first[i] + t) + 0.5 - centre) / stretch;
        row[t] = static_cast<float>(filter_weight(interpolation, offset));
        total += row[t];
      }
      for (float& weight : row) weight = static_cast<float>(weight / total);
    }
  }

  std::int64_t taps;
  std::vector<std::int64_t> first;
  std::vector<float> weights;
};

/// Resamples one row of grey or RGB pixels. `in` starts at the first pixel that the filter reads.
/// The fourth lane of an RGB pixel is junk that the next pixel overwrites, so both rows need one
/// spare value.
template <typename Pixel, int kChannels>
void filter_row(const Filter& filter, const float* in, float* out) {
  const std::int64_t taps = filter.taps;
  for (std::int64_t x = 0; x < std::ssize(filter.first); x += kChains) {
    const float* weights = &filter.weights[x * taps];
    const float* from[kChains];
    Pixel sums[kChains] = {};
    for (int k = 0; k < kChains; ++k) {
      from[k] = in + (filter.first[x + k] - filter.first[0]) * kChannels;
    }
    for (std::int64_t t = 0; t < taps; ++t) {
      for (int k = 0; k < kChains; ++k) {
        sums[k] += weights[k * taps + t] * load_lanes<Pixel>(from[k] + t * kChannels);
      }
    }
    for (int k = 0; k < kChains; ++k) store_lanes(sums[k], out + (x + k) * kChannels);
  }
}

/// Resamples one row of an image with bands, four bands at a time. Both rows need three spare
/// values.
void filter_row_of_bands(const Filter& filter, int channels, const float* in, float* out) {
  for (std::int64_t x = 0; x < std::ssize(filter.first); ++x) {
    const float* const weights = &filter.weights[x * filter.taps];
    const float* const from = in + (filter.first[x] - filter.first[0]) * channels;
    for (int c = 0; c < channels; c += 4) {
      Float4 sum = {};
      for (std::int64_t t = 0; t < filter.taps; ++t)
        sum += weights[t] * load_lanes(from + t * channels + c);
      store_lanes(sum, out + x * channels + c);
    }
  }
}

/// Writes the weighted sum of `rows`, rounded to whole levels. `count` must be a multiple of 4 *
/// kChains.
void blend_rows(std::span<const float* const> rows, const float* weights, std::int64_t count,
                float white, std::int32_t* out) {
  for (std::int64_t i = 0; i < count; i += 4 * kChains) {
    Float4 sums[kChains] = {};
    for (std::size_t t = 0; t < rows.size(); ++t) {
      for (int k = 0; k < kChains; ++k) {
        sums[k] += weights[t] * load_lanes(rows[t] + i + 4 * k);
      }
    }
    for (int k = 0; k < kChains; ++k) store_lanes(nearest_levels(sums[k], white), out + i + 4 * k);
  }
}

/// Writes the result's rows in the range `band`.
template <typename T>
void resample_into(const Image& image, const Filter& down, const Filter& across, Range band,
                   Image& result) {
  const int channels = image.channels();
  const std::int64_t in_count = (across.first.back() + across.taps - across.first[0]) * channels;
  const std::int64_t out_count = result.width() * channels;
  const std::int64_t pitch = round_up(std::ssize(across.first) * channels + 3, 4 * kChains);
  const T* in = image.values<T>().data() + across.first[0] * channels;
  T* out = result.values<T>().data();

  std::vector<float> source_row(in_count + 3);
  std::vector<float> ring(down.taps * pitch);  // The latest rows, filtered across.
  std::vector<std::int32_t> blended(pitch);
  std::vector<const float*> rows(down.taps);
  const auto slot = [&](std::int64_t row) { return &ring[row % down.taps * pitch]; };

  std::int64_t next = 0;
  for (std::int64_t y = band.begin; y < band.end; ++y) {
    for (next = std::max(next, down.first[y]); next < down.first[y] + down.taps; ++next) {
      std::copy_n(in + next * image.width() * channels, in_count, source_row.data());
      if (channels == 1) {
        filter_row<float, 1>(across, source_row.data(), slot(next));
      } else if (channels == 3) {
        filter_row<Float4, 3>(across, source_row.data(), slot(next));
      } else {
        filter_row_of_bands(across, channels, source_row.data(), slot(next));
      }
      round_to_levels(slot(next), pitch, kWhite<T>);
    }
    for (std::int64_t t = 0; t < down.taps; ++t) rows[t] = slot(down.first[y] + t);
    blend_rows(rows, &down.weights[y * down.taps], pitch, kWhite<T>, blended.data());
    std::copy_n(blended.data(), out_count, out + y * out_count);
  }
}

}  // namespace

Image resample(const Image& image, Sampling rows, Sampling columns, Interpolation interpolation) {
  Image result({rows.count, columns.count}, image.channels(), image.bits());
  const Filter down(rows, image.height(), interpolation);
  const Filter across(columns, image.width(), interpolation);
  const double pixels_for_a_row =
      std::max(rows.step, 1.0) * std::max(columns.step, 1.0) * static_cast<double>(columns.count);
  const auto least_rows = static_cast<std::int64_t>(kPixelsForAThread / pixels_for_a_row);
  // Neighbouring bands both filter the source rows between them, so none should be very thin.
  parallel_for(rows.count, std::max<std::int64_t>(least_rows, 16), [&](Range band) {
    with_value_type(image,
                    [&]<typename T>(T) { resample_into<T>(image, down, across, band, result); });
  });
  return result;
}

Image resize(const Image& image, Size2d size, Interpolation interpolation) {
  check_not_empty("resize", image);
  check_size("resize", size);
  if (size == image.size()) return image;
  return resample(image, Sampling::over(0, static_cast<double>(image.height()), size.height),
                  Sampling::over(0, static_cast<double>(image.width()), size.width), interpolation);
}

Image thumbnail(const Image& image, std::int64_t side) {
  check_not_empty("thumbnail", image);
  if (side < 1) fail("thumbnail: side must be positive, not {}", side);
  const std::int64_t longest = std::max(image.height(), image.width());
  if (longest <= side) return image;
  const auto scaled = [&](std::int64_t length) {
    return std::max<std::int64_t>(1, (length * side + longest / 2) / longest);
  };
  return resize(image, {scaled(image.height()), scaled(image.width())});
}

Image sample_nearest(const Image& mask, Sampling rows, Sampling columns) {
  const auto source_of = [](Sampling sampling, std::int64_t i, std::int64_t extent) {
    const double centre = sampling.begin + (static_cast<double>(i) + 0.5) * sampling.step;
    return std::clamp<std::int64_t>(static_cast<std::int64_t>(centre), 0, extent - 1);
  };
  std::vector<std::int64_t> across(columns.count);
  for (std::int64_t x = 0; x < columns.count; ++x) across[x] = source_of(columns, x, mask.width());
  Image result({rows.count, columns.count}, 1);
  std::uint8_t* out = result.values().data();
  for (std::int64_t y = 0; y < rows.count; ++y) {
    const std::uint8_t* const row =
        &mask.values()[source_of(rows, y, mask.height()) * mask.width()];
    for (const std::int64_t x : across) *out++ = row[x];
  }
  return result;
}

}  // namespace linnet::data
