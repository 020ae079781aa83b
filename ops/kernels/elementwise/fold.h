#pragma once

#include <cstdint>

namespace linnet::kernels {

/// How a reduction joins its terms. NaN wins in all of them.
enum class Fold { Sum, SumOfProducts, Max, Min };

/// Values [depth, rows, columns]. Each row, of the values or their totals, is `stride` long.
struct FoldBlock {
  std::int64_t depth = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t stride = 1;
};

/// Writes totals [depth, columns]. Only `SumOfProducts` reads `factors`, which is laid out like
/// `values`. T is float or double.
template <typename T>
using FoldKernel = void(const FoldBlock& block, const T* values, const T* factors, double* totals);

template <typename T>
FoldKernel<T>* fold_kernel(Fold fold);

}  // namespace linnet::kernels
