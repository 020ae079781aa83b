#include "deploy/src/evaluate.h"

#include <linnet/arithmetic.h>
#include <linnet/mixed_precision.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/tensor_impl.h"

namespace linnet::deploy {
namespace {

Tensor run_node(const Node& node, Tensors in) {
  const NoGrad no_grad;
  const MixedPrecision exact(false);
  if (node.has_int8_weight()) {
    in[1] = (in[1].to(DType::Float32) - kWeightZero) * per_output(in[3], in[1].dim());
    in.pop_back();
  }
  if (node.op->input_count != OpDef::kAnyCount && node.op->input_count != std::ssize(in)) {
    fail("it has {} inputs, but takes {}", in.size(), node.op->input_count);
  }
  const Tensor result = node.op->forward(in, node.settings);
  check_defined(node.op->name, "its result", result);
  return activate_now(node.stage.activation, result);
}

}  // namespace

ResultType infer_type(const Nodes& nodes, const Node& node) {
  Tensors inputs;
  std::vector<std::uint64_t> versions;
  for (const int index : node.inputs) {
    const Node& input = nodes[index];
    inputs.push_back(input.is_constant() ? input.constant : zeros(input.shape, input.dtype));
    versions.push_back(impl_of(inputs.back()).storage->version());
  }
  const Tensor result = run_node(node, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (impl_of(inputs[i]).storage->version() != versions[i]) fail("it writes to its input");
  }
  if (!node.takes(result.dtype()) || result.numel() == 0 || result.dim() == 0) {
    fail("its result is {} {}, but must be float32, batched and not empty", result.dtype(),
         result.shape());
  }
  return {result.shape(), result.dtype()};
}

Tensors run_nodes(const Nodes& nodes, const Tensors& inputs,
                  const std::function<void(int, const Tensor&)>& visit) {
  std::vector<int> uses_left = use_counts(nodes);
  Tensors results;
  for (const Node& node : nodes) {
    Tensors operands;
    for (const int index : node.inputs) {
      operands.push_back(results[index]);
      if (--uses_left[index] == 0) results[index] = {};
    }
    if (node.op == &kOutputsOp) return operands;
    results.push_back(node.is_input()      ? inputs[results.size()].detach().to(node.dtype)
                      : node.is_constant() ? node.constant
                                           : run_node(node, operands));
    if (visit && !node.is_constant()) visit(static_cast<int>(results.size()) - 1, results.back());
  }
  return {results.back()};
}

Tensor per_output(const Tensor& values, int rank) {
  Shape shape(std::max(rank, 1), 1);
  shape[0] = values.numel();
  return reshape(values, shape);
}

}  // namespace linnet::deploy
