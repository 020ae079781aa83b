// A layer as a matrix product: its left operand, and each thread's share of the result.
#if defined(LINNET_PACKED_LOWERING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_PACKED_LOWERING_INL_H
#undef LINNET_PACKED_LOWERING_INL_H
#else
#define LINNET_PACKED_LOWERING_INL_H
#endif

#include <cstring>
#include <memory>

#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Gives a layer's windows as the rows of a matrix of floats or bytes, one for each output pixel.
template <typename Value>
class Windows {
 public:
  /// The product reads `per_lane` values at a time.
  Windows(const Layer& layer, std::int64_t per_lane)
      : zero_(static_cast<Value>(layer.input_quant.value_or(QuantParams()).zero_point)),
        window_(layer.window),
        spread_(layer.spread),
        groups_(layer.groups),
        sources_(layer.in_channels / groups_),
        is_pointwise_(is_plain(window_.y) && is_plain(window_.x) && spread_ == 1 &&
                      sources_ % per_lane == 0),
        pitch_(is_pointwise_ ? layer.in_channels : round_up(terms(), per_lane)) {}

  /// Whether the input's rows are the matrix as they lie.
  bool is_pointwise() const { return is_pointwise_; }
  std::string_view algorithm() const { return is_pointwise_ ? "pointwise" : "im2col"; }
  std::int64_t terms() const { return window_.y.taps * window_.x.taps * sources_; }
  std::int64_t pitch() const { return pitch_; }
  std::int64_t scratch_bytes(std::int64_t rows) const {
    return is_pointwise_ ? 0 : rows * pitch_ * std::int64_t{sizeof(Value)};
  }

  /// Returns the first of these rows. It may write into the slack after `scratch_bytes`.
  const Value* lower(const Band& band, Range rows, std::int64_t group, void* scratch) const {
    const Value* const input = reinterpret_cast<const Value*>(band.input) + group * sources_;
    if (is_pointwise_) return input + (rows.begin - band.input_line * window_.x.input) * pitch_;
    copy_patches(input, band.input_line, rows, static_cast<Value*>(scratch));
    return static_cast<Value*>(scratch);
  }

  /// What one thread computes of a band.
  struct Share {
    Range rows;
    Range panels;
    std::int64_t origin;  // The row that the band's output starts with.
  };

  Share share_of(const Band& band, std::int64_t panels) const {
    const std::int64_t count = band.lines.size() * window_.x.output;
    // Keeping to its rows keeps a thread's values in its own cache, but few do not repay the
    // weight.
    const bool by_panels = count < 32 * band.parts && panels >= 2 * band.parts;
    const Range rows = by_panels ? Range{0, count} : share(count, band.part, band.parts);
    const std::int64_t first = band.lines.begin * window_.x.output;
    return {{first + rows.begin, first + rows.end},
            by_panels ? share(panels, band.part, band.parts) : Range{0, panels},
            band.output_line * window_.x.output};
  }

 private:
  static bool is_plain(const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.output == axis.input;
  }

  /// Copies in blocks of a fixed size, and so may spill into the slack or the next patch.
  static HWY_INLINE void copy_over(const Value* from, std::int64_t count, Value* to) {
    constexpr std::int64_t kBlock =
        sizeof(Value) == 1 ? 32 : std::max<std::int64_t>(kLanes<Value>, 8);
    std::int64_t i = 0;
    do {
      std::memcpy(to + i, from + i, kBlock * sizeof(Value));
    } while ((i += kBlock) < count);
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
    const std::int64_t pitch = pitch_;
    const std::int64_t inside_end = x.outputs_inside(x.taps - 1).end;
    const bool joins = groups_ == 1 && x.dilation == 1 && spread.width == 1;
    std::int64_t column = rows.begin % x.output;
    std::int64_t line = rows.begin / x.output % y.output;
    std::int64_t top = rows.begin / x.output / y.output * y.input - input_line;  // The image's top.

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
  Window window_;
  Size2d spread_;
  std::int64_t groups_;
  std::int64_t sources_;  // Channels in each group.
  bool is_pointwise_;
  std::int64_t pitch_;
};

/// Wraps a product that has `run`, `scratch_bytes` and `algorithm`.
template <typename Product>
BandKernel band_kernel_of(const std::shared_ptr<const Product>& product) {
  return {[product](const Band& band) { product->run(band); }, product->scratch_bytes(),
          product->algorithm()};
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
