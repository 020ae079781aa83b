// Depthwise convolution of bytes, one vector of channels and one small tile of the image at a time.
#include <memory>

#include "core/internal/pool.h"
#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/prefetcher.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/packed/byte_depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/packed/stage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// A tile's inputs are copied, amid their padding, to a grid of cells that are each one vector. A
/// cell also holds the three pixels to its left, so one `dot` covers up to four taps.
class ByteDepthwise {
  using T = ByteQuad;

 public:
  ByteDepthwise(const Layer& layer, const std::vector<float>& weight)
      : zero_(layer.input_grid.value().zero_point),
        value_bytes_(layer.stage.value_bytes()),
        stage_(layer, weight),
        y_(layer.window.y),
        x_(layer.window.x),
        channels_(layer.out_channels),
        strips_(ceil_div(channels_, kLanes<T>)),
        tile_(std::min(y_.output, y_.stride == 1 && y_.output > 2 * kBlock ? 2 * kBlock : kBlock),
              x_.stride == 1 && x_.output > kBlock ? 2 * kBlock : kBlock),
        cells_((tile_.height - 1) * y_.stride + y_.span(),
               (tile_.width - 1) * x_.stride + x_.span()),
        weight_(strips_ * y_.taps * x_.taps * kLanes<T>) {
    const std::int64_t per_cell = x_.dilation == 1 ? 4 : 1;
    const std::int64_t line_cells = ceil_div(x_.taps, per_cell);
    for (std::int64_t tap_y = 0; tap_y < y_.taps; ++tap_y) {
      for (std::int64_t last = x_.taps - 1; last >= 0; last -= per_cell) {
        taps_.push_back((tap_y * y_.dilation * cells_.width + last * x_.dilation) * kLanes<T>);
      }
    }
    std::fill_n(weight_.data(), strips_ * std::ssize(taps_) * kLanes<T>, T{0});
    for (std::int64_t i = 0; i < std::ssize(weight); ++i) {
      const std::int64_t channel = i / (y_.taps * x_.taps);
      const std::int64_t from_right = x_.taps - 1 - i % x_.taps;
      const std::int64_t tap = i / x_.taps % y_.taps * line_cells + from_right / per_cell;
      place_weight(weights_of(channel / kLanes<T>)[tap * kLanes<T> + channel % kLanes<T>],
                   3 - from_right % per_cell, weight[i]);
    }
  }

  std::int64_t scratch_bytes() const {
    return (cells_.height * cells_.width + tile_.height * tile_.width) * kLanes<T> *
           std::int64_t{sizeof(T)};
  }

  void run(const Band& band) const {
    T* const sums = reinterpret_cast<T*>(band.scratch);
    T* const cells = sums + tile_.height * tile_.width * kLanes<T>;
    const std::int64_t across = ceil_div(x_.output, tile_.width);
    const std::int64_t tiles = ceil_div(band.lines.size(), tile_.height) * across;
    const Range units = share(tiles * strips_, band.part, band.parts);
    for (std::int64_t unit = units.begin; unit < units.end; ++unit) {
      const std::int64_t tile = unit / strips_;
      const std::int64_t channel = unit % strips_ * kLanes<T>;
      const std::int64_t top = band.lines.begin + tile / across * tile_.height;
      const std::int64_t left = tile % across * tile_.width;
      const std::int64_t lines = std::min(tile_.height, band.lines.end - top);
      const std::int64_t columns = std::min(tile_.width, x_.output - left);
      load_cells(band, channel,
                 {y_.position(top, 0), y_.position(top + lines - 1, y_.taps - 1) + 1},
                 x_.position(left, 0), cells);
      apply_taps(cells, weights_of(unit % strips_), lines, columns, sums);
      const std::int64_t first =
          ((top - band.output_line) * x_.output + left) * channels_ + channel;
      stage_.store(channel,
                   {sums, kLanes<T>, band.output + first * value_bytes_, channels_, columns,
                    channels_ - channel, lines, tile_.width * kLanes<T>, x_.output * channels_});
    }
  }

 private:
  static constexpr std::int64_t kBlock = 7;  // Outputs at once. It divides the usual widths.

  T* weights_of(std::int64_t strip) const {
    return weight_.data() + strip * std::ssize(taps_) * kLanes<T>;
  }

  void load_cells(const Band& band, std::int64_t channel, Range lines, std::int64_t left,
                  T* cells) const {
    const auto* const input = reinterpret_cast<const std::uint8_t*>(band.input) + channel;
    const Vec<T> padding = splat<T>(zero_);
    const std::int64_t width = cells_.width;
    const std::int64_t channels = channels_;
    const std::int64_t begin = std::clamp<std::int64_t>(-left, 0, width);
    const std::int64_t end = std::clamp<std::int64_t>(x_.input - left, begin, width);
    for (std::int64_t line = lines.begin; line < lines.end; ++line) {
      Vec<T> cell = padding;
      const auto put = [&](Vec<T> value) HWY_ATTR {
        const auto older = hn::ShiftRight<8>(hn::BitCast(Tag<std::uint32_t>(), cell));
        cell = hn::Or(hn::BitCast(Tag<T>(), older), hn::ShiftLeft<24>(value));
        store(cell, cells);
        cells += kLanes<T>;
      };
      std::int64_t column = 0;
      if (line >= 0 && line < y_.input && begin < end) {
        for (; column < begin; ++column) put(padding);
        const std::uint8_t* from =
            input + ((line - band.input_line) * x_.input + left + begin) * channels;
        for (; column < end; ++column, from += channels) put(widen(from));
      }
      for (; column < width; ++column) put(padding);
    }
  }

  void apply_taps(const T* cells, const T* weights, std::int64_t lines, std::int64_t columns,
                  T* sums) const {
    const std::int64_t step = x_.stride * kLanes<T>;
    const std::int64_t line_step = y_.stride * cells_.width * kLanes<T>;
    const std::int64_t tile_width = tile_.width;
    const std::int64_t* const taps = taps_.data();
    const std::int64_t tap_count = std::ssize(taps_);
    for (std::int64_t line = 0; line < lines; ++line) {
      for (std::int64_t column = 0; column < columns; column += kBlock) {
        Vec<T> block[kBlock];
        LINNET_UNROLL for (Vec<T>& sum : block) sum = splat<T>(0);
        const T* const origin = cells + line * line_step + column * step;
        for (std::int64_t tap = 0; tap < tap_count; ++tap) {
          const Vec<T> weight = load(weights + tap * kLanes<T>);
          const T* const first = origin + taps[tap];
          LINNET_UNROLL for (int i = 0; i < kBlock; ++i) {
            block[i] = dot(load(first + i * step), weight, block[i]);
          }
        }
        T* const to = sums + (line * tile_width + column) * kLanes<T>;
        LINNET_UNROLL for (int i = 0; i < kBlock; ++i) store(block[i], to + i * kLanes<T>);
      }
    }
  }

  T zero_;
  std::int64_t value_bytes_;  // Of the output.
  ChannelStage<T> stage_;
  WindowAxis y_;
  WindowAxis x_;
  std::int64_t channels_;
  std::int64_t strips_;
  Size2d tile_;  // In outputs.
  Size2d cells_;
  std::vector<std::int64_t> taps_;  // From an output's first cell to each that it multiplies.
  Scratch<T> weight_;               // [strip][tap][lane]
};

BandKernel plan_byte_depthwise(const Layer& layer) {
  const auto depthwise = std::make_shared<const ByteDepthwise>(layer, layer.weight_values());
  return {.run = [depthwise](const Band& band) { depthwise->run(band); },
          .scratch_bytes = depthwise->scratch_bytes(),
          .algorithm = "depthwise"};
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
