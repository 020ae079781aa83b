// Depthwise convolution of floats, read where they lie: a few outputs of a line at a time, through
// all their channels.
#include <memory>

#include "core/internal/pool.h"
#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/packed/float_depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/packed/stage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// It takes a window in runs of kTaps neighbouring taps, whose outputs are kStride apart and share
/// their loads. With runs of one tap, any stride and dilation will do.
template <int kTaps, int kStride>
class FloatDepthwise {
 public:
  FloatDepthwise(const Layer& layer, const std::vector<float>& weight)
      : value_bytes_(layer.stage.value_bytes()),
        stage_(layer, weight),
        y_(layer.window.y),
        x_(layer.window.x),
        channels_(layer.out_channels),
        strips_(ceil_div(channels_, kWidth)),
        taps_(y_.taps * x_.taps),
        weight_(strips_ * taps_ * kWidth),
        zeros_(strips_ * kWidth) {
    std::fill_n(weight_.data(), strips_ * taps_ * kWidth, 0.F);
    for (std::int64_t i = 0; i < std::ssize(weight); ++i) {
      const std::int64_t channel = i / taps_;
      weight_.data()[(channel / kWidth * taps_ + i % taps_) * kWidth + channel % kWidth] =
          weight[i];
    }
  }

  std::int64_t scratch_bytes() const { return taps_ / kTaps * kPixels * sizeof(float*); }

  void run(const Band& band) const {
    const std::int64_t across = ceil_div(x_.output, kBlock);
    const Range units = share(band.lines.size() * across * strips_, band.part, band.parts);
    for (std::int64_t block = units.begin / strips_; block * strips_ < units.end; ++block) {
      const std::int64_t line = band.lines.begin + block / across;
      const std::int64_t left = block % across * kBlock;
      const auto pixels = reinterpret_cast<const float**>(band.scratch);
      find_pixels(band, line, left, pixels);
      run_block(
          pixels, std::min(kBlock, x_.output - left),
          {std::max<std::int64_t>(units.begin - block * strips_, 0),
           std::min(units.end - block * strips_, strips_)},
          band.output + ((line - band.output_line) * x_.output + left) * channels_ * value_bytes_);
    }
  }

 private:
  static constexpr std::int64_t kWidth = kLanes<float>;
  static constexpr std::int64_t kBlock = 7;  // Outputs at once. It divides the usual widths.
  static constexpr int kPixels = (kBlock - 1) * kStride + kTaps;  // The pixels that a run reads.

  /// Lists the pixels of each run. Those in the padding are `zeros_`.
  void find_pixels(const Band& band, std::int64_t line, std::int64_t left,
                   const float** pixels) const {
    const auto* const input = reinterpret_cast<const float*>(band.input);
    const std::int64_t step = kTaps == 1 ? x_.stride : 1;
    for (std::int64_t tap_y = 0; tap_y < y_.taps; ++tap_y) {
      const std::int64_t down = y_.position(line, tap_y);
      const std::int64_t width = down >= 0 && down < y_.input ? x_.input : 0;
      const std::int64_t origin = (down - band.input_line) * x_.input;
      for (std::int64_t tap_x = 0; tap_x < x_.taps; tap_x += kTaps) {
        std::int64_t column = x_.position(left, tap_x);
        if (column >= 0 && column + (kPixels - 1) * step < width) {
          const float* const first = input + (origin + column) * channels_;
          for (int i = 0; i < kPixels; ++i) *pixels++ = first + i * step * channels_;
          continue;
        }
        for (int i = 0; i < kPixels; ++i, column += step) {
          *pixels++ =
              column >= 0 && column < width ? input + (origin + column) * channels_ : zeros_.data();
        }
      }
    }
  }

  HWY_NOINLINE void run_block(const float* const* pixels, std::int64_t outputs, Range strips,
                              std::byte* output) const {
    const BiasClamp finish = stage_.as_clamp();
    const std::int64_t channels = channels_;
    const float* const* const end = pixels + taps_ / kTaps * kPixels;
    const float* weight = weight_.data() + strips.begin * taps_ * kWidth;
    for (std::int64_t channel = strips.begin * kWidth; channel < strips.end * kWidth;
         channel += kWidth) {
      Vec<float> sums[kBlock];
      LINNET_UNROLL for (Vec<float>& sum : sums) sum = splat(0.F);
      for (const float* const* run = pixels; run != end; run += kPixels) {
        Vec<float> weights[kTaps];
        LINNET_UNROLL for (Vec<float>& each : weights) {
          each = load(weight);
          weight += kWidth;
        }
        LINNET_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
          const Vec<float> value = in_register(load(run[pixel] + channel));
          LINNET_UNROLL for (int i = 0; i < kBlock; ++i) {
            const int tap = pixel - i * kStride;
            if (tap >= 0 && tap < kTaps) sums[i] = hn::MulAdd(value, weights[tap], sums[i]);
          }
        }
      }
      if (finish.bias != nullptr) {
        const FirstLanes<float> lanes(channels - channel);
        float* const to = reinterpret_cast<float*>(output) + channel;
        LINNET_UNROLL for (int i = 0; i < kBlock; ++i) {
          if (i < outputs) lanes.store(finish(sums[i], channel), to + i * channels);
        }
      } else {
        float stored[kBlock * kWidth];
        LINNET_UNROLL for (int i = 0; i < kBlock; ++i) store(sums[i], stored + i * kWidth);
        stage_.store(channel, {stored, kWidth, output + channel * value_bytes_, channels, outputs,
                               channels - channel});
      }
    }
    if (finish.bias == nullptr) return;
    stage_.activate(output, outputs,
                    {strips.begin * kWidth, std::min(strips.end * kWidth, channels)}, channels);
  }

  std::int64_t value_bytes_;  // The size of one output value.
  ChannelStage<float> stage_;
  WindowAxis y_;
  WindowAxis x_;
  std::int64_t channels_;
  std::int64_t strips_;
  std::int64_t taps_;
  Scratch<float> weight_;  // [strip][tap][lane]
  std::vector<float> zeros_;
};

template <int kTaps, int kStride>
BandKernel plan_runs(const Layer& layer) {
  const auto depthwise =
      std::make_shared<const FloatDepthwise<kTaps, kStride>>(layer, layer.weight_values());
  return {.run = [depthwise](const Band& band) { depthwise->run(band); },
          .scratch_bytes = depthwise->scratch_bytes(),
          .algorithm = "depthwise"};
}

BandKernel plan_float_depthwise(const Layer& layer) {
  const WindowAxis& x = layer.window.x;
  const auto is = [&](int taps, int stride) {
    return x.taps == taps && x.stride == stride && x.dilation == 1;
  };
  if (is(3, 1)) return plan_runs<3, 1>(layer);
  if (is(3, 2)) return plan_runs<3, 2>(layer);
  if (is(5, 1)) return plan_runs<5, 1>(layer);
  if (is(5, 2)) return plan_runs<5, 2>(layer);
  if (is(7, 1)) return plan_runs<7, 1>(layer);
  return plan_runs<1, 1>(layer);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

BandKernel float_depthwise_kernel(const Layer& layer) {
  return LINNET_DISPATCH(plan_float_depthwise)(layer);
}

}  // namespace linnet::kernels
#endif
