// From sums to stored values: bias, scale, activation and rounding, for floats and bytes alike.
#if defined(LINNET_STAGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_STAGE_INL_H
#undef LINNET_STAGE_INL_H
#else
#define LINNET_STAGE_INL_H
#endif

#include <numeric>

#include "ops/kernels/elementwise/activation-inl.h"
#include "ops/kernels/gemm/gemm-inl.h"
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

/// The same for `count` neighbours with one bias and scale. `sums` is read in whole vectors.
template <typename Sum>
void finish_run(const OutputStage& stage, const Sum* sums, std::int64_t count, Sum bias,
                float scale, std::byte* to) {
  const std::int64_t whole = count / kLanes<Sum> * kLanes<Sum>;
  finish_strip<Sum>(stage, {sums, kLanes<Sum>, to, kLanes<Sum>, whole / kLanes<Sum>, kLanes<Sum>},
                    splat(bias), splat(scale));
  if (whole == count) return;
  finish_strip<Sum>(stage, {sums + whole, 0, to + whole * stage.value_bytes(), 0, 1, count - whole},
                    splat(bias), splat(scale));
}

/// The stage of a convolution, with its constants for each channel.
template <typename Sum>
class ChannelStage {
 public:
  ChannelStage(const Layer& layer, const std::vector<float>& weight)
      : stage_(layer.stage),
        only_clamps_(stage_.activation.only_clamps()),
        bias_(layer.out_channels + kLanes<Sum>),
        scales_(bias_.size(), 1) {
    if (stage_.stretch.defined()) {
      stretch_ = stage_.stretch.to_vector<float>();
      stretch_.resize(stretch_.size() + kLanes<float>);
    }
    if constexpr (std::is_same_v<Sum, float>) {
      const std::vector<float> bias = layer.bias.to_vector<float>();
      std::copy(bias.begin(), bias.end(), bias_.begin());
    } else {
      const QuantParams input = layer.input_grid.value();
      const std::vector<std::int32_t> bias = layer.integer_bias();
      const std::vector<float> scales = layer.scales.to_vector<float>();
      const std::int64_t terms = std::ssize(weight) / layer.out_channels;
      for (std::int64_t c = 0; c < layer.out_channels; ++c) {
        // The products take the bytes as they are, so their zero point comes off here.
        const auto first = weight.begin() + c * terms;
        const auto total = static_cast<std::int64_t>(std::accumulate(first, first + terms, 0.0));
        bias_[c] = static_cast<std::int32_t>(bias[c] - input.zero_point * total);
        scales_[c] = input.scale * scales[c] / stage_.unit();
      }
    }
  }

  /// A kernel may store floats itself: through this, and then `activate`. For bytes it has no bias.
  BiasClamp as_clamp() const {
    if constexpr (std::is_same_v<Sum, float>) {
      const ActivationInfo& limits = only_clamps_ ? stage_.activation.info() : Activation().info();
      if (!stage_.grid) return {bias_.data(), limits.low, limits.high};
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
      strip.after = strip.before + (bias_.size() - kLanes<Sum>);
    }
    finish_strip(stage_, strip, load(&bias_[channel]), load(&scales_[channel]));
  }

 private:
  OutputStage stage_;
  bool only_clamps_;
  std::vector<Sum> bias_;
  std::vector<float> scales_;
  std::vector<float> stretch_;
};

/// Puts a weight in its lane: a float, half of a BFloat16Pair, or a byte of a ByteQuad.
HWY_INLINE void place_weight(float& lane, std::int64_t /*byte*/, float weight) { lane = weight; }
HWY_INLINE void place_weight(BFloat16Pair& lane, std::int64_t half, float weight) {
  const float rounded = hn::GetLane(from_halves(to_halves(splat(weight), kCpuHasBFloat16)));
  lane |= std::bit_cast<BFloat16Pair>(rounded) >> (16 - 16 * half);
}
HWY_INLINE void place_weight(ByteQuad& lane, std::int64_t byte, float weight) {
  lane |= static_cast<ByteQuad>((static_cast<std::uint32_t>(static_cast<int>(weight)) & 0xFFU)
                                << (8 * byte));
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
