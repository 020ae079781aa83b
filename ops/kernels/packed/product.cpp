// Pointwise, dense, grouped and transposed convolutions, and linear layers, as matrix products.
#include <cstring>
#include <memory>

#include "core/internal/machine.h"
#include "core/internal/pool.h"
#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/packed/product.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/packed/stage-inl.h"
#include "ops/kernels/vector/bfloat16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// It multiplies lanes of T: float, ByteQuad, or BFloat16Pair, to which it rounds tiles of floats.
template <typename T>
class Product {
 public:
  Product(const Layer& layer, const std::vector<float>& weight)
      : zero_(static_cast<Value>(layer.input_grid.value_or(QuantParams()).zero_point)),
        value_bytes_(layer.stage.value_bytes()),
        stage_(layer, weight),
        finish_(kRounds && can_use_amx() ? BiasClamp() : stage_.as_clamp()),
        window_(layer.window),
        spread_(layer.spread),
        groups_(layer.groups),
        sources_(layer.in_channels / groups_),
        targets_(layer.out_channels / groups_),
        terms_(window_.y.taps * window_.x.taps * sources_),
        depth_(ceil_div(terms_, kPerLane)),
        rounded_pitch_(kRounds ? round_up(depth_, kLanes<T>) : 0),
        width_(panel_width<T>(targets_)),
        panels_(ceil_div(targets_, width_)),
        tile_rows_(depth_ * targets_ > 8192 ? 96 : 48),
        weight_(groups_ * panels_ * depth_ * width_) {
    std::fill_n(weight_.data(), groups_ * panels_ * depth_ * width_, T{0});
    for (std::int64_t o = 0; o < layer.out_channels; ++o) {
      T* const column = panel(o / targets_, o % targets_ / width_) + o % targets_ % width_;
      for (std::int64_t k = 0; k < terms_; ++k) {
        place_weight(column[k / kPerLane * width_], k % kPerLane, weight[o * terms_ + k]);
      }
    }
  }

  /// Whether the input's rows are the matrix as they lie.
  bool is_pointwise() const {
    const auto plain = [](const WindowAxis& axis) {
      return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.output == axis.input;
    };
    return plain(window_.y) && plain(window_.x) && spread_ == 1 && sources_ % kPerLane == 0;
  }

  std::int64_t scratch_bytes() const {
    return tile_rows_ * ((width_ + rounded_pitch_) * sizeof(T) +
                         (is_pointwise() ? 0 : depth_ * kPerLane * sizeof(Value)));
  }

  void run(const Band& band) const {
    const std::int64_t count = band.lines.size() * window_.x.output;
    // Keeping to its rows keeps a thread's values in its own cache, but few do not repay the
    // weight.
    const bool by_panels = count < 32 * band.parts && panels_ >= 2 * band.parts;
    const Range panels = by_panels ? share(panels_, band.part, band.parts) : Range{0, panels_};
    const Range rows = by_panels ? Range{0, count} : share(count, band.part, band.parts);
    const std::int64_t first = band.lines.begin * window_.x.output;
    const std::int64_t end = first + rows.end;
    for (std::int64_t row = first + rows.begin; row < end; row += tile_rows_) {
      for (std::int64_t group = 0; group < groups_; ++group) {
        run_tile(band, {row, std::min(row + tile_rows_, end)}, group, panels);
      }
    }
  }

 private:
  using Sum = SumOf<T>;
  using Value = Stored<Sum>;
  static constexpr bool kRounds = std::is_same_v<T, BFloat16Pair>;
  static constexpr std::int64_t kTermBytes = kRounds ? sizeof(BFloat16) : sizeof(Value);
  static constexpr std::int64_t kPerLane = sizeof(T) / kTermBytes;

  T* panel(std::int64_t group, std::int64_t index) const {
    return weight_.data() + (group * panels_ + index) * depth_ * width_;
  }

  /// The windows of these rows, as the left operand.
  Strided<T> lower(const Band& band, Range rows, std::int64_t group, T* scratch) const {
    const Value* windows = reinterpret_cast<const Value*>(band.input) + group * sources_;
    const std::int64_t pitch = (is_pointwise() ? groups_ : 1) * depth_ * kPerLane;
    if (is_pointwise()) {
      windows += (rows.begin - band.input_line * window_.x.input) * pitch;
    } else {
      auto* const patches = reinterpret_cast<Value*>(scratch + tile_rows_ * rounded_pitch_);
      copy_patches(windows, band.input_line, rows, patches);
      windows = patches;
    }
    if constexpr (kRounds) {
      const StoredLanes<float, BFloat16> all(kLanes<float>);
      const std::int64_t last = (terms_ - 1) / kLanes<float> * kLanes<float>;
      const FirstLanes<float> rest(terms_ - last);
      for (std::int64_t row = 0; row < rows.size(); ++row, windows += pitch) {
        auto* const to = reinterpret_cast<BFloat16*>(scratch + row * rounded_pitch_);
        for (std::int64_t k = 0; k < last; k += kLanes<float>) all.store(load(windows + k), to + k);
        all.store(rest.load(windows + last), to + last);
      }
      return {scratch, rounded_pitch_, 1};
    }
    return {reinterpret_cast<const T*>(windows), pitch / kPerLane, 1};
  }

  void run_tile(const Band& band, Range rows, std::int64_t group, Range panels) const {
    Sum* const sums = reinterpret_cast<Sum*>(band.scratch);
    const Strided<T> left =
        lower(band, rows, group, reinterpret_cast<T*>(sums + tile_rows_ * width_));
    const std::int64_t channels = groups_ * targets_;
    std::byte* const output =
        band.output + (rows.begin - band.output_line * window_.x.output) * channels * value_bytes_;
    // While a large weight streams by, its next panel is fetched; otherwise, the output.
    const bool streams = depth_ > rows.size();
    const bool is_direct = finish_.bias != nullptr;
    Prefetcher prefetcher;
    if (!streams) {
      prefetcher.add(output, rows.size() * channels * value_bytes_);
      prefetcher.spread_over(rows.size() * depth_ * targets_ / kLanes<T> / 2);
    }
    for (std::int64_t index = panels.begin; index < panels.end; ++index) {
      const std::int64_t columns = std::min(width_, targets_ - index * width_);
      if (streams) {
        prefetcher.clear();
        if (index + 1 < panels.end)
          prefetcher.add(panel(group, index + 1), depth_ * width_ * sizeof(T));
        prefetcher.spread_over(rows.size() * depth_ * width_ / kLanes<T>);
      }
      const std::int64_t first = group * targets_ + index * width_;
      gemm<T>({rows.size(), columns, depth_}, left, {panel(group, index), width_, 0},
              is_direct ? Panels<Sum>{reinterpret_cast<Sum*>(output) + first, channels, 0}
                        : Panels<Sum>{sums, width_, 0},
              false, prefetcher, finish_.from(first));
      for (std::int64_t column = 0; !is_direct && column < columns; column += kLanes<T>) {
        const std::int64_t channel = first + column;
        stage_.store(channel, {sums + column, width_, output + channel * value_bytes_, channels,
                               rows.size(), columns - column});
      }
    }
    if (!is_direct) return;
    const std::int64_t origin = group * targets_;
    stage_.activate(
        output, rows.size(),
        {origin + panels.begin * width_, origin + std::min(panels.end * width_, targets_)},
        channels);
  }

  /// Copies in blocks of a fixed size, and so may spill into the slack or the next patch.
  static HWY_INLINE void copy_over(const Value* from, std::int64_t count, Value* to) {
    constexpr std::int64_t kBlock = 32 / sizeof(Value);
    for (std::int64_t i = 0; i < count; i += kBlock) std::memcpy(to + i, from + i, 32);
  }

  /// The input's index for a position along a spread axis; negative between or beyond its pixels.
  static HWY_INLINE std::int64_t pixel_at(std::int64_t position, std::int64_t spread,
                                          std::int64_t size) {
    if (spread > 1) position = position % spread == 0 ? position / spread : -1;
    return position < size ? position : -1;
  }

  /// For a window that reaches into the padding, or whose taps are apart.
  void copy_padded_patch(const Value* input, std::int64_t top, std::int64_t line,
                         std::int64_t column, Value* to) const {
    const auto& [y, x] = window_;
    for (std::int64_t tap_y = 0; tap_y < y.taps; ++tap_y) {
      const std::int64_t down = pixel_at(y.position(line, tap_y), spread_.height, y.input);
      for (std::int64_t tap_x = 0; tap_x < x.taps; ++tap_x, to += sources_) {
        const std::int64_t across = pixel_at(x.position(column, tap_x), spread_.width, x.input);
        if (down < 0 || across < 0) {
          std::fill_n(to, sources_, zero_);
        } else {
          copy_over(input + ((top + down) * x.input + across) * groups_ * sources_, sources_, to);
        }
      }
    }
  }

  void copy_patches(const Value* input, std::int64_t input_line, Range rows, Value* patches) const {
    const WindowAxis y = window_.y;
    const WindowAxis x = window_.x;
    const Size2d spread = spread_;
    const std::int64_t sources = sources_;
    const std::int64_t channels = groups_ * sources;
    const std::int64_t pitch = depth_ * kPerLane;
    const std::int64_t inside_end = x.outputs_inside(x.taps - 1).end;
    const bool joins = groups_ == 1 && x.dilation == 1 && spread.width == 1;
    std::int64_t column = rows.begin % x.output;
    std::int64_t line = rows.begin / x.output % y.output;
    std::int64_t top = rows.begin / x.output / y.output * y.input - input_line;  // Of the image.

    for (std::int64_t row = 0; row < rows.size();) {
      const std::int64_t first = x.position(column, 0);
      const bool inside = joins && first >= 0 && first + x.taps <= x.input;
      const std::int64_t upper = y.position(line, 0);
      std::int64_t count = 1;
      if (inside && spread.height == 1 && upper >= 0 && upper + y.span() <= y.input) {
        count = std::min(rows.size() - row, inside_end - column);
        const Value* from = input + ((top + upper) * x.input + first) * channels;
        for (std::int64_t i = row; i < row + count; ++i, from += x.stride * channels) {
          for (std::int64_t tap_y = 0; tap_y < y.taps; ++tap_y) {
            copy_over(from + tap_y * y.dilation * x.input * channels, x.taps * sources,
                      patches + i * pitch + tap_y * x.taps * sources);
          }
        }
      } else {
        copy_padded_patch(input, top, line, column, patches + row * pitch);
      }
      row += count;
      if ((column += count) < x.output) continue;
      column = 0;
      if (++line < y.output) continue;
      line = 0;
      top += y.input;
    }
  }

  Value zero_;
  std::int64_t value_bytes_;  // Of the output.
  ChannelStage<Sum> stage_;
  BiasClamp finish_;  // If it has a bias, the product writes the output itself.
  Window window_;
  Size2d spread_;
  std::int64_t groups_;
  std::int64_t sources_;  // Channels in each group.
  std::int64_t targets_;
  std::int64_t terms_;
  std::int64_t depth_;  // In lanes.
  std::int64_t rounded_pitch_;
  std::int64_t width_;
  std::int64_t panels_;
  std::int64_t tile_rows_;
  Scratch<T> weight_;  // [group][panel][depth][width]
};

template <typename T>
BandKernel plan_product(const Layer& layer) {
  const auto product = std::make_shared<const Product<T>>(layer, layer.weight_values());
  return {.run = [product](const Band& band) { product->run(band); },
          .scratch_bytes = product->scratch_bytes(),
          .algorithm = product->is_pointwise() ? "pointwise" : "im2col"};
}

BandKernel plan_float_product(const Layer& layer) {
#if LINNET_HAS_AVX512
  // As in training, a layer of one pixel is a small product on the way to a gate or the logits.
  if (layer.mixed_precision && layer.images * layer.window.y.input * layer.window.x.input > 1)
    return plan_product<BFloat16Pair>(layer);
#endif
  return plan_product<float>(layer);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

BandKernel product_kernel(const Layer& layer) {
  if (!layer.input_grid) return LINNET_DISPATCH(plan_float_product)(layer);
  return LINNET_DISPATCH_FOR(isa_for_bytes(), plan_product<std::int32_t>)(layer);
}

}  // namespace linnet::kernels
#endif
