#include <linnet/autograd.h>
#include <linnet/indexing.h>
#include <linnet/view.h>

#include "core/src/check.h"
#include "ops/src/gather.h"

namespace linnet {
namespace {

Shape checked_indices(std::string_view op, const Tensor& indices, const Tensor& table, int axis) {
  check_defined(op, "indices", indices);
  if (indices.dtype() != DType::Int64) {
    fail("{}: indices are {}, but must be int64", op, indices.dtype());
  }
  Shape values = indices.to_vector<std::int64_t>();
  const std::int64_t size = table.size(axis);
  for (const std::int64_t index : values) {
    if (index < 0 || index >= size) {
      fail("{}: index {} is out of range for axis {} of {}", op, index, axis, table.shape());
    }
  }
  return values;
}

}  // namespace

Tensor index_select(const Tensor& input, int axis, const Tensor& indices) {
  check_defined("index_select", "input", input);
  axis = wrap_axis("index_select", axis, input.dim());
  Op op("index_select", {input, indices}, {{"axis", std::int64_t{axis}}});
  const Shape picked = checked_indices("index_select", indices, input, axis);
  if (indices.dim() > 1) fail("index_select: indices {} must have one axis", indices.shape());
  return op.finish(
      gather_entries(input, axis, picked), {},
      [picked, axis, size = input.size(axis)](const BackwardContext& context) {
        return std::vector{scatter_entries(context.grad(), axis, picked, size), Tensor()};
      });
}

Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options) {
  check_rank("embedding", "weight", weight, 2);
  const Shape& table = weight.shape();
  const std::optional<std::int64_t> padding = options.padding_idx;
  if (padding && (*padding < -table[0] || *padding >= table[0])) {
    fail("embedding: padding_idx {} is out of range for weight {}", *padding, table);
  }
  Op op("embedding", {indices, weight});
  const Shape picked = checked_indices("embedding", indices, weight, 0);
  Shape shape = indices.shape();
  shape.push_back(table[1]);
  return op.finish(reshape(gather_entries(weight, 0, picked), shape), {},
                   [picked, table, padding](const BackwardContext& context) {
                     const Tensor rows = reshape(context.grad(), {std::ssize(picked), table[1]});
                     const Tensor gradient = scatter_entries(rows, 0, picked, table[0]);
                     if (padding) select(gradient, 0, *padding).zero_();
                     return std::vector{Tensor(), gradient};
                   });
}

}  // namespace linnet
