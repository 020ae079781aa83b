#include "deploy/src/rounding.h"

#include <algorithm>
#include <cmath>

#include "core/internal/strides.h"

namespace linnet::deploy {
namespace {

constexpr float kLeastRange = 1e-10F;
// A channel that was all but silent on the samples may not be so on other inputs.
constexpr float kMostStretch = 256;

/// The largest |a + b| over the weights of one output, [C, taps], that runtimes take as a pair.
/// They go by tap and then by channel. ONNX Runtime pairs straight through, while oneDNN starts
/// anew at each tap, which differs only if C is odd. Neither pairs in a depthwise layer.
float largest_pair(const float* row, const Shape& weight, std::int64_t groups) {
  const std::int64_t channels = weight[1];
  if (channels == 1 && weight[0] == groups) return 0;
  const std::int64_t taps = element_count(weight) / weight[0] / channels;
  const auto term = [&](std::int64_t k) { return row[k % channels * taps + k / channels]; };
  float largest = 0;
  for (std::int64_t k = 0; k + 1 < channels * taps; k += channels % 2 == 0 ? 2 : 1) {
    largest = std::max(largest, std::abs(term(k) + term(k + 1)));
  }
  return largest;
}

}  // namespace

QuantParams quant_over(ValueRange range) {
  const float scale = range.high - range.low > kLeastRange ? (range.high - range.low) / 255 : 1;
  return {scale, static_cast<std::int32_t>(std::lround(-range.low / scale))};
}

StretchedParams stretched_quant(const Tensor& lows, const Tensor& highs) {
  const std::vector<float> low = lows.to_vector<float>();
  const std::vector<float> high = highs.to_vector<float>();
  const float bottom = *std::min_element(low.begin(), low.end());
  const float finest =
      quant_over({bottom, *std::max_element(high.begin(), high.end())}).scale / kMostStretch;
  const auto step = [&](std::size_t c, int zero) {
    const float below = zero > 0 ? -low[c] / static_cast<float>(zero) : 0;
    return std::max({high[c] / static_cast<float>(255 - zero), below, finest});
  };
  // The channels share a zero point: the one that gives them the most bits in all.
  std::pair<double, int> best = {HUGE_VAL, 0};
  for (int zero = bottom < 0 ? 4 : 0; zero < 255; zero += 4) {
    double lost_bits = 0;
    for (std::size_t c = 0; c < low.size(); ++c) lost_bits += std::log2(step(c, zero));
    best = std::min(best, {lost_bits, zero});
  }
  QuantParams quant = {0, best.second};
  for (std::size_t c = 0; c < low.size(); ++c)
    quant.scale = std::max(quant.scale, step(c, quant.zero_point));
  std::vector<float> factors(low.size());
  for (std::size_t c = 0; c < low.size(); ++c) factors[c] = quant.scale / step(c, quant.zero_point);
  return {quant, from_vector(factors)};
}

Int8Weights round_weights(const Tensor& weight, const Tensor& bias, std::int64_t groups,
                          float input_scale, const Tensor& input_means) {
  const std::vector<float> values = weight.to_vector<float>();
  const std::vector<float> means = input_means.to_vector<float>();
  std::vector<float> biases = bias.to_vector<float>();
  std::vector<float> scales(biases.size());
  std::vector<std::uint8_t> bytes(values.size());
  const std::int64_t terms = weight.numel() / weight.size(0);
  const std::int64_t taps = terms / weight.size(1);
  for (std::int64_t o = 0; o < weight.size(0); ++o) {
    const float* const row = &values[o * terms];
    // A channel of next to no weight needs a coarser scale, or its bias would overflow.
    float scale = std::max(std::abs(biases[o]) / input_scale * 0x1p-29F, 1e-20F);
    for (std::int64_t k = 0; k < terms; ++k) scale = std::max(scale, std::abs(row[k]) / 127);
    // Rounding adds at most 1 to a pair.
    scale = std::max(scale, largest_pair(row, weight.shape(), groups) / 127);
    const float* const group_means = &means[o / (weight.size(0) / groups) * weight.size(1)];
    double drift = 0;
    for (std::int64_t k = 0; k < terms; ++k) {
      const float steps = std::rint(row[k] / scale);
      bytes[o * terms + k] = static_cast<std::uint8_t>(steps + kWeightZero);
      drift += (steps * scale - row[k]) * group_means[k / taps];
    }
    biases[o] -= static_cast<float>(drift);
    scales[o] = scale;
  }
  return {from_vector(bytes, weight.shape()), from_vector(biases), from_vector(scales)};
}

bool can_saturate(const Tensor& weight, std::int64_t groups) {
  std::vector<float> steps = weight.to_vector<float>();
  for (float& step : steps) step -= kWeightZero;
  for (std::int64_t first = 0; first < weight.numel(); first += weight.numel() / weight.size(0)) {
    if (largest_pair(&steps[first], weight.shape(), groups) > 128) return true;
  }
  return false;
}

}  // namespace linnet::deploy
