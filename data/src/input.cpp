#include "data/src/input.h"

#include <algorithm>
#include <numeric>

#include "core/src/check.h"
#include "data/src/pixels.h"

namespace linnet::data {
namespace {

constexpr std::int64_t kSidePerShift = 14;
constexpr double kJitter = 0.2;

/// Brightness, contrast and saturation together: own * value + grey * luma + offset, in [0, 1].
struct ColourMap {
  float own;
  float grey;
  float offset;
};

template <typename T>
ColourMap colour_map(std::span<const T> values, const Variation& variation) {
  const float gain = variation.brightness * variation.contrast / kWhite<T>;
  ColourMap map{gain * variation.saturation, gain * (1 - variation.saturation), 0};
  if (variation.contrast != 1) {
    const auto total = static_cast<float>(std::accumulate(values.begin(), values.end(), 0ULL));
    const float mean = total / static_cast<float>(values.size()) / kWhite<T>;
    map.offset = variation.brightness * (1 - variation.contrast) * mean;
  }
  return map;
}

/// The loop reads and writes each channel in order, so it vectorises.
template <typename T, int kIn, int kOut>
void convert_row(const T* __restrict in, std::int64_t width, ColourMap map,
                 Normalisation normalisation, float* __restrict out) {
  for (std::int64_t x = 0; x < width; ++x) {
    const T* pixel = in + x * kIn;
    const float grey = kIn == 1 ? pixel[0] : luma(pixel[0], pixel[1 % kIn], pixel[2 % kIn]);
    const float base = map.grey * grey + map.offset;
    for (int c = 0; c < kOut; ++c) {
      const float value = std::min(std::max(map.own * pixel[c % kIn] + base, 0.0F), 1.0F);
      out[x * kOut + c] = value * normalisation.scale[c] + normalisation.shift[c];
    }
  }
}

template <typename T, int kIn, int kOut>
void write_pixels(const Image& image, const Variation& variation,
                  const Normalisation& normalisation, float* out) {
  const std::span<const T> values = image.values<T>();
  const ColourMap map = colour_map(values, variation);
  const std::int64_t width = image.width();
  const std::int64_t first = std::max<std::int64_t>(0, -variation.shift_x);
  const std::int64_t last = std::min(width, width - variation.shift_x);

  std::vector<T> row(width * kIn);  // Shifted and flipped; what nothing reaches stays black.
  for (std::int64_t y = 0; y < image.height(); ++y) {
    const std::int64_t from = y + variation.shift_y;
    if (from < 0 || from >= image.height()) {
      std::fill(row.begin(), row.end(), 0);
    } else {
      const T* in = &values[(from * width + first + variation.shift_x) * kIn];
      if (variation.flip) {
        T* to = row.data() + (width - first) * kIn;
        for (std::int64_t x = 0; x < last - first; ++x) {
          for (int c = 0; c < kIn; ++c) to[c - (x + 1) * kIn] = in[x * kIn + c];
        }
      } else {
        std::copy_n(in, (last - first) * kIn, &row[first * kIn]);
      }
    }
    convert_row<T, kIn, kOut>(row.data(), width, map, normalisation, out + y * width * kOut);
  }
}

}  // namespace

Variation draw_variation(Augment augment, ImageSize size, bool may_cut, Generator& generator) {
  Variation variation;
  if (augment == Augment::None) return variation;
  variation.flip = generator.below(2) == 1;
  if (augment == Augment::Photo) {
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
    : channels(channel_count) {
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
