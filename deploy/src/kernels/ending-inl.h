// From sums to stored values: bias, scale, activation and rounding, for floats and bytes alike.
#if defined(LINNET_ENDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_ENDING_INL_H
#undef LINNET_ENDING_INL_H
#else
#define LINNET_ENDING_INL_H
#endif

#include <numeric>

#include "deploy/src/kernels/steps.h"
#include "ops/src/kernels/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

using deploy::Band;
using deploy::BandKernel;
using deploy::Ending;
using deploy::Grid;
using deploy::Slot;
using deploy::Step;
using deploy::Task;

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
  // The ending's stretch, at these channels.
  const float* before = nullptr;
  const float* after = nullptr;
};

/// Stores (sums + bias) * scale, which is in the ending's unit.
template <typename Sum>
void end_strip(const Ending& ending, const Strip<Sum>& strip, Vec<Sum> bias, Vec<float> scale);

/// The same for `count` neighbours with one bias and scale. `sums` is read in whole vectors.
template <typename Sum>
void end_run(const Ending& ending, const Sum* sums, std::int64_t count, Sum bias, float scale,
             std::byte* to) {
  const std::int64_t whole = count / kLanes<Sum> * kLanes<Sum>;
  end_strip<Sum>(ending, {sums, kLanes<Sum>, to, kLanes<Sum>, whole / kLanes<Sum>, kLanes<Sum>},
                 splat(bias), splat(scale));
  if (whole == count) return;
  end_strip<Sum>(ending, {sums + whole, 0, to + whole * ending.value_bytes(), 0, 1, count - whole},
                 splat(bias), splat(scale));
}

/// The ending of a convolution, with its constants for each channel.
template <typename Sum>
class ChannelEnding {
 public:
  explicit ChannelEnding(const deploy::Convolution& layer)
      : ending_(layer.ending), bias_(layer.out_channels + kLanes<Sum>), scales_(bias_.size(), 1) {
    if (ending_.stretch.defined()) {
      stretch_ = ending_.stretch.to_vector<float>();
      stretch_.resize(stretch_.size() + kLanes<float>);
    }
    const std::int64_t terms = std::ssize(layer.weight) / layer.out_channels;
    for (std::int64_t c = 0; c < layer.out_channels; ++c) {
      if constexpr (std::is_same_v<Sum, float>) {
        bias_[c] = layer.bias[c];
      } else {
        // The products take the bytes as they are, so their zero point comes off here.
        const Grid input = layer.input_grid.value();
        const auto weights = layer.weight.begin() + c * terms;
        const auto total =
            static_cast<std::int64_t>(std::accumulate(weights, weights + terms, 0.0));
        bias_[c] = static_cast<std::int32_t>(layer.integer_bias[c] - input.zero_point * total);
        scales_[c] = input.scale * layer.scales[c] / ending_.unit();
      }
    }
  }

  void store(std::int64_t channel, Strip<Sum> strip) const {
    if (!stretch_.empty()) {
      strip.before = &stretch_[channel];
      strip.after = strip.before + (bias_.size() - kLanes<Sum>);
    }
    end_strip(ending_, strip, load(&bias_[channel]), load(&scales_[channel]));
  }

 private:
  Ending ending_;
  std::vector<Sum> bias_;
  std::vector<float> scales_;
  std::vector<float> stretch_;
};

/// Puts a weight in its lane: a float, or one of the four bytes of a ByteQuad.
HWY_INLINE void place_weight(float& lane, std::int64_t /*byte*/, float weight) { lane = weight; }
HWY_INLINE void place_weight(ByteQuad& lane, std::int64_t byte, float weight) {
  lane |= static_cast<ByteQuad>((static_cast<std::uint32_t>(static_cast<int>(weight)) & 0xFFU)
                                << (8 * byte));
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
