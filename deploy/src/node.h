#pragma once

#include <linnet/graph.h>

#include <string>
#include <vector>

#include "ops/internal/definitions.h"

// What a graph is made of. docs/formats.md lists the ops, with their inputs and settings.
namespace linnet::deploy {

using kernels::Activation;
using kernels::Int8Form;
using kernels::kWeightZero;
using kernels::OutputStage;
using kernels::QuantParams;

// The nodes that compute nothing.
inline constexpr OpDef kInputOp = {"input", 0};
inline constexpr OpDef kConstantOp = {"constant", 0};
inline constexpr OpDef kOutputsOp = {"outputs", OpDef::kAnyCount};

/// An op and its one result.
struct Node {
  const OpDef* op;
  std::vector<int> inputs = {};  ///< Earlier nodes.
  Settings settings = {};
  OutputStage stage = OutputStage();  // With `= {}`, GCC 12 warns that it may be uninitialised.
  std::string layer = {};             ///< The module that ran it.
  Shape shape = {};  ///< For a batch of one. A larger batch multiplies the first size.
  DType dtype = DType::Float32;
  Tensor constant = {};

  static Node holding(const Tensor& values) {
    return {
        .op = &kConstantOp, .shape = values.shape(), .dtype = values.dtype(), .constant = values};
  }

  const detail::SessionRules& rules() const;
  /// Whether the op's operands and result may have this dtype.
  bool takes(DType type) const;
  bool is_constant() const { return op == &kConstantOp; }
  bool is_input() const { return op == &kInputOp; }
  bool computes() const { return op->forward != nullptr; }
  /// Its inputs are values, weight, bias and, in int8, the weight's scales.
  bool is_layer() const { return rules().layer != nullptr; }
  /// A layer that has an int8 form. Its weight is [O, ...].
  bool is_weighted() const { return is_layer() && rules().int8 != nullptr; }
  bool has_int8_weight() const { return is_weighted() && inputs.size() == 4; }
  Int8Form int8_form() const { return stage.activation.info().int8; }
};

/// The inputs come first. The last is the output, or if there are several, lists them.
using Nodes = std::vector<Node>;

/// Drops the nodes that the last does not need.
Graph graph_of(Nodes nodes);
const Nodes& nodes_of(const Graph& graph);

std::vector<int> outputs_of(const Nodes& nodes);
/// How often each node is an input.
std::vector<int> use_counts(const Nodes& nodes);

NodeCall call_of(const Nodes& nodes, const Node& node);
Int8Rule int8_rule(const Nodes& nodes, const Node& node);
kernels::Layer layer_of(const Nodes& nodes, const Node& node);

/// A built-in or registered op. Throws if there is none.
const OpDef& op_named(std::string_view name);

}  // namespace linnet::deploy
