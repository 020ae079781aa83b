#include "deploy/src/validate.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/src/check.h"
#include "deploy/src/eager.h"

namespace linnet::deploy {
namespace {

constexpr std::int64_t kMaxValues = 1 << 28;  // In one node's result for one sample.
constexpr std::int64_t kMaxSetting = 1 << 12;
// Products of bytes then stay within 2^30, which leaves as much for the bias.
constexpr std::int64_t kMaxInt8Terms = 1 << 15;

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
    if (!node.settings.contains(name)) continue;
    for (const std::int64_t value : node.list(name)) {
      require(value >= -kMaxSetting && value <= kMaxSetting, "a window or padding is over 4096");
    }
  }
}

void check_operands(const Nodes& nodes, const Node& node) {
  static const std::set<std::string_view> with_constants = {
      "conv", "linear", "conv_transpose", "embedding", "gather", "pad", "leaky_relu", "batched"};
  bool follows_input = false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Node& input = nodes[node.inputs[i]];
    follows_input = follows_input || !input.is_constant();
    require(!with_constants.contains(node.op) || input.is_constant() == (i > 0),
            "its first input alone must follow the graph's");
    if (node.op == "batched" && node.inputs[i] == 0) continue;  // Only its batch size counts.
    const bool indexes = (node.op == "gather" && i == 1) || (node.op == "embedding" && i == 0);
    const bool bytes = node.has_int8_weight() && i == 1;
    require(input.dtype == (indexes ? DType::Int64
                            : bytes ? DType::UInt8
                                    : DType::Float32),
            "an input has the wrong dtype");
  }
  require(follows_input && node.dtype == DType::Float32, "it must make floats from the input");
}

void check_grids(const Nodes& nodes, const Node& node) {
  const auto& [inner, activation, grid, stretch] = node.ending;
  for (const std::optional<Grid>& each : {inner, grid}) {
    require(!each || (std::isnormal(each->scale) && each->scale > 0 && each->zero_point >= 0 &&
                      each->zero_point <= 255),
            "a grid is out of range");
  }
  require(inner.has_value() == (grid && is_curved(activation)), "its inner grid is out of place");
  require(!stretch.defined() ||
              (inner && node.has_int8_weight() && stretch.shape() == Shape{2, node.shape[1]}),
          "its stretch is out of place");

  const auto is_bytes = [&](int input) { return nodes[input].ending.grid.has_value(); };
  if (node.op == "identity") return;
  if (!node.has_int8_weight() && std::none_of(node.inputs.begin(), node.inputs.end(), is_bytes)) {
    return require(!grid, "it cannot make bytes from floats");
  }
  require(can_read_bytes(nodes, node) && is_bytes(node.inputs[0]), "it cannot run in int8");
  if (node.is_weighted()) {
    require(node.has_int8_weight() && nodes[node.inputs[3]].shape == Shape{node.shape[1]},
            "it needs a weight scale for each channel");
    integer_bias(nodes, node);
  } else if (node.op == "reshape" || node.op == "max_pool") {
    require(grid == nodes[node.inputs[0]].ending.grid, "it must keep its input's grid");
  } else {
    require(grid && is_bytes(node.inputs.back()), "it must take and give bytes");
  }
}

void check_node(const Nodes& nodes, const Node& node, int index) {
  check_size(node);
  if (index == 0) {
    return require(node.op == "input" && node.inputs.empty() && !node.ending.grid,
                   "it must be the input");
  }
  for (const int input : node.inputs)
    require(input >= 0 && input < index, "an input is not earlier");
  check_operands(nodes, node);
  require(node.ending.activation == Activation::None || node.is_weighted() ||
              node.op == "conv_transpose" || node.op == "add" || node.op == "identity",
          "it takes no activation");
  require(infer_shape(nodes, node) == node.shape, "its inputs give another shape");
  check_grids(nodes, node);
}

}  // namespace

bool can_read_bytes(const Nodes& nodes, const Node& node) {
  if (node.is_weighted()) {
    return nodes[node.inputs[1]].constant.numel() / node.shape[1] <= kMaxInt8Terms;
  }
  if (node.op == "add" || node.op == "mul") {
    const Node& left = nodes[node.inputs[0]];
    const Node& right = nodes[node.inputs[1]];
    if (left.is_constant() || right.is_constant() || left.shape != node.shape) return false;
    // A product is that of squeeze-excite: an image times a gate for each channel.
    return node.op == "add"
               ? right.shape == node.shape
               : node.shape.size() == 4 && right.shape == Shape{node.shape[0], node.shape[1], 1, 1};
  }
  if (node.op == "global_avg_pool" || node.op == "avg_pool") {
    const Shape& input = nodes[node.inputs[0]].shape;
    return input[2] * input[3] <= 1 << 23;  // So that a sum of bytes fits.
  }
  return node.op == "reshape" || node.op == "max_pool";
}

void validate(const Nodes& nodes) {
  require(nodes.size() >= 2 && !nodes.front().is_constant() && !nodes.back().is_constant() &&
              !nodes.back().ending.grid,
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
      fail("node {} ({}) is not valid: {}", index, node.op, error.what());
    }
  }
}

}  // namespace linnet::deploy
