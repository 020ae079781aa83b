#include "vision/image/internal/input.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/lanes.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

constexpr std::int64_t kSidePerShift = 14;
constexpr double kJitter = 0.2;
/// In deviations below the mean. On bright, even frames a black margin would drown the picture.
constexpr float kDarkestFill = 3;

/// Brightness, contrast, saturation and normalisation together. An input pixel is
/// clamp(offset + the sum over c of value[c] * weights[c], black, white). Its channels are the
/// lanes; with one channel, the lanes are four pixels.
struct ColourMap {
  std::array<Float4, 3> weights;
  Float4 offset;
  Float4 black;
  Float4 white;
  float fill = 0;  ///< The value that a shift brings in.
};

/// From every eighth row.
template <typename T>
float rough_mean(const Image& image) {
  const std::int64_t row = image.width() * image.channels();
  std::int64_t total = 0;
  for (std::int64_t y = 0; y < image.height(); y += 8) {
    const std::span<const T> values = image.values<T>().subspan(y * row, row);
    total = std::accumulate(values.begin(), values.end(), total);
  }
  const std::int64_t count = ceil_div(image.height(), 8) * row;
  return static_cast<float>(total) / static_cast<float>(count);
}

template <typename T>
ColourMap colour_map(const Image& image, const Variation& variation,
                     const Normalisation& normalisation) {
  const auto lanes = [&](const std::array<float, 3>& values) {
    return normalisation.channels == 1 ? Float4{} + values[0]
                                       : Float4{values[0], values[1], values[2]};
  };
  const Float4 scale = lanes(normalisation.scale);
  const Float4 black = lanes(normalisation.shift);
  const bool has_range = sizeof(T) == 2 && normalisation.range.white != 0;
  const float lowest = has_range ? static_cast<float>(normalisation.range.black) : 0;
  const float span = (has_range ? static_cast<float>(normalisation.range.white) : kWhite<T>)-lowest;
  const Float4 gain = scale * (variation.brightness * variation.contrast / span);
  ColourMap map{{gain}, black - gain * lowest, black, black + scale};
  const Float4 darkest = (-kDarkestFill - black) / scale;
  map.fill = lowest + span * std::max(0.F, std::min({darkest[0], darkest[1], darkest[2]}));
  if (image.channels() == 3) {
    for (int c = 0; c < 3; ++c) {
      Float4 unit = {};
      unit[c] = 1;
      const float grey = luma(unit[0], unit[1], unit[2]);
      map.weights[c] = gain * (variation.saturation * unit + (1 - variation.saturation) * grey);
    }
  }
  if (variation.contrast != 1) {
    const float mean = (rough_mean<T>(image) - lowest) / span;
    map.offset += scale * (variation.brightness * (1 - variation.contrast) * mean);
  }
  return map;
}

/// Works four lanes at a time, so both rows need three spare values.
template <int kIn, int kOut>
void convert_row(const float* in, std::int64_t width, ColourMap map, bool flip, float* out) {
  if constexpr (kOut == 1) {
    for (std::int64_t x = 0; x < width; x += 4) {
      const Float4 value = map.offset + map.weights[0] * load_lanes(in + x);
      store_lanes(clamp_lanes(value, map.black, map.white), out + x);
    }
    if (flip) std::reverse(out, out + width);
  } else {
    const std::int64_t step = flip ? -kIn : kIn;
    if (flip) in += (width - 1) * kIn;
    for (std::int64_t x = 0; x < width; ++x) {
      Float4 value = map.offset;
      for (int c = 0; c < kIn; ++c) value += map.weights[c] * in[x * step + c];
      store_lanes(clamp_lanes(value, map.black, map.white), out + x * kOut);
    }
  }
}

template <typename T, int kIn, int kOut>
void write_pixels(const Image& image, const Variation& variation,
                  const Normalisation& normalisation, float* out) {
  const std::span<const T> values = image.values<T>();
  const ColourMap map = colour_map<T>(image, variation, normalisation);
  const std::int64_t width = image.width();
  const std::int64_t kept = width - std::abs(variation.shift_x);
  const std::int64_t first = std::max<std::int64_t>(0, variation.shift_x);

  std::vector<float> row(width * kIn + 3, map.fill);  // Shifted.
  std::vector<float> converted(width * kOut + 3);
  for (std::int64_t y = 0; y < image.height(); ++y) {
    const std::int64_t from = y + variation.shift_y;
    if (from < 0 || from >= image.height()) {
      std::fill(row.begin(), row.end(), map.fill);
    } else {
      std::copy_n(&values[(from * width + first) * kIn], kept * kIn,
                  &row[(first - variation.shift_x) * kIn]);
    }
    convert_row<kIn, kOut>(row.data(), width, map, variation.flip, converted.data());
    out = std::copy_n(converted.data(), width * kOut, out);
  }
}

}  // namespace

Variation draw_variation(Augment augment, Size2d size, bool may_cut, Generator& generator) {
  Variation variation;
  if (augment == Augment::None) return variation;
  variation.flip = generator.below(2) == 1 && mirrors(augment);
  if (jitters(augment)) {
    for (float* factor : {&variation.brightness, &variation.contrast, &variation.saturation}) {
      *factor = static_cast<float>(generator.uniform(1 - kJitter, 1 + kJitter));
    }
  } else if (may_cut) {
    const auto shift = [&](std::int64_t most) { return generator.below(2 * most + 1) - most; };
    variation.shift_y = shift(size.height / kSidePerShift);
    variation.shift_x = shift(size.width / kSidePerShift);
  }
  return variation;
}

int input_channels(const Image& image, const Preprocessing& preprocessing) {
  return std::max(image.channels(), preprocessing.channels);
}

Normalisation::Normalisation(std::string_view op, const Preprocessing& preprocessing,
                             int channel_count)
    : channels(channel_count), range(preprocessing.range) {
  const auto pick = [&](const char* role, const std::vector<double>& values, int c, double absent) {
    if (std::ssize(values) > channels) {
      fail("{}: {} {} has {} values, but the input has {} channel", op, role, values, values.size(),
           channels);
    }
    return values.empty() ? absent : values[c % values.size()];
  };
  for (int c = 0; c < channels; ++c) {
    const double deviation = pick("deviation", preprocessing.deviation, c, 1);
    scale[c] = static_cast<float>(1 / deviation);
    shift[c] = static_cast<float>(-pick("mean", preprocessing.mean, c, 0) / deviation);
  }
}

void write_input(const Image& image, const Variation& variation, const Normalisation& normalisation,
                 float* out) {
  with_value_type(image, [&]<typename T>(T) {
    const auto write = image.channels() == 3         ? write_pixels<T, 3, 3>
                       : normalisation.channels == 3 ? write_pixels<T, 1, 3>
                                                     : write_pixels<T, 1, 1>;
    write(image, variation, normalisation, out);
  });
}

}  // namespace linnet::data
