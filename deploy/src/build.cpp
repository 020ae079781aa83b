#include "deploy/src/build.h"

#include <linnet/error.h>

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/op_observer.h"
#include "deploy/src/evaluate.h"
#include "deploy/src/validate.h"

namespace linnet::deploy {
namespace {

DType dtype_in_graph(DType dtype) { return is_floating(dtype) ? DType::Float32 : dtype; }

class Builder {
 public:
  void add(const Call& call) {
    if (call.def == nullptr) refuse(call, "cannot be captured");
    try {
      results_.push_back(node_for(call));
    } catch (const Error& error) {
      refuse(call, fmt::format("cannot be captured: {}", error.what()));
    }
  }

  Nodes nodes;

 private:
  int node_for(const Call& call) {
    Node node = {call.def, {}, call.settings, OutputStage(), call.layer, call.shape};
    if (node.is_input()) {
      node.dtype = dtype_in_graph(call.dtype);
      return append(node);
    }
    for (const Operand& operand : call.operands) {
      const bool lacks_bias = node.is_layer() && node.inputs.size() == 2 && !is_given(operand);
      node.inputs.push_back(lacks_bias ? constant(zeros({call.shape[1]}))
                                       : place_of(operand, node));
    }
    if (call.def == &kOutputsOp) {
      // A single output is known by being last.
      if (node.inputs.size() == 1) {
        const bool is_last = node.inputs[0] + 1 == std::ssize(nodes) && nodes.back().computes();
        return is_last ? node.inputs[0] : append({&kIdentityOp, node.inputs});
      }
      node.shape = {1};
      return append(node);
    }
    if (call.def == &kCopyOp) {
      const DType dtype = dtype_in_graph(call.dtype);
      if (dtype == nodes[node.inputs[0]].dtype) return node.inputs[0];
      const std::int64_t to = std::ranges::find(kGraphDTypes, dtype) - kGraphDTypes.begin();
      if (to == std::ssize(kGraphDTypes)) fail("a graph holds no {}", dtype);
      node.op = &kCastOp;
      node.settings = Settings(std::vector<Attribute>{{"to", to}});
      return append(node);
    }
    if (const OpDef* const other = built_in_op(call.def->name); other && other != call.def) {
      fail("its name is that of a built-in op");
    }
    if (call.def == &kIdentityOp) {
      node.stage.activation =
          Activation::named(call.op, call.settings.real("parameter", 0)).value();
      node.settings = {};
    }
    const int index = append(node);
    if (nodes[index].shape != call.shape) fail("it mixes the samples of a batch");
    return index;
  }

  static bool is_given(const Operand& operand) {
    return operand.call >= 0 || operand.constant.defined();
  }

  int place_of(const Operand& operand, const Node& user) {
    if (!is_given(operand)) fail("an input is none");
    if (operand.call >= 0) return results_[operand.call];
    const int values = constant(operand.constant);
    if (!operand.for_each_sample) return values;
    return append({.op = &kBatchedOp, .inputs = {0, values}, .layer = user.layer});
  }

  int constant(const Tensor& values) {
    return append(
        Node::holding(empty(values.shape(), dtype_in_graph(values.dtype())).copy_(values)));
  }

  int append(Node node) {
    if (node.computes()) {
      check_operands(nodes, node);
      const ResultType result = infer_type(nodes, node);
      node.shape = result.shape;
      node.dtype = result.dtype;
    }
    nodes.push_back(std::move(node));
    return static_cast<int>(nodes.size()) - 1;
  }

  std::vector<int> results_;  // The node of each call so far.
};

}  // namespace

Nodes build_nodes(const std::vector<Call>& calls) {
  Builder builder;
  for (const Call& call : calls) builder.add(call);
  return std::move(builder.nodes);
}

}  // namespace linnet::deploy
