#pragma once

#include <linnet/tensor.h>

// Picking entries of one axis. Both functions run inside an Op.
namespace linnet {

/// output[..., k, ...] = input[..., indices[k], ...], with the int64 indices in row-major order.
/// `op` is a literal, which names the function if one is out of range.
Tensor gather_entries(std::string_view op, const Tensor& input, int axis, const Tensor& indices);

/// The adjoint: adds each entry, in order, to its place along an axis of `size`.
Tensor scatter_entries(const Tensor& entries, int axis, const Shape& indices, std::int64_t size);

}  // namespace linnet
