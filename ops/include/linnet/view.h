#pragma once

#include <linnet/tensor.h>

#include <array>
#include <string_view>
#include <vector>

// Differentiable views: they share memory with their input. Only `reshape` and `flatten` may copy.
namespace linnet {

/// Returns the same elements in another shape, in which one size may be -1. The result is a view
/// where the strides allow it, and otherwise a copy.
Tensor reshape(const Tensor& input, const Shape& shape);
/// Merges the axes from `first_axis` to `last_axis` into one: `flatten(x, 1)` turns [N, C, H, W]
/// into [N, C * H * W]. The result is a view where the strides allow it, and otherwise a copy.
Tensor flatten(const Tensor& input, int first_axis = 0, int last_axis = -1);
/// Returns a view with the axes in this order: `{0, 2, 3, 1}` turns [N, C, H, W] into [N, H, W, C].
Tensor permute(const Tensor& input, const std::vector<int>& axes);
/// Returns a view in which two axes are swapped.
Tensor transpose(const Tensor& input, int first_axis, int second_axis);
/// Returns a view that is broadcast to `shape`, by repeating axes of size 1 and adding leading
/// ones. A size of -1 keeps that axis as it is.
Tensor expand(const Tensor& input, const Shape& shape);
/// Returns a view of Python's `[begin:end:step]` along one axis. Negative bounds count from the
/// end, and the step must be positive.
Tensor slice(const Tensor& input, int axis, std::int64_t begin, std::int64_t end,
             std::int64_t step = 1);

/// Returns a view of one entry of an axis, which is dropped: `select(x, 1, i)` is `x[:, i]`. A
/// negative index counts from the end.
Tensor select(const Tensor& input, int axis, std::int64_t index);

/// Returns a view without any axis of size 1.
Tensor squeeze(const Tensor& input);
/// Returns a view without this axis if its size is 1, and otherwise with the input's shape.
Tensor squeeze(const Tensor& input, int axis);
/// Returns a view with a new axis of size 1, which is `axis` of the result.
Tensor unsqueeze(const Tensor& input, int axis);

/// Cuts an axis into views of `size` entries each. The last may be shorter.
std::vector<Tensor> split(const Tensor& input, std::int64_t size, int axis = 0);
/// Cuts an axis into views of these sizes, which must add up to the size of the axis.
std::vector<Tensor> split(const Tensor& input, const Shape& sizes, int axis = 0);
/// Cuts an axis into views of ceil(size / chunks) entries each. As in PyTorch, the last may be
/// shorter, and there may be fewer than `chunks` of them.
std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, int axis = 0);
/// Returns a view of each entry of an axis, which is dropped: [3, N, D] gives three of [N, D].
std::vector<Tensor> unbind(const Tensor& input, int axis = 0);

/// Spreads each of several vectors over the grid that they span, as views: [A], [B] and [C] each
/// become [A, B, C]. With the indexing "xy" in place of "ij", the first two axes of the results are
/// swapped.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, std::string_view indexing = "ij");
/// Spreads two vectors [A] and [B] over a grid [A, B], or with the indexing "xy" over [B, A], as in
/// `const auto [y, x] = meshgrid(rows, columns)`.
std::array<Tensor, 2> meshgrid(const Tensor& first, const Tensor& second,
                               std::string_view indexing = "ij");

}  // namespace linnet
