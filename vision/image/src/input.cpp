#include "vision/image/internal/input.h"

#include <algorithm>

#include "core/internal/check.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

constexpr int kRunPixels = 128;

template <typename T>
void scale_levels(const T* __restrict in, std::int64_t count, const float* __restrict gain,
                  const float* __restrict offset, LevelRange range, float* __restrict out) {
  for (std::int64_t i = 0; i < count; ++i) {
    const int level = sizeof(T) == 1 ? in[i] : std::clamp<int>(in[i], range.black, range.white);
    out[i] = offset[i] + gain[i] * static_cast<float>(level);
  }
}

template <typename T>
void repeat_grey(const T* __restrict in, std::int64_t count, T* __restrict rgb) {
  for (std::int64_t i = 0; i < count; ++i) rgb[3 * i] = rgb[3 * i + 1] = rgb[3 * i + 2] = in[i];
}

}  // namespace

int input_channels(const Image& image, const Preprocessing& preprocessing) {
  const int wanted = preprocessing.channels == 0 ? image.channels() : preprocessing.channels;
  if (image.channels() != wanted && !(image.channels() == 1 && wanted == 3)) {
    fail("the input has {} channels, but the image has {}", wanted, image.channels());
  }
  return wanted;
}

Normalisation::Normalisation(std::string_view op, const Preprocessing& preprocessing,
                             int channel_count)
    : channels(channel_count), range(preprocessing.range), scale(channels), shift(channels) {
  const auto pick = [&](const char* role, const std::vector<double>& values, int c, double absent) {
    if (values.size() > 1 && std::ssize(values) != channels) {
      fail("{}: {} {} has {} values, but the input has {} channel{}", op, role, values,
           values.size(), channels, channels == 1 ? "" : "s");
    }
    return values.empty() ? absent : values[c % values.size()];
  };
  for (int c = 0; c < channels; ++c) {
    const double deviation = pick("deviation", preprocessing.deviation, c, 1);
    scale[c] = static_cast<float>(1 / deviation);
    shift[c] = static_cast<float>(-pick("mean", preprocessing.mean, c, 0) / deviation);
  }
  if (range.white == 0) range = {0, 65535};
  const auto run_for = [&](LevelRange levels) {
    const std::size_t count = scale.size() * kRunPixels;
    Run run{std::vector<float>(count), std::vector<float>(count)};
    const float unit = 1 / static_cast<float>(levels.white - levels.black);
    for (std::size_t c = 0; c < scale.size(); ++c) {
      const float gain = scale[c] * unit;
      for (std::size_t i = c; i < count; i += scale.size()) {
        run.gain[i] = gain;
        run.offset[i] = shift[c] - gain * static_cast<float>(levels.black);
      }
    }
    return run;
  };
  for_8_bits_ = run_for({0, 255});
  for_16_bits_ = run_for(range);
}

void Normalisation::write(const Image& image, float* out) const {
  with_value_type(image, [&]<typename T>(T) {
    const Run& run = sizeof(T) == 1 ? for_8_bits_ : for_16_bits_;
    const T* const in = image.values<T>().data();
    const std::int64_t pixels = image.height() * image.width();
    std::vector<T> repeated(image.channels() == channels ? 0 : run.gain.size());
    for (std::int64_t at = 0; at < pixels; at += kRunPixels) {
      const std::int64_t count = std::min<std::int64_t>(kRunPixels, pixels - at);
      if (!repeated.empty()) repeat_grey(in + at, count, repeated.data());
      scale_levels(repeated.empty() ? in + at * channels : repeated.data(), count * channels,
                   run.gain.data(), run.offset.data(), range, out + at * channels);
    }
  });
}

Tensor normalised_input(std::string_view op, const Image& image,
                        const Preprocessing& preprocessing) {
  const int channels = input_channels(image, preprocessing);
  Tensor input =
      empty({1, channels, image.height(), image.width()}, DType::Float32, Layout::ChannelsLast);
  Normalisation(op, preprocessing, channels).write(image, input.mutable_data<float>());
  return input;
}

}  // namespace linnet::data
