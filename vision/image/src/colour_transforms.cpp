#include <linnet/transforms.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/pixels.h"
#include "vision/image/internal/transform_steps.h"
#include "vision/image/internal/warp.h"

namespace linnet::data {
namespace {

/// Calls `body(image, values)` for the image and for each picture among the inputs.
template <typename Body>
void edit_inputs(Sample& sample, const Body& body) {
  check_field_sizes(sample);
  const auto edit = [&](Image& image) {
    with_value_type(image, [&]<typename T>(T) { body(image, image.values<T>()); });
  };
  edit(sample.image);
  for_each_picture(sample.inputs, edit);
}

template <typename T>
T nearest_level(float value) {
  return static_cast<T>(static_cast<int>(std::min(std::max(value + 0.5F, 0.F), kWhite<T>)));
}

/// Returns the mean luma of an RGB image, and the mean value of any other.
template <typename T>
double mean_level(const Image& image) {
  const std::int64_t row = image.width() * image.channels();
  const std::int64_t step = ceil_div(image.height(), 1 << 16);  // So that no sum overflows.
  std::vector<std::uint32_t> sums(row);
  for (std::int64_t y = 0; y < image.height(); y += step) {
    std::transform(sums.begin(), sums.end(), &image.values<T>()[y * row], sums.begin(),
                   std::plus());
  }
  std::array<double, 3> totals = {};
  for (std::int64_t i = 0; i < row; ++i) totals[i % 3] += sums[i];
  const double total = image.channels() == 3
                           ? 3 * (0.299 * totals[0] + 0.587 * totals[1] + 0.114 * totals[2])
                           : totals[0] + totals[1] + totals[2];
  return total / static_cast<double>(row * ceil_div(image.height(), step));
}

/// A colour jitter as one linear map: each value becomes `own * value + grey * luma + offset`, with
/// the luma of its pixel.
struct Blend {
  float own;
  float grey;
  float offset;
};

constexpr int kBlendBlock = 192;

/// The luma at value i is the sum over d of kLumaTaps[d][i] * values[i + d - 2] / 256. That needs
/// no shuffle of the channels, for which the baseline instruction set has nothing fast.
constexpr auto kLumaTaps = [] {
  std::array<std::array<std::uint16_t, kBlendBlock>, 5> taps = {};
  for (int i = 0; i < kBlendBlock; ++i) {
    taps[2 - i % 3][i] = 77;
    taps[3 - i % 3][i] = 150;
    taps[4 - i % 3][i] = 29;
  }
  return taps;
}();

/// Applies a Blend to bytes in fixed point: in sixteenths of a level, in 16-bit lanes.
template <bool kMixes>
void blend_bytes(std::span<std::uint8_t> values, const Blend& blend) {
  const auto gain = static_cast<std::int16_t>(std::lround((blend.own + blend.grey) * 8192));
  const auto grey = static_cast<std::int16_t>(std::lround(blend.grey * 8192));
  const auto offset = static_cast<std::int16_t>(std::lround(blend.offset * 16 + 8.5F));
  const auto product = [](std::int16_t a, std::int16_t b) {
    return static_cast<std::int16_t>((a * b) >> 16);
  };
  std::array<std::uint16_t, kBlendBlock + 4> in = {};
  std::array<std::uint8_t, kBlendBlock> out = {};
  for (std::size_t at = 0; at < values.size(); at += kBlendBlock) {
    const std::size_t count = std::min<std::size_t>(kBlendBlock, values.size() - at);
    std::copy_n(&values[at], count, &in[2]);
    for (int i = 0; i < kBlendBlock; ++i) {
      const auto value = static_cast<std::int16_t>(in[i + 2] << 7);
      auto sum = static_cast<std::int16_t>(offset + product(value, gain));
      if constexpr (kMixes) {
        std::uint16_t mixed = 0;
        for (int d = 0; d < 5; ++d) mixed += kLumaTaps[d][i] * in[i + d];
        const auto to_grey = static_cast<std::int16_t>((mixed >> 1) - value);
        sum = static_cast<std::int16_t>(sum + product(to_grey, grey));
      }
      const auto level = static_cast<std::int16_t>(sum >> 4);
      out[i] = std::min<std::int16_t>(std::max<std::int16_t>(level, 0), 255);
    }
    std::copy_n(out.data(), count, &values[at]);
  }
}

template <typename T>
void blend_values(std::span<T> values, const Blend& blend) {
  if constexpr (sizeof(T) == 1) {
    // Within these bounds no sum overflows, and every value is within one level of the exact one.
    if (blend.own < 3 && std::abs(blend.grey) < 0.75F && std::abs(blend.offset) < 1000) {
      return (blend.grey != 0 ? blend_bytes<true> : blend_bytes<false>)(values, blend);
    }
  }
  const std::size_t step = blend.grey != 0 ? 3 : 1;
  for (std::size_t at = 0; at < values.size(); at += step) {
    float offset = blend.offset;
    if (step == 3) offset += blend.grey * luma(values[at], values[at + 1], values[at + 2]);
    for (T& value : values.subspan(at, step)) {
      value = nearest_level<T>(blend.own * static_cast<float>(value) + offset);
    }
  }
}

/// Turns the hue of each RGB pixel, and keeps its least and its greatest value.
template <typename T>
void turn_hue(std::span<T> values, float turns) {
  for (std::size_t at = 0; at < values.size(); at += 3) {
    const float red = values[at], green = values[at + 1], blue = values[at + 2];
    const float most = std::max({red, green, blue}), chroma = most - std::min({red, green, blue});
    if (chroma == 0) continue;
    const float sixths = most == red     ? (green - blue) / chroma
                         : most == green ? 2 + (blue - red) / chroma
                                         : 4 + (red - green) / chroma;
    for (int c = 0; c < 3; ++c) {
      // How far the hue is from this channel's own, in sixths of a turn either way.
      float away = std::abs(sixths + 6 * turns - static_cast<float>(2 * c));
      away = std::min(away, std::abs(away - 6));
      values[at + c] = nearest_level<T>(most - chroma * std::clamp(away - 1, 0.F, 1.F));
    }
  }
}

std::vector<float> gaussian_kernel(std::int64_t size, double sigma) {
  std::vector<float> kernel(size);
  for (std::int64_t i = 0; i < size; ++i) {
    const double distance = static_cast<double>(2 * i + 1 - size) / (2 * sigma);
    kernel[i] = static_cast<float>(std::exp(-distance * distance / 2));
  }
  const float total = std::accumulate(kernel.begin(), kernel.end(), 0.F);
  for (float& weight : kernel) weight /= total;
  return kernel;
}

/// Mirrors an index at the centres of the first and the last pixel.
std::int64_t reflected(std::int64_t at, std::int64_t side) {
  if (side == 1) return 0;
  const std::int64_t phase = std::abs(at) % (2 * side - 2);
  return phase < side ? phase : 2 * side - 2 - phase;
}

template <typename T>
void blur(Image& image, const std::vector<float>& down, const std::vector<float>& across) {
  const Image original = image;
  const std::int64_t channels = image.channels(), row = image.width() * channels;
  const std::int64_t reach = std::ssize(across) / 2;
  std::vector<float> padded(row + 2 * reach * channels), sums(row);
  float* const middle = &padded[reach * channels];
  const auto add = [&](const auto* from, float weight, float* to) {
    for (std::int64_t i = 0; i < row; ++i) to[i] += weight * static_cast<float>(from[i]);
  };
  for (std::int64_t y = 0; y < image.height(); ++y) {
    std::fill_n(middle, row, 0);
    for (std::int64_t t = 0; t < std::ssize(down); ++t) {
      const std::int64_t from = reflected(y + t - std::ssize(down) / 2, image.height());
      add(&original.values<T>()[from * row], down[t], middle);
    }
    for (std::int64_t beyond = 1; beyond <= reach; ++beyond) {
      for (const std::int64_t x : {-beyond, image.width() - 1 + beyond}) {
        std::copy_n(middle + reflected(x, image.width()) * channels, channels,
                    middle + x * channels);
      }
    }
    std::ranges::fill(sums, 0);
    for (std::int64_t t = 0; t < std::ssize(across); ++t)
      add(&padded[t * channels], across[t], sums.data());
    std::ranges::transform(sums, &image.values<T>()[y * row], nearest_level<T>);
  }
}

/// Draws the rectangle that RandomErasing paints. It is empty if ten draws do not fit.
Inset draw_erased(Size2d image, const ErasingOptions& options, Generator& generator) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area =
        static_cast<double>(image.height * image.width) * draw_uniform(options.scale, generator);
    const double ratio = draw_log_uniform(options.ratio, generator);
    const Size2d size = {std::llround(std::sqrt(area * ratio)),
                         std::llround(std::sqrt(area / ratio))};
    if (size.height >= image.height || size.width >= image.width) continue;
    return {size, generator.below(image.height - size.height + 1),
            generator.below(image.width - size.width + 1)};
  }
  return {};
}

}  // namespace

ColorJitter::ColorJitter(const JitterOptions& options) {
  check_within("ColorJitter", "brightness", options.brightness, 0, HUGE_VAL);
  check_within("ColorJitter", "contrast", options.contrast, 0, HUGE_VAL);
  check_within("ColorJitter", "saturation", options.saturation, 0, HUGE_VAL);
  check_within("ColorJitter", "hue", options.hue, 0, 0.5);
  add_edit([options](Sample& sample, Generator& generator) {
    const auto factor = [&](double by) { return generator.uniform(std::max(0.0, 1 - by), 1 + by); };
    const double brightness = factor(options.brightness), contrast = factor(options.contrast);
    const double saturation = factor(options.saturation),
                 hue = draw_uniform(options.hue, generator);
    edit_inputs(sample, [&]<typename T>(const Image& image, std::span<T> values) {
      const double gain = brightness * contrast, kept = image.channels() == 3 ? saturation : 1;
      double offset = (1 - brightness) * level_at(image, sample.range, 0);
      if (contrast != 1) offset += brightness * (1 - contrast) * mean_level<T>(image);
      blend_values(values, {static_cast<float>(gain * kept), static_cast<float>(gain * (1 - kept)),
                            static_cast<float>(offset)});
      if (hue != 0 && image.channels() == 3) turn_hue(values, static_cast<float>(hue));
    });
  });
}

GaussianBlur::GaussianBlur(Size2d kernel_size, Interval sigma) {
  check_size("GaussianBlur", kernel_size);
  if (kernel_size.height % 2 == 0 || kernel_size.width % 2 == 0) {
    fail("GaussianBlur: the kernel is {}, but its sides must be odd", describe(kernel_size));
  }
  // A single number converts to -x to x, but here means exactly x.
  if (sigma.low == -sigma.high) sigma.low = sigma.high;
  check_interval("GaussianBlur", "sigma", sigma, 0);
  add_edit([=](Sample& sample, Generator& generator) {
    const double drawn = draw_uniform(sigma, generator);
    edit_inputs(sample, [&]<typename T>(Image& image, std::span<T>) {
      blur<T>(image, gaussian_kernel(kernel_size.height, drawn),
              gaussian_kernel(kernel_size.width, drawn));
    });
  });
}

RandomErasing::RandomErasing(const ErasingOptions& options) {
  check_within("RandomErasing", "p", options.p, 0, 1);
  check_within("RandomErasing", "value", options.value, 0, 1);
  check_within("RandomErasing", "scale", options.scale.high, 0, 1);
  check_within("RandomErasing", "the least scale", options.scale.low, 0, options.scale.high);
  check_interval("RandomErasing", "ratio", options.ratio, 0);
  add_edit([options](Sample& sample, Generator& generator) {
    if (generator.uniform() >= options.p) return;
    const Inset part = draw_erased(sample.image.size(), options, generator);
    edit_inputs(sample, [&]<typename T>(const Image& image, std::span<T> values) {
      for (std::int64_t y = part.top; y < part.top + part.size.height; ++y) {
        for (T& value : values.subspan((y * image.width() + part.left) * image.channels(),
                                       part.size.width * image.channels())) {
          const double share = options.noise ? generator.uniform() : options.value;
          value = nearest_level<T>(static_cast<float>(level_at(image, sample.range, share)));
        }
      }
    });
  });
}

}  // namespace linnet::data
