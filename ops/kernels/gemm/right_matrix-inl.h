// The right operand of a product, copied into the panels that `gemm` reads.
#if defined(LINNET_RIGHT_MATRIX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_RIGHT_MATRIX_INL_H
#undef LINNET_RIGHT_MATRIX_INL_H
#else
#define LINNET_RIGHT_MATRIX_INL_H
#endif

#include <algorithm>

#include "core/internal/pool.h"
#include "core/internal/transpose.h"
#include "ops/kernels/gemm/rounded-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename T>
class PackedPanels {
 public:
  PackedPanels(std::int64_t depth, std::int64_t columns, std::int64_t width)
      : depth_(depth),
        columns_(columns),
        width_(width),
        values_(depth * round_up(columns, width)) {}

  PanelledMatrices<T> matrix() const { return {values_.data(), 1, 0, depth_, columns_, width_}; }

  void pack(Strided<T> from) const {
    T* to = values_.data();
    for (std::int64_t first = 0; first < columns_; first += width_, to += depth_ * width_) {
      const std::int64_t count = std::min(width_, columns_ - first);
      if (count < width_) std::fill_n(to, depth_ * width_, T{0});
      pack_panel({from.data + first * from.column_step, from.row_step, from.column_step}, count,
                 to);
    }
  }

 private:
  void pack_panel(Strided<T> from, std::int64_t count, T* to) const {
    std::int64_t k = 0;
    if constexpr (std::is_same_v<T, float>) {
      for (; from.row_step == 1 && count % 4 == 0 && k + 4 <= depth_; k += 4) {
        for (std::int64_t i = 0; i < count; i += 4) {
          transpose_square(from.data + k + i * from.column_step, from.column_step,
                           to + k * width_ + i, width_);
        }
      }
    }
    for (; k < depth_; ++k) {
      const T* const row = from.data + k * from.row_step;
      if (from.column_step == 1) {
        for (std::int64_t i = 0; i < count; i += kLanes<T>) {
          store(FirstLanes<T>(count - i).load(row + i), to + k * width_ + i);
        }
      } else {
        for (std::int64_t i = 0; i < count; ++i) to[k * width_ + i] = row[i * from.column_step];
      }
    }
  }

  std::int64_t depth_;
  std::int64_t columns_;
  std::int64_t width_;
  Scratch<T> values_;
};

template <typename T>
class RightMatrix {
 public:
  /// It will be multiplied by at most `most_rows` rows at a time.
  RightMatrix(std::int64_t depth, std::int64_t columns, std::int64_t /*most_rows*/)
      : panels_(depth, columns, panel_width<T>(columns)) {}

  void pack(Strided<T> from) const { panels_.pack(from); }

  /// output [rows, columns] = left [rows, depth] * this
  void multiply(std::int64_t rows, Strided<T> left, SumOf<T>* output, std::int64_t pitch) const {
    const PanelledMatrices<T> right = panels_.matrix();
    Prefetcher idle;
    gemm<T>({rows, right.columns, right.depth}, left,
            {right.data, right.width, right.depth * right.width}, {output, pitch, right.width},
            false, idle);
  }

 private:
  PackedPanels<T> panels_;
};

/// Takes floats, and rounds both operands. One of the left operand's steps has to be 1.
template <>
class RightMatrix<Int16Pair> {
 public:
  RightMatrix(std::int64_t depth, std::int64_t columns, std::int64_t most_rows)
      : panels_(depth, columns, panel_width<Int16Pair>(columns)),
        rounded_(panels_.matrix()),
        left_rows_(most_rows, depth),
        left_columns_(depth, most_rows) {}

  void pack(Strided<float> from) const {
    panels_.pack(from);
    rounded_.round();
  }

  void multiply(std::int64_t rows, Strided<float> left, float* output, std::int64_t pitch) const {
    const PanelledMatrices<float> right = panels_.matrix();
    const float* const balance = rounded_.balance(0);
    Prefetcher idle;
    gemm<Int16Pair>({rows, right.columns, ceil_div(right.depth, 2)},
                    left.column_step == 1 ? left_rows_.of({left.data, left.row_step}, rows, balance)
                                          : left_columns_.left({left.data, left.column_step},
                                                               right.depth, rows, balance),
                    rounded_.panels(0, 0), {output, pitch, right.width}, false, idle);
  }

 private:
  PackedPanels<float> panels_;
  RoundedPanels rounded_;
  RoundedRows left_rows_;
  RoundedColumns left_columns_;
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
