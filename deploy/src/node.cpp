#include "deploy/src/node.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <ostream>

#include "core/internal/check.h"

namespace linnet::deploy {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string_view, const OpDef*> ops = {{kInputOp.name, &kInputOp},
                                                  {kOutputsOp.name, &kOutputsOp}};
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

void register_op(const OpDef& def) {
  if (def.forward == nullptr) fail("register_op: {} has no forward function", def.name);
  const std::lock_guard lock(registry().mutex);
  if (built_in_op(def.name) != nullptr ||
      registry().ops.emplace(def.name, &def).first->second != &def) {
    fail("register_op: there is already another op named \"{}\"", def.name);
  }
}

const OpDef& op_named(std::string_view name) {
  if (const OpDef* const def = built_in_op(name)) return *def;
  const std::lock_guard lock(registry().mutex);
  if (!registry().ops.contains(name)) {
    fail("there is no op \"{}\"; a program loads one of its own after deploy::register_op", name);
  }
  return *registry().ops.at(name);
}

const detail::SessionRules& Node::rules() const {
  static constexpr detail::SessionRules kNone;
  return op->session != nullptr ? *op->session : kNone;
}

bool Node::takes(DType type) const {
  return rules().dtypes == DTypeRule::Floats ? type == DType::Float32
                                             : std::ranges::count(kGraphDTypes, type) > 0;
}

Graph graph_of(Nodes nodes) {
  std::vector<bool> needed(nodes.size());
  needed.back() = true;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    for (const int input : nodes[i].inputs) needed[input] = needed[input] || needed[i];
  }
  Nodes kept;
  std::vector<int> place(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!needed[i] && !nodes[i].is_input()) continue;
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
const Shape& Graph::output_shape() const {
  const Node& last = nodes_->back();
  return last.op == &kOutputsOp ? (*nodes_)[last.inputs[0]].shape : last.shape;
}
DType Graph::input_dtype() const { return nodes_->front().dtype; }

std::vector<Shape> Graph::input_shapes() const {
  std::vector<Shape> shapes;
  for (auto node = nodes_->begin(); node->is_input(); ++node) shapes.push_back(node->shape);
  return shapes;
}

std::vector<DType> Graph::input_dtypes() const {
  std::vector<DType> dtypes;
  for (auto node = nodes_->begin(); node->is_input(); ++node) dtypes.push_back(node->dtype);
  return dtypes;
}

std::vector<Shape> Graph::output_shapes() const {
  std::vector<Shape> shapes;
  for (const int output : outputs_of(*nodes_)) shapes.push_back((*nodes_)[output].shape);
  return shapes;
}

std::vector<DType> Graph::output_dtypes() const {
  std::vector<DType> dtypes;
  for (const int output : outputs_of(*nodes_)) dtypes.push_back((*nodes_)[output].dtype);
  return dtypes;
}

bool Graph::is_quantized() const {
  return std::any_of(nodes_->begin(), nodes_->end(), std::mem_fn(&Node::has_int8_weight));
}

std::ostream& operator<<(std::ostream& stream, const Graph& graph) {
  for (const Node& node : nodes_of(graph)) {
    if (node.is_constant() || node.op == &kOutputsOp) continue;
    std::string op(node.op->name);
    if (!node.stage.activation.is_identity()) {
      op += fmt::format("+{}", node.stage.activation.info().name);
    }
    std::string line =
        fmt::format("{:<22} {:<8} {:<20} {}", op, node.stage.quant ? DType::UInt8 : node.dtype,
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

std::vector<int> outputs_of(const Nodes& nodes) {
  if (nodes.back().op == &kOutputsOp) return nodes.back().inputs;
  return {static_cast<int>(nodes.size()) - 1};
}

NodeCall call_of(const Nodes& nodes, const Node& node) {
  NodeCall call = {{}, node.settings, node.stage, node.shape};
  for (const int input : node.inputs) {
    call.inputs.push_back({nodes[input].shape, nodes[input].constant, nodes[input].stage.quant});
  }
  return call;
}

Int8Rule int8_rule(const Nodes& nodes, const Node& node) {
  if (node.rules().int8 == nullptr || node.dtype != DType::Float32) return Int8Rule::None;
  return node.rules().int8(call_of(nodes, node));
}

kernels::Layer layer_of(const Nodes& nodes, const Node& node) {
  return node.rules().layer(call_of(nodes, node));
}

}  // namespace linnet::deploy
