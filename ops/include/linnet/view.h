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

/// `[index]` along one axis, which is dropped. A negative index counts from the end.
Tensor select(const Tensor& input, int axis, std::int64_t index);

/// Drops every axis of size 1.
Tensor squeeze(const Tensor& input);
/// Drops the axis if its size is 1.
Tensor squeeze(const Tensor& input, int axis);
/// Adds an axis of size 1, which is `axis` of the result.
Tensor unsqueeze(const Tensor& input, int axis);

/// Slices of `size` along the axis. The last may be shorter.
std::vector<Tensor> split(const Tensor& input, std::int64_t size, int axis = 0);
/// Slices of these sizes, which must add up to that of the axis.
std::vector<Tensor> split(const Tensor& input, const Shape& sizes, int axis = 0);

}  // namespace linnet
