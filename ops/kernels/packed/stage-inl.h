// From sums to stored values: bias, scale, activation and rounding, for floats and bytes alike.
#if defined(LINNET_STAGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_STAGE_INL_H
#undef LINNET_STAGE_INL_H
#else
#define LINNET_STAGE_INL_H
#endif

#include <cmath>
#include <numeric>

#include "ops/kernels/elementwise/activation-inl.h"
#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/packed/byte_block-inl.h"
#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/bfloat16-inl.h"
#include "ops/kernels/vector/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// A kernel is a template on its sums, which are float or int32. These are its inputs.
template <typename Sum>
using Stored = std::conditional_t<std::is_same_v<Sum, float>, float, std::uint8_t>;

HWY_INLINE Vec<float> widen(const float* from) { return load(from); }
HWY_INLINE Vec<std::int32_t> widen(const std::uint8_t* from) {
  return hn::PromoteTo(Tag<std::int32_t>(),
                       hn::LoadU(hn::Rebind<std::uint8_t, Tag<std::int32_t>>(), from));
}

HWY_INLINE Vec<float> as_floats(Vec<float> values) { return values; }
HWY_INLINE Vec<float> as_floats(Vec<std::int32_t> values) {
  return hn::ConvertTo(Tag<float>(), values);
}

/// One vector of channels in each of `lines` x `rows` places. Steps count values.
template <typename Sum>
struct Strip {
  const Sum* sums;
  std::int64_t sum_step;
  std::byte* to;
  std::int64_t to_step;
  std::int64_t rows;
  std::int64_t channels;  // Any past one vector are ignored.
  std::int64_t lines = 1;
  std::int64_t sum_line_step = 0;
  std::int64_t to_line_step = 0;
  // The stage's stretch, at these channels.
  const float* before = nullptr;
  const float* after = nullptr;
};

/// Stores (sums + bias) * scale, which is in the stage's unit.
template <typename Sum>
void finish_strip(const OutputStage& stage, const Strip<Sum>& strip, Vec<Sum> bias,
                  Vec<float> scale);

/// Stores (sums + bias) * scale for `count` neighbours. `sums` is read in whole vectors.
template <typename Sum>
void finish_run(const OutputStage& stage, const Sum* sums, std::int64_t count, Sum bias,
                float scale, std::byte* to);

/// Rounds `count` floats times `factors`, which repeat and are whole blocks. It overwrites some of
/// the floats, and up to a vector past them.
void round_floats(QuantParams quant, const std::vector<float>& factors, float* values,
                  std::int64_t count, std::byte* to);

/// The stage of a convolution, with its constants for each channel.
template <typename Sum>
class ChannelStage {
 public:
  /// A product of bytes takes `offset` off each of its inputs.
  HWY_NOINLINE ChannelStage(const Layer& layer, const std::vector<float>& weight,
                            [[maybe_unused]] int offset = 0)
      : stage_(layer.stage),
        only_clamps_(stage_.activation.only_clamps()),
        bias_(layer.out_channels + kBlockBytes),
        scales_(bias_.size(), 1) {
    if (stage_.stretch.defined()) {
      stretch_ = stage_.stretch.to_vector<float>();
      stretch_.resize(stretch_.size() + kLanes<float>);
    }
    if constexpr (std::is_same_v<Sum, float>) {
      const std::vector<float> bias = layer.bias.to_vector<float>();
      std::copy(bias.begin(), bias.end(), bias_.begin());
    } else {
      const QuantParams input = layer.input_quant.value();
      const std::vector<std::int32_t> bias = layer.integer_bias();
      const std::vector<float> scales = layer.scales.to_vector<float>();
      const std::int64_t terms = std::ssize(weight) / layer.out_channels;
      for (std::int64_t c = 0; c < layer.out_channels; ++c) {
        // The products take the bytes as they are, so their zero point comes off here.
        const auto first = weight.begin() + c * terms;
        const auto total = static_cast<std::int64_t>(std::accumulate(first, first + terms, 0.0));
        bias_[c] = static_cast<std::int32_t>(bias[c] - (input.zero_point - offset) * total);
        scales_[c] = input.scale * scales[c] / stage_.unit();
      }
      // A scale under 1 keeps every result within 32 bits.
      if (LINNET_HAS_BYTE_BLOCKS && stage_.quant && only_clamps_ &&
          std::all_of(scales_.begin(), scales_.begin() + layer.out_channels,
                      [](float scale) { return std::abs(scale) < 1; })) {
        const QuantParams quant = *stage_.quant;
        const auto byte_of = [&](float limit) {
          const float steps = std::rint(limit / quant.scale) + static_cast<float>(quant.zero_point);
          return static_cast<std::uint8_t>(std::clamp(steps, 0.F, 255.F));
        };
        const ActivationInfo& limits = stage_.activation.info();
        requantization_ = {scales_.data(), static_cast<std::int16_t>(quant.zero_point),
                           byte_of(limits.low), byte_of(limits.high)};
      }
    }
  }
  ChannelStage(const ChannelStage&) = delete;
  ChannelStage& operator=(const ChannelStage&) = delete;

  /// A kernel of bytes starts its sums from these.
  const Sum* bias() const { return bias_.data(); }
  /// If this has scales, a kernel of bytes stores its results itself, and otherwise calls `store`.
  const Requantization& requantization() const { return requantization_; }

  /// A kernel may store floats itself: through this, and then `activate`. For bytes it has no bias.
  BiasClamp as_clamp() const {
    if constexpr (std::is_same_v<Sum, float>) {
      const ActivationInfo& limits = only_clamps_ ? stage_.activation.info() : Activation().info();
      if (!stage_.quant) return {bias_.data(), limits.low, limits.high};
    }
    return {};
  }

  /// The rest of the stage, in place, on some channels of `rows` rows that are `pitch` apart.
  void activate(std::byte* output, std::int64_t rows, Range channels, std::int64_t pitch) const {
    if (only_clamps_) return;
    const bool is_one_run = channels.size() == pitch;
    for (std::int64_t row = 0; row < (is_one_run ? 1 : rows); ++row) {
      float* const run = reinterpret_cast<float*>(output) + row * pitch + channels.begin;
      activate_run<float>(stage_.activation, (is_one_run ? rows : 1) * channels.size(), run,
                          nullptr, run);
    }
  }

  void store(std::int64_t channel, Strip<Sum> strip) const {
    if (!stretch_.empty()) {
      strip.before = &stretch_[channel];
      strip.after = strip.before + (bias_.size() - kBlockBytes);
    }
    const Vec<Sum> bias = std::is_same_v<Sum, float> ? load(&bias_[channel]) : splat<Sum>(0);
    finish_strip(stage_, strip, bias, load(&scales_[channel]));
  }

 private:
  OutputStage stage_;
  bool only_clamps_;
  std::vector<Sum> bias_;
  std::vector<float> scales_;
  std::vector<float> stretch_;
  Requantization requantization_;
};

/// Puts a weight in its lane: a float, or half of a BFloat16Pair.
HWY_INLINE void place_weight(float& lane, std::int64_t /*half*/, float weight) { lane = weight; }
HWY_INLINE void place_weight(BFloat16Pair& lane, std::int64_t half, float weight) {
  const float rounded = hn::GetLane(from_halves(to_halves(splat(weight), kCpuHasBFloat16)));
  lane |= std::bit_cast<BFloat16Pair>(rounded) >> (16 - 16 * half);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
