#pragma once

#include <linnet/tensor.h>

// The reverse of broadcasting. These functions run inside an Op, on float32, float64 or int64.
namespace linnet {

/// Sums `values` over the axes along which `shape` broadcasts to theirs, keeping the memory order
/// of the others. Returns `values` itself if there are none. The thread count changes no bit.
Tensor sum_to(const Shape& shape, const Tensor& values);

/// `sum_to(shape, values * factors)`, without storing the product when both are laid out alike.
Tensor sum_product_to(const Shape& shape, const Tensor& values, const Tensor& factors);

// As `sum_to`, for the largest and the smallest value. NaN wins, and no values give 0.
Tensor max_to(const Shape& shape, const Tensor& values);
Tensor min_to(const Shape& shape, const Tensor& values);

}  // namespace linnet
