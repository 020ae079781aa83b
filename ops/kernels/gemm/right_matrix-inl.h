// The right operand of a product, copied into the panels that `gemm` reads.
#if defined(LINNET_RIGHT_MATRIX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_RIGHT_MATRIX_INL_H
#undef LINNET_RIGHT_MATRIX_INL_H
#else
#define LINNET_RIGHT_MATRIX_INL_H
#endif

#include <algorithm>

#include "core/internal/pool.h"
#include "ops/kernels/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename T>
class RightMatrix {
 public:
  RightMatrix(std::int64_t depth, std::int64_t columns)
      : depth_(depth),
        columns_(columns),
        width_(panel_width<T>(columns)),
        panels_(depth * round_up(columns, width_)) {
    std::fill_n(panels_.data(), depth * round_up(columns, width_), T{0});
  }

  void pack(Strided<T> from) const {
    T* to = panels_.data();
    for (std::int64_t first = 0; first < columns_; first += width_) {
      const std::int64_t count = std::min(width_, columns_ - first);
      for (std::int64_t k = 0; k < depth_; ++k, to += width_) {
        const T* const row = from.data + k * from.row_step + first * from.column_step;
        if (from.column_step == 1) {
          for (std::int64_t i = 0; i < count; i += kLanes<T>) {
            store(FirstLanes<T>(count - i).load(row + i), to + i);
          }
        } else {
          for (std::int64_t i = 0; i < count; ++i) to[i] = row[i * from.column_step];
        }
      }
    }
  }

  /// output [rows, columns] = left [rows, depth] * this
  void multiply(std::int64_t rows, Strided<T> left, SumOf<T>* output, std::int64_t pitch) const {
    Prefetcher idle;
    gemm<T>({rows, columns_, depth_}, left, {panels_.data(), width_, depth_ * width_},
            {output, pitch, width_}, false, idle);
  }

 private:
  std::int64_t depth_;
  std::int64_t columns_;
  std::int64_t width_;
  Scratch<T> panels_;
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
