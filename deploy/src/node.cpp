#include "deploy/src/node.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ostream>

#include "core/src/check.h"

namespace linnet::deploy {
namespace {

constexpr std::array<std::string_view, 5> kActivationNames = {"none", "relu", "relu6", "hardswish",
                                                              "hardsigmoid"};

}  // namespace

const Shape& Node::list(const std::string& name, std::optional<std::size_t> length) const {
  const auto found = settings.find(name);
  if (found == settings.end() || found->second.size() != length.value_or(found->second.size())) {
    fail("{}: the setting {} is missing or has the wrong length", op, name);
  }
  return found->second;
}

Padding Node::padding() const {
  const Shape& sides = list("padding", 4);
  return {sides[0], sides[1], sides[2], sides[3]};
}

Graph graph_of(Nodes nodes) {
  std::vector<bool> needed(nodes.size());
  needed.front() = needed.back() = true;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    for (const int input : nodes[i].inputs) needed[input] = needed[input] || needed[i];
  }
  Nodes kept;
  std::vector<int> place(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!needed[i]) continue;
    for (int& input : nodes[i].inputs) input = place[input];
    place[i] = static_cast<int>(kept.size());
    kept.push_back(std::move(nodes[i]));
  }
  Graph graph;
  graph.nodes_ = std::make_shared<const Nodes>(std::move(kept));
  return graph;
}

const Nodes& nodes_of(const Graph& graph) { return *graph.nodes_; }

const Shape& Graph::input_shape() const { return nodes_->front().shape; }
const Shape& Graph::output_shape() const { return nodes_->back().shape; }
DType Graph::input_dtype() const { return nodes_->front().dtype; }

bool Graph::is_quantized() const {
  return std::any_of(nodes_->begin(), nodes_->end(), std::mem_fn(&Node::has_int8_weight));
}

std::ostream& operator<<(std::ostream& stream, const Graph& graph) {
  for (const Node& node : nodes_of(graph)) {
    if (node.is_constant()) continue;
    std::string op = node.op;
    if (node.ending.activation != Activation::None) {
      op += fmt::format("+{}", to_string(node.ending.activation));
    }
    std::string line =
        fmt::format("{:<22} {:<8} {:<20} {}", op, node.ending.grid ? DType::UInt8 : node.dtype,
                    fmt::format("{}", node.shape), node.layer);
    stream << line.erase(line.find_last_not_of(' ') + 1) << '\n';
  }
  return stream;
}

std::vector<int> use_counts(const Nodes& nodes) {
  std::vector<int> counts(nodes.size());
  for (const Node& node : nodes) {
    for (const int input : node.inputs) ++counts[input];
  }
  return counts;
}

Window window_of(const Node& node, const Shape& input, Size2d kernel) {
  const bool pools = node.op.ends_with("pool");
  return make_window(node.op, {input[2], input[3]}, kernel, node.pair("stride"), node.padding(),
                     pools ? 1 : node.pair("dilation"), pools && node.number("ceil_mode") != 0);
}

std::vector<std::int32_t> integer_bias(const Nodes& nodes, const Node& layer) {
  const float input_scale = nodes[layer.inputs[0]].ending.grid.value().scale;
  const std::vector<float> bias = nodes[layer.inputs[2]].constant.to_vector<float>();
  const std::vector<float> scales = nodes[layer.inputs[3]].constant.to_vector<float>();
  std::vector<std::int32_t> whole(bias.size());
  for (std::size_t c = 0; c < bias.size(); ++c) {
    const double steps = std::nearbyint(double{bias[c]} / (input_scale * scales[c]));
    if (!(std::abs(steps) <= 0x1p30)) {
      fail("{}: the bias {} is too large for its scale of {}", layer.op, bias[c], scales[c]);
    }
    whole[c] = static_cast<std::int32_t>(steps);
  }
  return whole;
}

std::string_view to_string(Activation activation) {
  return kActivationNames.at(static_cast<std::size_t>(activation));
}

Activation activation_named(std::string_view name) {
  const auto* const found = std::find(kActivationNames.begin(), kActivationNames.end(), name);
  return found == kActivationNames.end()
             ? Activation::None
             : static_cast<Activation>(found - kActivationNames.begin());
}

}  // namespace linnet::deploy
