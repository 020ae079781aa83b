// Ways to pick elements that come down to `index_select`, and take their gradients from it.
#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/strides.h"

namespace linnet {
namespace {

void check_indices(std::string_view op, const Tensor& indices, std::int64_t low, std::int64_t end) {
  check_defined(op, "indices", indices);
  if (indices.dtype() != DType::Int64) {
    fail("{}: indices are {}, but must be int64", op, indices.dtype());
  }
  for (const std::int64_t index : indices.to_vector<std::int64_t>()) {
    if (index < low || index >= end) {
      fail("{}: index {} is out of range for a size of {}", op, index, end);
    }
  }
}

/// The positions in the flattened mask where it is true.
Tensor places_of(const Tensor& mask) {
  const std::vector<bool> holds = mask.to_vector<bool>();
  Shape places;
  for (std::int64_t i = 0; i < std::ssize(holds); ++i) {
    if (holds[i]) places.push_back(i);
  }
  return from_vector(places);
}

}  // namespace

Tensor flip(const Tensor& input, const std::vector<int>& axes) {
  check_defined("flip", "input", input);
  Tensor output = axes.empty() ? input.clone() : input;
  std::vector<bool> flipped(input.dim());
  for (const int given : axes) {
    const int axis = wrap_axis("flip", given, input.dim());
    if (flipped[axis]) fail("flip: axes {} name axis {} twice", axes, axis);
    flipped[axis] = true;
    output = index_select(output, axis, input.size(axis) - 1 - arange(input.size(axis)));
  }
  return output;
}

Tensor nonzero(const Tensor& input) {
  check_defined("nonzero", "input", input);
  const Shape places = places_of(input).to_vector<std::int64_t>();
  const Shape strides = strides_for(input.shape(), Layout::RowMajor);
  Shape indices;
  for (const std::int64_t place : places) {
    for (int axis = 0; axis < input.dim(); ++axis) {
      indices.push_back(place / strides[axis] % input.size(axis));
    }
  }
  return from_vector(indices, {std::ssize(places), input.dim()});
}

Tensor one_hot(const Tensor& indices, std::int64_t classes) {
  check_defined("one_hot", "indices", indices);
  if (classes < 0 && indices.numel() == 0) fail("one_hot: without indices, classes must be given");
  if (classes < 0) classes = max(indices).item<std::int64_t>() + 1;
  check_indices("one_hot", indices, 0, classes);
  return eq(unsqueeze(indices, -1), arange(classes)).to(DType::Int64);
}

Selection Tensor::operator[](const Tensor& index) const {
  check_defined("operator[]", "the index", index);
  if (dim() == 0) fail("operator[]: a tensor of rank 0 has no entries");
  if (index.dtype() != DType::Bool) {
    check_indices("operator[]", index, -size(0), size(0));
    Shape picked = index.shape();
    picked.insert(picked.end(), shape().begin() + 1, shape().end());
    const Tensor places = flatten(where(index < 0, index + size(0), index));
    return Selection(reshape(index_select(*this, 0, places), picked));
  }
  if (index.dim() == 0 || index.dim() > dim() ||
      !std::equal(index.shape().begin(), index.shape().end(), shape().begin())) {
    fail("operator[]: the mask {} must have the sizes of the first axes of {}", index.shape(),
         shape());
  }
  return Selection(index_select(flatten(*this, 0, index.dim() - 1), 0, places_of(index)));
}

}  // namespace linnet
