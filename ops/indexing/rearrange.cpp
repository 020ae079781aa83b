// Ways to cut, tile and shift a tensor that are made of views and `cat`.
#include <linnet/indexing.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/tensor_impl.h"

namespace linnet {

std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, int axis) {
  check_defined("chunk", "input", input);
  const std::int64_t total = input.size(wrap_axis("chunk", axis, input.dim()));
  if (chunks < 1) fail("chunk: chunks is {}, but must be at least 1", chunks);
  if (total == 0) return split(input, Shape(chunks, 0), axis);
  return split(input, (total - 1) / chunks + 1, axis);
}

std::vector<Tensor> unbind(const Tensor& input, int axis) {
  check_defined("unbind", "input", input);
  std::vector<Tensor> entries(input.size(wrap_axis("unbind", axis, input.dim())));
  for (std::int64_t i = 0; i < std::ssize(entries); ++i) entries[i] = select(input, axis, i);
  return entries;
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, std::string_view indexing) {
  if (indexing != "ij" && indexing != "xy") {
    fail("meshgrid: indexing is \"{}\", but must be \"ij\" or \"xy\"", indexing);
  }
  if (vectors.empty()) fail("meshgrid: there are no inputs");
  const bool swaps = indexing == "xy" && vectors.size() > 1;
  const auto axis_of = [&](std::size_t i) { return swaps && i < 2 ? 1 - i : i; };
  Shape shape(vectors.size());
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    check_defined("meshgrid", "an input", vectors[i]);
    if (vectors[i].dim() > 1) fail("meshgrid: input {} must have one axis", vectors[i].shape());
    shape[axis_of(i)] = vectors[i].numel();
  }
  std::vector<Tensor> grids(vectors.size());
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    Shape along(shape.size(), 1);
    along[axis_of(i)] = vectors[i].numel();
    grids[i] = expand(reshape(vectors[i], along), shape);
  }
  return grids;
}

std::array<Tensor, 2> meshgrid(const Tensor& first, const Tensor& second,
                               std::string_view indexing) {
  const std::vector<Tensor> grids = meshgrid({first, second}, indexing);
  return {grids[0], grids[1]};
}

Tensor repeat(const Tensor& input, const Shape& repeats) {
  check_defined("repeat", "input", input);
  if (std::ssize(repeats) < input.dim() ||
      std::ranges::any_of(repeats, [](std::int64_t count) { return count < 0; })) {
    fail("repeat: repeats {} must give each axis of input {} a count of 0 or more", repeats,
         input.shape());
  }
  Tensor output = input;
  while (output.dim() < std::ssize(repeats)) output = unsqueeze(output, 0);
  for (int axis = output.dim() - 1; axis >= 0; --axis) {
    if (repeats[axis] == 1) continue;
    Shape copies(output.dim() + 1, -1);
    copies[axis] = repeats[axis];
    output = flatten(expand(unsqueeze(output, axis), copies), axis, axis + 1);
  }
  // Repeating an axis of size 1 gives a view, whose elements share memory.
  const bool is_copy = impl_of(output).storage != impl_of(input).storage && output.is_contiguous();
  return is_copy ? output : output.clone();
}

Tensor roll(const Tensor& input, std::int64_t shift) {
  check_defined("roll", "input", input);
  return reshape(roll(flatten(input), shift, 0), input.shape());
}

Tensor roll(const Tensor& input, const Shape& shifts, const std::vector<int>& axes) {
  check_defined("roll", "input", input);
  if (shifts.empty() || shifts.size() != axes.size()) {
    fail("roll: shifts {} and axes {} must be equally long, and not empty", shifts, axes);
  }
  Tensor output = input;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = wrap_axis("roll", axes[i], input.dim());
    const std::int64_t size = input.size(axis);
    const std::int64_t cut = size == 0 ? 0 : (size - shifts[i] % size) % size;
    // Even a whole turn is sliced, so that an export knows that the result depends on the size.
    const Tensor front = slice(output, axis, cut, size);
    output = cut == 0 ? front.clone() : cat({front, slice(output, axis, 0, cut)}, axis);
  }
  return output;
}

}  // namespace linnet
