#pragma once

#include <linnet/graph.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/src/kernels/tile.h"
#include "ops/src/window.h"

// What a graph is made of. docs/formats.md lists the ops, with their inputs and settings.
namespace linnet::deploy {

using kernels::Activation;

/// The 256 values that a byte stands for: scale * (byte - zero_point).
struct Grid {
  float scale = 1;
  std::int32_t zero_point = 0;

  bool operator==(const Grid&) const = default;
};

/// What happens to an op's result on its way to memory.
struct Ending {
  /// A result is rounded to this before a hardswish or hardsigmoid, as it is by other runtimes.
  std::optional<Grid> inner_grid = {};
  Activation activation = Activation::None;
  std::optional<Grid> grid = {};  ///< With one it is stored as bytes, and otherwise as floats.
  /// [2, C], or none: the factor of each channel before and after an int8 layer's hardswish.
  Tensor stretch = {};

  std::int64_t value_bytes() const { return grid ? 1 : sizeof(float); }
  /// The step of the first rounding.
  float unit() const { return inner_grid.value_or(grid.value_or(Grid())).scale; }
};

/// A weight byte stands for its channel's scale * (byte - kWeightZero).
inline constexpr int kWeightZero = 128;

/// An op and its one result.
struct Node {
  std::string op;
  std::vector<int> inputs = {};  ///< Earlier nodes.
  std::map<std::string, Shape> settings = {};
  Ending ending = Ending();  // With `= {}`, GCC 12 warns that it may be used uninitialised.
  std::string layer = {};    ///< The module that ran it.
  Shape shape = {};          ///< For a batch of one. A larger batch multiplies the first size.
  DType dtype = DType::Float32;
  Tensor constant = {};

  bool is_constant() const { return op == "constant"; }
  /// Its inputs are values, weight, bias and, in int8, the weight's scales.
  bool is_weighted() const { return op == "conv" || op == "linear"; }
  bool has_int8_weight() const { return is_weighted() && inputs.size() == 4; }

  /// These throw if the setting is missing or of another length.
  const Shape& list(const std::string& name, std::optional<std::size_t> length = {}) const;
  std::int64_t number(const std::string& name) const { return list(name, 1)[0]; }
  Size2d pair(const std::string& name) const { return {list(name, 2)[0], list(name, 2)[1]}; }
  Padding padding() const;
};

/// The first is the input, and the last is the output.
using Nodes = std::vector<Node>;

/// Drops the nodes that the last does not need.
Graph graph_of(Nodes nodes);
const Nodes& nodes_of(const Graph& graph);

/// How often each node is an input.
std::vector<int> use_counts(const Nodes& nodes);

/// Of a convolution or pool that has this input and kernel.
Window window_of(const Node& node, const Shape& input, Size2d kernel);

/// The bias of an int8 layer, in the unit of each channel's products.
std::vector<std::int32_t> integer_bias(const Nodes& nodes, const Node& layer);

std::string_view to_string(Activation activation);
/// None if `name` is that of no activation.
Activation activation_named(std::string_view name);
inline bool is_curved(Activation activation) {
  return activation == Activation::Hardswish || activation == Activation::Hardsigmoid;
}

}  // namespace linnet::deploy
