#include "deploy/src/fold.h"

#include <linnet/arithmetic.h>
#include <linnet/view.h>

#include <numeric>

#include "deploy/src/evaluate.h"

namespace linnet::deploy {
namespace {

Tensor scaled_weight(const Node& layer, const Tensor& weight, const Tensor& scales) {
  if (layer.is_weighted()) return weight * per_output(scales, weight.dim());
  const std::int64_t groups =
      layer.settings.number("groups", 1);  // The weight is [C, O / groups, kH, kW].
  const Tensor grouped = reshape(weight, {groups, weight.size(0) / groups, weight.size(1), -1});
  return reshape(grouped * reshape(scales, {groups, 1, -1, 1}), weight.shape());
}

/// Whether `before` has taken over the work of `node`, which alone reads it, in the shape `view`.
bool absorb(Nodes& nodes, Node& before, const Shape& view, const Node& node) {
  if (!before.stage.activation.is_identity() || view != node.shape) return false;
  if (node.op == &kIdentityOp &&
      (before.is_layer() || (before.op == &kAddOp && node.int8_form() == Int8Form::Limits))) {
    before.stage = node.stage;
    return true;
  }
  if (!before.is_layer() || (node.op != &kMulOp && node.op != &kAddOp)) return false;
  const Tensor values = channel_values(before, view, nodes[node.inputs[1]]);
  if (!values.defined()) return false;
  Tensor& weight = nodes[before.inputs[1]].constant;
  Tensor& bias = nodes[before.inputs[2]].constant;
  if (node.op == &kMulOp) weight = scaled_weight(before, weight, values);
  bias = node.op == &kMulOp ? bias * values : bias + values;
  return true;
}

}  // namespace

Tensor channel_values(const Node& layer, const Shape& view, const Node& factor) {
  if (!factor.is_constant()) return {};
  const std::int64_t channels = layer.shape[1];
  if (factor.constant.numel() == 1) return expand(flatten(factor.constant), {channels});
  // How far from the end of the view the channels lie, if they still have an axis.
  std::int64_t back = 0;
  if (layer.op == &kLinearOp && view.back() == channels) {
    back = 1;
  } else if (view.size() > 1 && view[0] == layer.shape[0] && view[1] == channels) {
    back = std::ssize(view) - 1;
  }
  const bool fits = back > 0 && back <= std::ssize(factor.shape) &&
                    factor.shape.end()[-back] == channels && factor.constant.numel() == channels;
  return fits ? flatten(factor.constant) : Tensor();
}

Nodes fold(Nodes nodes) {
  std::vector<int> uses = use_counts(nodes);
  std::vector<int> holder(nodes.size());  // The node that now gives each node's result.
  std::iota(holder.begin(), holder.end(), 0);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    Node& node = nodes[i];
    for (int& input : node.inputs) input = holder[input];
    if (!node.computes()) continue;
    if ((node.op == &kMulOp || node.op == &kAddOp) && nodes[node.inputs[0]].is_constant()) {
      std::swap(node.inputs[0], node.inputs[1]);
    }
    const int source = node.inputs[0];
    int before = source;
    while (uses[before] == 1 && nodes[before].op == &kReshapeOp) before = nodes[before].inputs[0];
    const bool does_nothing =
        node.op == &kIdentityOp && node.stage.activation.is_identity() && nodes[source].computes();
    if (does_nothing ||
        (uses[before] == 1 && absorb(nodes, nodes[before], nodes[source].shape, node))) {
      holder[i] = source;
      uses[source] += uses[i] - 1;
    }
  }
  nodes.resize(holder.back() + 1);
  return nodes;
}

}  // namespace linnet::deploy
