// The matrix product of one tile, on one thread.
#if defined(LINNET_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_GEMM_INL_H
#undef LINNET_GEMM_INL_H
#else
#define LINNET_GEMM_INL_H
#endif

#include "core/internal/parallel.h"
#include "ops/kernels/vector/dot-inl.h"
#include "ops/kernels/vector/int16-inl.h"
#include "ops/kernels/vector/math-inl.h"
#include "ops/kernels/vector/prefetcher.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

inline constexpr bool kHas32Registers = HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET < HWY_AVX2);
template <typename T>
inline constexpr int kMaxPanelVectors = kHas32Registers ? 4 : 3;

/// Without VNNI, a product of int16 passes through a register on its way to the sum.
template <>
inline constexpr int kMaxPanelVectors<Int16Pair> = kHas32Registers ? 4 : 2;

/// What a product of T writes. Sums of int16 are scaled back to floats.
template <typename T>
using ResultOf = std::conditional_t<std::is_same_v<T, Int16Pair>, float, SumOf<T>>;

/// The product works on panels of columns: as few as the registers allow, evenly wide.
template <typename T>
std::int64_t panel_width(std::int64_t columns) {
  const std::int64_t vectors = ceil_div(columns, kLanes<T>);
  return ceil_div(vectors, ceil_div(vectors, kMaxPanelVectors<T>)) * kLanes<T>;
}

/// A matrix that is read one value at a time, so any steps will do.
template <typename T>
struct Strided {
  const T* data;
  std::int64_t row_step;
  std::int64_t column_step;
  const float* scales = nullptr;  // For Int16Pair, a factor for each row.
};

/// A matrix whose rows are contiguous within each panel.
template <typename T>
struct Panels {
  T* data;
  std::int64_t row_step;
  std::int64_t panel_step;
  const float* scales = nullptr;  // For Int16Pair, a factor for each column, in whole vectors.
};

struct GemmSize {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

/// Turns a sum of floats into clamp(sum + bias), while it is still in a register.
struct BiasClamp {
  const float* bias = nullptr;  // For each column, and read in whole vectors. Null for no change.
  float low = 0;
  float high = 0;

  HWY_INLINE Vec<float> operator()(Vec<float> sum, std::int64_t column) const {
    return clamp(hn::Add(sum, load(bias + column)), splat(low), splat(high));
  }
  BiasClamp from(std::int64_t column) const {
    return {bias != nullptr ? bias + column : nullptr, low, high};
  }
};

/// c = a * b, or c += a * b. The rows of `b` are read in whole vectors, past their last column.
/// T is a type that `dot` takes, and the depth counts values of T. AMX takes no `finish`.
template <typename T>
void gemm(const GemmSize& size, const Strided<T>& a, const Panels<const T>& b,
          const Panels<ResultOf<T>>& c, bool accumulate, Prefetcher& prefetcher,
          const BiasClamp& finish = {});

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
