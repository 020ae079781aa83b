#pragma once

#include <linnet/tensor.h>

#include <optional>
#include <vector>

// Differentiable copies that join, pick or surround elements. They take any dtype, and keep a
// channels-last input channels-last.
namespace linnet {

/// Concatenates tensors along an axis. Their other axes must agree, and their dtypes are promoted
/// as in arithmetic.
Tensor cat(const std::vector<Tensor>& inputs, int axis = 0);
/// Joins tensors of one shape along a new axis: K tensors [...] give [K, ...] for axis 0.
Tensor stack(const std::vector<Tensor>& inputs, int axis = 0);

/// Tiles the input `repeats[i]` times along each axis i, like `Tensor.repeat`: [2, 3] and `{4, 1}`
/// give [8, 3]. More repeats than axes add leading axes. Unlike `expand`, it copies.
Tensor repeat(const Tensor& input, const Shape& repeats);

/// Copies the entries of an axis that int64 indices [K] name, so that the axis has size K. The
/// indices may repeat, but must not be negative.
Tensor index_select(const Tensor& input, int axis, const Tensor& indices);

/// Returns a copy with the entries of these axes in reverse order.
Tensor flip(const Tensor& input, const std::vector<int>& axes);

/// Shifts the elements in row-major order, as if the input were flat, and keeps its shape. Elements
/// that pass the end come back at the start.
Tensor roll(const Tensor& input, std::int64_t shift);
/// Shifts the entries of each of several axes by its own amount. Entries that pass one end come
/// back at the other.
Tensor roll(const Tensor& input, const Shape& shifts, const std::vector<int>& axes);
/// Shifts the entries of an axis towards its end, or for a negative shift towards its start.
/// Entries that pass one end come back at the other.
template <std::same_as<int> Axis>
Tensor roll(const Tensor& input, std::int64_t shift, Axis axis) {
  return roll(input, Shape{shift}, std::vector{axis});
}

/// Picks an element along an axis for each index: for a matrix and axis 1, `output[i][j] =
/// input[i][indices[i][j]]`. The int64 indices have the input's rank and are no larger on the other
/// axes. The output has their shape.
Tensor gather(const Tensor& input, int axis, const Tensor& indices);

/// Returns a copy of the input with elements of `source` written at the int64 indices: for a matrix
/// and axis 1, `output[i][indices[i][j]] = source[i][j]`. The source is at least as large as the
/// indices, or has no axes. Where indices repeat, the last wins.
Tensor scatter(const Tensor& input, int axis, const Tensor& indices, const Tensor& source);

/// Returns a copy of the input with elements of `source` added at the int64 indices: for a matrix
/// and axis 1, `output[i][indices[i][j]] += source[i][j]`. The source has the input's dtype, and is
/// at least as large as the indices or has no axes. Repeated indices add up, always in the same
/// order.
Tensor scatter_add(const Tensor& input, int axis, const Tensor& indices, const Tensor& source);

/// Returns the position of each element that is not 0, in row-major order, as int64 [count, rank].
Tensor nonzero(const Tensor& input);

/// Encodes class indices as one-hot rows: int64 [...] -> int64 [..., classes]. By default `classes`
/// is the largest index plus 1.
Tensor one_hot(const Tensor& indices, std::int64_t classes = -1);

/// The options of `embedding`.
struct EmbeddingOptions {
  /// The index of a row of the weight that gets no gradient. A negative one counts from the end.
  std::optional<std::int64_t> padding_idx = {};
};

/// Looks up a row of the weight for each index: int64 indices [...], weight [rows, D] -> [..., D].
Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options = {});

/// What `pad` puts around a tensor.
enum class PadMode {
  Constant,  ///< Pads with `PadOptions::value`.
  /// Mirrors about the edge, so a b c becomes c b a b c b a. Each amount must be less than the size
  /// of its axis.
  Reflect,
  Replicate,  ///< Repeats the edge, so a b c becomes a a a b c c c.
};

/// The options of `pad`.
struct PadOptions {
  PadMode mode = PadMode::Constant;  ///< What the new elements hold.
  double value = 0;                  ///< The value of the new elements, for `PadMode::Constant`.
};

/// Pads the last axes of a tensor. `amounts` holds (before, after) for the last axis, then for the
/// one before it, and so on: for images, {left, right, top, bottom}, which is PyTorch's order and
/// not that of `Padding`. A negative amount crops.
Tensor pad(const Tensor& input, const Shape& amounts, const PadOptions& options = {});

}  // namespace linnet
