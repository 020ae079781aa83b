// Depthwise convolution of bytes, one block of channels and one small tile of the image at a time.
#include <memory>

#include "core/internal/pool.h"
#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/packed/byte_depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/packed/lowering-inl.h"
#include "ops/kernels/packed/stage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

/// The inputs of a line of outputs are copied, amid their padding, to cells. A cell's lane holds
/// one channel of several pixels above one another, so one product covers that many taps. The
/// cells of a line are sorted by their column modulo the stride, so that a tap finds those of
/// neighbouring outputs side by side.
class ByteDepthwise {
 public:
  template <typename Dot>
  ByteDepthwise(const Layer& layer, const std::vector<float>& weight, Dot /*dot*/)
      : run_tile_(&ByteDepthwise::run_tile<Dot>),
        padding_(kBlockBytes, static_cast<std::uint8_t>(layer.input_quant.value().zero_point)),
        value_bytes_(layer.stage.value_bytes()),
        stage_(layer, weight, Dot::kOffset),
        y_(layer.window.y),
        x_(layer.window.x),
        channels_(layer.out_channels),
        blocks_(ceil_div(channels_, kBlockBytes)),
        stacks_(ceil_div(y_.taps, Dot::kTerms)),
        tile_(tile_for(round_up(std::min<std::int64_t>(x_.output, 28), kOutputs<Dot>))),
        phase_cells_(tile_.width + (x_.span() - 1) / x_.stride),
        line_cells_(phase_cells_ * x_.stride),
        weight_(blocks_ * stacks_ * x_.taps * kBlockBytes) {
    pack(weight, Dot::kTerms);
  }

  static std::string_view algorithm() { return "depthwise"; }

  std::int64_t scratch_bytes() const {
    return (stacks_ * line_cells_ + tile_.height * tile_.width) * kBlockBytes * 4;
  }

  void run(const Band& band) const {
    const std::int64_t across = ceil_div(x_.output, tile_.width);
    const std::int64_t tiles = ceil_div(band.lines.size(), tile_.height) * across;
    const Range units = share(tiles * blocks_, band.part, band.parts);
    for (std::int64_t unit = units.begin; unit < units.end; ++unit) {
      const std::int64_t tile = unit / blocks_;
      const std::int64_t top = band.lines.begin + tile / across * tile_.height;
      const std::int64_t left = tile % across * tile_.width;
      (this->*run_tile_)(band, {top, std::min(top + tile_.height, band.lines.end)},
                         {left, std::min(left + tile_.width, x_.output)},
                         unit % blocks_ * kBlockBytes);
    }
  }

 private:
  static constexpr std::int64_t kVector = kLanes<std::int32_t>;
  /// Outputs at once. Seven divides the usual widths.
  template <typename Dot>
  static constexpr int kOutputs = Dot::kSums >= 28 ? 7 : 2;

  /// Its sums stay in the L1 cache.
  static Size2d tile_for(std::int64_t width) {
    return {std::min<std::int64_t>(98 / width, 14), width};
  }

  std::int32_t* weights_at(std::int64_t channel) const {
    return weight_.data() + channel / kBlockBytes * stacks_ * x_.taps * kBlockBytes +
           channel % kBlockBytes;
  }

  HWY_NOINLINE void pack(const std::vector<float>& weight, std::int64_t terms) {
    std::fill_n(weight_.data(), blocks_ * stacks_ * x_.taps * kBlockBytes, 0);
    for (std::int64_t i = 0; i < std::ssize(weight); ++i) {
      const std::int64_t tap_y = i / x_.taps % y_.taps;
      const std::int64_t tap = tap_y / terms * x_.taps + i % x_.taps;
      place_integer(weights_at(i / (y_.taps * x_.taps))[tap * kBlockBytes], tap_y % terms, terms,
                    weight[i]);
    }
    taps_.resize(stacks_ * x_.taps);
    for (std::int64_t tap = 0; tap < std::ssize(taps_); ++tap) {
      const std::int64_t column = tap % x_.taps * x_.dilation;
      taps_[tap] =
          (tap / x_.taps * line_cells_ + column % x_.stride * phase_cells_ + column / x_.stride) *
          kBlockBytes;
    }
  }

  template <typename Dot>
  HWY_NOINLINE HWY_FLATTEN void run_tile(const Band& band, Range lines, Range columns,
                                         std::int64_t channel) const {
    auto* const sums = reinterpret_cast<std::int32_t*>(band.scratch);
    std::int32_t* const cells = sums + tile_.height * tile_.width * kBlockBytes;
    const std::int64_t line_values = x_.output * channels_;
    std::byte* const output = band.output + ((lines.begin - band.output_line) * line_values +
                                             columns.begin * channels_ + channel) *
                                                value_bytes_;
    for (std::int64_t line = 0; line < lines.size(); ++line) {
      load_cells<Dot>(band, lines.begin + line, columns, channel, cells);
      apply_taps<Dot>(cells, columns.size(), channel,
                      reinterpret_cast<std::uint8_t*>(output) + line * line_values,
                      sums + line * tile_.width * kBlockBytes);
    }
    if (stage_.requantization().scales != nullptr) return;
    for (std::int64_t at = 0; at < std::min(kBlockBytes, channels_ - channel); at += kVector) {
      stage_.store(channel + at, {sums + at, kBlockBytes, output + at * value_bytes_, channels_,
                                  columns.size(), channels_ - channel - at, lines.size(),
                                  tile_.width * kBlockBytes, line_values});
    }
  }

  template <typename Dot>
  HWY_INLINE void load_cells(const Band& band, std::int64_t line, Range columns,
                             std::int64_t channel, std::int32_t* cells) const {
    const std::int64_t left = x_.position(columns.begin, 0);
    const std::int64_t width = (columns.size() - 1) * x_.stride + x_.span();
    const std::int64_t begin = std::clamp<std::int64_t>(-left, 0, width);
    const std::int64_t end = std::clamp<std::int64_t>(x_.input - left, begin, width);
    const std::int64_t stride = x_.stride;
    const std::int64_t phase_step = phase_cells_ * kBlockBytes;
    constexpr std::uint32_t kOnes = Dot::kTerms == 4 ? 0x01010101 : 0x00010001;
    const Int32s outside = Dot::prepared(splat(static_cast<std::int32_t>(padding_[0] * kOnes)));
    for (std::int64_t stack = 0; stack < stacks_; ++stack) {
      const std::uint8_t* from[Dot::kTerms];
      std::int64_t steps[Dot::kTerms];
      LINNET_UNROLL for (int i = 0; i < Dot::kTerms; ++i) {
        const std::int64_t tap = stack * Dot::kTerms + i;
        const std::int64_t down = y_.position(line, tap);
        const bool inside = tap < y_.taps && down >= 0 && down < y_.input && begin < end;
        const std::int64_t pixel = (down - band.input_line) * x_.input + left + begin;
        from[i] =
            inside ? reinterpret_cast<const std::uint8_t*>(band.input) + pixel * channels_ + channel
                   : padding_.data();
        steps[i] = inside ? channels_ : 0;
      }
      std::int32_t* to = cells + stack * line_cells_ * kBlockBytes;
      std::int64_t phase = 0;
      const auto advance = [&] {
        to += phase_step;
        if (++phase < stride) return;
        phase = 0;
        to += kBlockBytes - stride * phase_step;
      };
      const auto pad = [&](std::int64_t count) HWY_ATTR {
        for (; count > 0; --count, advance()) {
          LINNET_UNROLL for (int i = 0; i < 4; ++i) store(outside, to + i * kVector);
        }
      };
      pad(begin);
      for (std::int64_t column = begin; column < end; ++column, advance()) {
        interleave_blocks<Dot>(from, to);
        LINNET_UNROLL for (int i = 0; i < Dot::kTerms; ++i) from[i] += steps[i];
      }
      pad(width - end);
    }
  }

  /// Writes `count` outputs to `bytes` if the stage allows it, and otherwise their sums to `sums`.
  template <typename Dot>
  HWY_INLINE void apply_taps(const std::int32_t* cells, std::int64_t count, std::int64_t channel,
                             std::uint8_t* bytes, std::int32_t* sums) const {
    constexpr int kCount = kOutputs<Dot>;
    const std::int64_t channels = channels_;
    const std::int32_t* const weights = weights_at(channel);
    const std::int32_t* const bias = stage_.bias() + channel;
    const Requantization finish = stage_.requantization().from(channel);
    const std::int64_t* const taps = taps_.data();
    const std::int64_t tap_count = std::ssize(taps_);
    for (std::int64_t column = 0; column < count; column += kCount) {
      Int32s block[kCount][4];
      LINNET_UNROLL for (int i = 0; i < 4 * kCount; ++i) block[i / 4][i % 4] =
          load(bias + i % 4 * kVector);
      std::int64_t tap = 0;
      do {
        const std::int32_t* const first = cells + column * kBlockBytes + taps[tap];
        LINNET_UNROLL for (int j = 0; j < 4; ++j) {
          const Int32s weight = load(weights + tap * kBlockBytes + j * kVector);
          LINNET_UNROLL for (int i = 0; i < kCount; ++i) {
            block[i][j] =
                Dot::add(load(first + i * kBlockBytes + j * kVector), weight, block[i][j]);
          }
        }
      } while (++tap < tap_count);
      settle(block);
      if (finish.scales != nullptr) {
        std::uint8_t* to[kCount];
        LINNET_UNROLL for (int i = 0; i < kCount; ++i) {
          // Outputs past the last go to the scratch.
          to[i] = column + i < count ? bytes + (column + i) * channels
                                     : reinterpret_cast<std::uint8_t*>(sums);
        }
        store_requantized(block, finish, channels - channel, to);
        continue;
      }
      LINNET_UNROLL for (int i = 0; i < 4 * kCount; ++i) {
        store(block[i / 4][i % 4], sums + column * kBlockBytes + i * kVector);
      }
    }
  }

  void (ByteDepthwise::*run_tile_)(const Band&, Range, Range, std::int64_t) const;
  std::vector<std::uint8_t> padding_;  // One block.
  std::int64_t value_bytes_;           // The size of one output value.
  ChannelStage<std::int32_t> stage_;
  WindowAxis y_;
  WindowAxis x_;
  std::int64_t channels_;
  std::int64_t blocks_;
  std::int64_t stacks_;  // The lines of cells that cover the window's height.
  Size2d tile_;          // In outputs.
  std::int64_t phase_cells_;
  std::int64_t line_cells_;
  std::vector<std::int64_t> taps_;  // From an output's first cell to each that it multiplies.
  Scratch<std::int32_t> weight_;    // [block][tap][channel]
};

}  // namespace

BandKernel plan_byte_depthwise(const Layer& layer) {
  const std::vector<float> weight = layer.weight_values();
  return band_kernel_of(with_dot_instruction(
      [&]<typename Dot>() { return std::make_shared<const ByteDepthwise>(layer, weight, Dot()); },
      [](const auto& make) {
#if LINNET_HAS_AVX2_ALONE
        return make.template operator()<SpacedDot>();
#else
        return make.template operator()<WideningDot>();
#endif
      }));
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

BandKernel byte_depthwise_kernel(const Layer& layer) {
  return LINNET_DISPATCH_FOR(isa_for_bytes(), plan_byte_depthwise)(layer);
}

}  // namespace linnet::kernels
#endif
