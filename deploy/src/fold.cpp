#include "deploy/src/fold.h"

#include <linnet/arithmetic.h>
#include <linnet/view.h>

#include <numeric>

#include "deploy/src/eager.h"

namespace linnet::deploy {
namespace {

/// One value for each channel of `layer`, if that is all that `factor` broadcasts to; or none.
Tensor channel_values(const Node& layer, const Node& factor) {
  const auto rank = std::ssize(layer.shape);
  const auto channel_axis = std::ssize(factor.shape) - rank + 1;
  if (!factor.is_constant() || channel_axis > 1) return {};
  const std::int64_t count = factor.constant.numel();
  const bool fits = count == 1 || (channel_axis >= 0 && factor.shape[channel_axis] == count &&
                                   count == layer.shape[1]);
  return fits ? expand(flatten(factor.constant), {layer.shape[1]}) : Tensor();
}

Tensor scaled_weight(const Node& layer, const Tensor& weight, const Tensor& scales) {
  if (layer.is_weighted()) return weight * per_output(scales, weight.dim());
  const std::int64_t groups = layer.number("groups");  // The weight is [C, O / groups, kH, kW].
  const Tensor grouped = reshape(weight, {groups, weight.size(0) / groups, weight.size(1), -1});
  return reshape(grouped * reshape(scales, {groups, 1, -1, 1}), weight.shape());
}

/// Whether `before`, which nothing else reads, has taken over the work of `node`.
bool absorb(Nodes& nodes, Node& before, const Node& node) {
  if (before.ending.activation != Activation::None) return false;
  const bool is_layer = before.is_weighted() || before.op == "conv_transpose";
  if (node.op == "identity" &&
      (is_layer || (before.op == "add" && !is_curved(node.ending.activation)))) {
    before.ending = node.ending;
    return true;
  }
  if (!is_layer || (node.op != "mul" && node.op != "add")) return false;
  const Tensor values = channel_values(before, nodes[node.inputs[1]]);
  if (!values.defined()) return false;
  Tensor& weight = nodes[before.inputs[1]].constant;
  Tensor& bias = nodes[before.inputs[2]].constant;
  if (node.op == "mul") weight = scaled_weight(before, weight, values);
  bias = node.op == "mul" ? bias * values : bias + values;
  return true;
}

}  // namespace

Nodes fold(Nodes nodes) {
  std::vector<int> uses = use_counts(nodes);
  std::vector<int> holder(nodes.size());  // The node that now gives each node's result.
  std::iota(holder.begin(), holder.end(), 0);
  for (std::size_t i = 1; i < nodes.size(); ++i) {
    for (int& input : nodes[i].inputs) input = holder[input];
    if (nodes[i].inputs.empty()) continue;
    const int before = nodes[i].inputs[0];
    if (uses[before] == 1 && absorb(nodes, nodes[before], nodes[i])) {
      holder[i] = before;
      uses[before] = uses[i];
    }
  }
  nodes.resize(holder.back() + 1);
  return nodes;
}

}  // namespace linnet::deploy
