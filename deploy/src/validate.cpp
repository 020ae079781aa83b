#include "deploy/src/validate.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/internal/check.h"
#include "deploy/src/evaluate.h"

namespace linnet::deploy {
namespace {

constexpr std::int64_t kMaxValues = 1 << 28;  // In one node's result for one sample.
constexpr std::int64_t kMaxSetting = 1 << 12;
void require(bool holds, std::string_view what) {
  if (!holds) fail("{}", what);
}

void check_size(const Node& node) {
  std::int64_t count = 1;
  for (const std::int64_t size : node.shape) {
    require(size >= 1 && size <= kMaxValues / count, "it is empty or has more than 2^28 values");
    count *= size;
  }
  require(!node.shape.empty(), "it has no batch axis");
  for (const char* name : {"padding", "amounts", "stride", "dilation", "kernel"}) {
    if (!node.settings.has(name)) continue;
    for (const std::int64_t value : node.settings.list(name)) {
      require(value >= -kMaxSetting && value <= kMaxSetting, "a window or padding is over 4096");
    }
  }
}

/// Before the op runs, since its settings could ask for an image of any size.
void check_resizing(const Node& node, const Shape& input) {
  if (!node.settings.has("size") || built_in_op(node.op->name) == nullptr) return;
  require(node.shape.size() == 4 && input.size() == 4 && node.inputs.size() == 1 &&
              node.settings.pair("size") == Size2d(node.shape[2], node.shape[3]) &&
              static_cast<double>(input[2]) * node.settings.real("scale", 0) <
                  static_cast<double>(node.shape[2] + 1),
          "its size is not that of its result");
}

void check_quantization(const Nodes& nodes, const Node& node) {
  const auto& [inner, activation, quant, stretch] = node.stage;
  for (const std::optional<QuantParams>& each : {inner, quant}) {
    require(!each || (std::isnormal(each->scale) && each->scale > 0 && each->zero_point >= 0 &&
                      each->zero_point <= 255),
            "a scale or zero point is out of range");
  }
  const Int8Form form = node.int8_form();
  const bool is_hard = form == Int8Form::Hardsigmoid || form == Int8Form::Hardswish;
  require(inner.has_value() == (quant && is_hard),
          "its quantisation before the activation is out of place");
  require(!stretch.defined() || (quant && form != Int8Form::Limits && node.has_int8_weight() &&
                                 stretch.shape() == Shape{2, node.shape[1]}),
          "its stretch is out of place");

  const auto is_bytes = [&](int input) { return nodes[input].stage.quant.has_value(); };
  if (node.op == &kIdentityOp) return;
  if (!node.has_int8_weight() && std::none_of(node.inputs.begin(), node.inputs.end(), is_bytes)) {
    return require(!quant, "it cannot make bytes from floats");
  }
  const Int8Rule rule = int8_rule(nodes, node);
  require(rule != Int8Rule::None && is_bytes(node.inputs[0]), "it cannot run in int8");
  if (rule == Int8Rule::Layer) {
    require(node.has_int8_weight() && nodes[node.inputs[3]].shape == Shape{node.shape[1]},
            "it needs a weight scale for each channel");
    layer_of(nodes, node).integer_bias();
  } else if (rule == Int8Rule::KeepsQuant) {
    require(quant == nodes[node.inputs[0]].stage.quant,
            "it must keep its input's scale and zero point");
  } else {
    require(quant && is_bytes(node.inputs.back()), "it must take and give bytes");
  }
}

void check_node(const Nodes& nodes, const Node& node, int index) {
  check_size(node);
  if (node.is_input() || index == 0) {
    return require(node.is_input() && (index == 0 || nodes[index - 1].is_input()) &&
                       node.inputs.empty() && node.shape[0] == 1 && !node.stage.quant &&
                       node.stage.activation.is_identity() && node.dtype != DType::Bool,
                   "the inputs must come first, and be one sample of numbers");
  }
  for (const int input : node.inputs) {
    require(input >= 0 && input < index, "an input is not earlier");
  }
  if (node.op == &kOutputsOp) {
    const auto is_result = [&](int output) {
      return !nodes[output].is_constant() && !nodes[output].stage.quant;
    };
    return require(&node == &nodes.back() && !node.inputs.empty() &&
                       std::all_of(node.inputs.begin(), node.inputs.end(), is_result),
                   "it must be last, and list unquantised values that depend on the input");
  }
  check_operands(nodes, node);
  check_resizing(node, nodes[node.inputs[0]].shape);
  require(node.stage.activation.is_identity() || node.is_layer() ||
              (node.op == &kAddOp && node.dtype == DType::Float32) || node.op == &kIdentityOp,
          "it takes no activation");
  const ResultType result = infer_type(nodes, node);
  require(result.shape == node.shape, "its inputs give another shape");
  require(result.dtype == node.dtype, "its inputs give another dtype");
  check_quantization(nodes, node);
}

}  // namespace

void check_operands(const Nodes& nodes, const Node& node) {
  bool follows_input = false;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Node& input = nodes[node.inputs[i]];
    follows_input = follows_input || !input.is_constant();
    require(!node.rules().has_weights || input.is_constant() == (i > 0),
            "its weights or indices must be fixed, and its first input follow the graph's");
    if (i != node.rules().index_input && node.rules().dtypes != DTypeRule::Floats &&
        node.takes(input.dtype))
      continue;
    const DType dtype = i == node.rules().index_input      ? DType::Int64
                        : node.has_int8_weight() && i == 1 ? DType::UInt8
                                                           : DType::Float32;
    if (input.dtype != dtype) fail("an input is {}, where a graph takes {}", input.dtype, dtype);
  }
  require(follows_input, "it must depend on the input");
}

void validate(const Nodes& nodes) {
  require(nodes.size() >= 2 && !nodes.front().is_constant() && !nodes.back().is_constant() &&
              !nodes.back().is_input() && !nodes.back().stage.quant,
          "the graph lacks an input or a float output");
  for (int index = 0; index < std::ssize(nodes); ++index) {
    const Node& node = nodes[index];
    try {
      if (node.is_constant()) {
        require(node.constant.defined(), "it has no values");
      } else {
        check_node(nodes, node, index);
      }
    } catch (const Error& error) {
      fail("node {} ({}) is not valid: {}", index, node.op->name, error.what());
    }
  }
}

}  // namespace linnet::deploy
