#pragma once

#include <linnet/tensor.h>

// Picking entries of one axis. Both functions run inside an Op, on indices that are in range.
namespace linnet {

/// output[..., k, ...] = input[..., indices[k], ...]
Tensor gather_entries(const Tensor& input, int axis, const Shape& indices);

/// The adjoint: adds each entry, in order, to its place along an axis of `size`.
Tensor scatter_entries(const Tensor& entries, int axis, const Shape& indices, std::int64_t size);

}  // namespace linnet
