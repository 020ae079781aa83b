#pragma once

#include <linnet/tensor.h>

#include <optional>
#include <vector>

// Differentiable copies that join, pick or surround elements. They take any dtype, and keep a
// channels-last input channels-last.
namespace linnet {

/// Joins tensors whose other axes agree. Their dtypes are promoted as in arithmetic.
Tensor cat(const std::vector<Tensor>& inputs, int axis = 0);
/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& inputs, int axis = 0);

/// The entries of `axis` named by int64 indices [K], which may repeat but not be negative.
Tensor index_select(const Tensor& input, int axis, const Tensor& indices);

/// The entries of these axes in reverse.
Tensor flip(const Tensor& input, const std::vector<int>& axes);

/// For a matrix and axis 1, output[i][j] = input[i][indices[i][j]]. The int64 indices have the
/// input's rank, and are no larger on the other axes.
Tensor gather(const Tensor& input, int axis, const Tensor& indices);

/// A copy of the input in which, for a matrix and axis 1, [i][indices[i][j]] = source[i][j]. The
/// source is at least as large as the indices, or has rank 0. Where indices repeat, the last wins.
Tensor scatter(const Tensor& input, int axis, const Tensor& indices, const Tensor& source);

/// Int64 [count, rank]: the place of each element that is not 0, in row-major order.
Tensor nonzero(const Tensor& input);

/// int64 [...] -> int64 [..., classes]. Without `classes`, they run to the largest.
Tensor one_hot(const Tensor& indices, std::int64_t classes = -1);

struct EmbeddingOptions {
  /// A row that gets no gradient. A negative one counts from the end.
  std::optional<std::int64_t> padding_idx = {};
};

/// int64 indices [...], weight [rows, D] -> [..., D]
Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options = {});

enum class PadMode {
  Constant,
  Reflect,    ///< a b c -> c b a b c b a. Each amount must be less than the size of its axis.
  Replicate,  ///< a b c -> a a a b c c c
};

struct PadOptions {
  PadMode mode = PadMode::Constant;
  double value = 0;  ///< For `Constant`.
};

/// `amounts` holds (before, after) for the last axis, then for the one before it, and so on: for
/// images, {left, right, top, bottom}, which is PyTorch's order and not that of `Padding`.
/// A negative amount crops.
Tensor pad(const Tensor& input, const Shape& amounts, const PadOptions& options = {});

}  // namespace linnet
