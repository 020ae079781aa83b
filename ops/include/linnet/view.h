#pragma once

#include <linnet/tensor.h>

#include <vector>

// Differentiable views: they share memory with their input. Only `reshape` and `flatten` may copy.
namespace linnet {

/// One size may be -1.
Tensor reshape(const Tensor& input, const Shape& shape);
Tensor flatten(const Tensor& input, int first_axis = 0, int last_axis = -1);
Tensor permute(const Tensor& input, const std::vector<int>& axes);
Tensor transpose(const Tensor& input, int first_axis, int second_axis);
/// Repeats axes of size 1 and adds leading ones. A size of -1 keeps that axis as it is.
Tensor expand(const Tensor& input, const Shape& shape);
/// Python's `[begin:end:step]` along one axis.
Tensor slice(const Tensor& input, int axis, std::int64_t begin, std::int64_t end,
             std::int64_t step = 1);

}  // namespace linnet
