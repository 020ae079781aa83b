#include <linnet/autograd.h>
#include <linnet/indexing.h>
#include <linnet/view.h>

#include "core/internal/check.h"
#include "ops/indexing/gather.h"
#include "ops/internal/definitions.h"

namespace linnet {
namespace {

const detail::SessionRules kIndexSelectRules = {
    .has_weights = true, .index_input = 1, .dtypes = DTypeRule::Promoted};
const OpDef kIndexSelectOp = {
    "gather",
    2,
    [](const Tensors& in, const Settings& settings) {
      return index_select(in[0], sample_axis(settings.number("axis"), in[0]), in[1]);
    },
    nullptr,
    [](OnnxBuilder& onnx) {
      const std::int64_t axis = onnx.settings().number("axis");
      onnx.input_size(0, static_cast<int>(axis));  // The indices hold for one size.
      return onnx.op("Gather", {onnx.input(0), onnx.constant(flatten(onnx.input_values(1)))},
                     {{"axis", axis}});
    },
    &kIndexSelectRules};

const detail::SessionRules kEmbeddingRules = {.has_weights = true, .index_input = 0};
const OpDef kEmbeddingOp = {
    "embedding",
    2,
    [](const Tensors& in, const Settings&) { return embedding(in[0], in[1]); },
    nullptr,
    [](OnnxBuilder& onnx) {
      return onnx.op("Gather", {onnx.input(1), onnx.input(0)});
    },
    &kEmbeddingRules};

}  // namespace

Tensor index_select(const Tensor& input, int axis, const Tensor& indices) {
  check_defined("index_select", "input", input);
  check_defined("index_select", "indices", indices);
  axis = wrap_axis("index_select", axis, input.dim());
  if (indices.dim() > 1) fail("index_select: indices {} must have one axis", indices.shape());
  Op op("index_select", kIndexSelectOp, {input, indices}, {{"axis", std::int64_t{axis}}});
  const Tensor output = gather_entries("index_select", input, axis, indices);
  if (!op.needs_grad(0)) return op.finish(output);
  return op.finish(
      output, {},
      [picked = indices.to_vector<std::int64_t>(), axis,
       size = input.size(axis)](const BackwardContext& context) {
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
  check_defined("embedding", "indices", indices);
  Op op(kEmbeddingOp, {indices, weight});
  Shape shape = indices.shape();
  shape.push_back(table[1]);
  const Tensor output = reshape(gather_entries("embedding", weight, 0, indices), shape);
  if (!op.needs_grad(1)) return op.finish(output);
  return op.finish(
      output, {},
      [picked = indices.to_vector<std::int64_t>(), table, padding](const BackwardContext& context) {
        const Tensor rows = reshape(context.grad(), {std::ssize(picked), table[1]});
        const Tensor gradient = scatter_entries(rows, 0, picked, table[0]);
        if (padding) select(gradient, 0, *padding).zero_();
        return std::vector{Tensor(), gradient};
      });
}

const OpList kIndexingOps = {&kIndexSelectOp, &kEmbeddingOp};

}  // namespace linnet
