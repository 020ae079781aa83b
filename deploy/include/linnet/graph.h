#pragma once

#include <linnet/module.h>
#include <linnet/op_def.h>

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <vector>

namespace linnet::deploy {

struct Node;

/// A module's forward in evaluation mode, captured with its own copy of the weights. It is a cheap
/// handle to something that never changes. It takes batches of any size, and otherwise the shapes
/// that it was captured with.
class Graph {
 public:
  /// Returns the shape of each input, for a batch of one.
  std::vector<Shape> input_shapes() const;
  /// Returns the shape of each output, for a batch of one.
  std::vector<Shape> output_shapes() const;
  /// Returns the dtype of each input, which is float32 or int64.
  std::vector<DType> input_dtypes() const;
  /// Returns the dtype of each output: float32, or int64 or bool as from `argmax` or a comparison.
  std::vector<DType> output_dtypes() const;

  /// Returns the shape of the first input, for a batch of one.
  const Shape& input_shape() const;
  /// Returns the shape of the first output, for a batch of one.
  const Shape& output_shape() const;
  /// Returns the dtype of the first input, which is float32 or int64.
  DType input_dtype() const;

  /// Returns whether any layer computes in int8.
  bool is_quantized() const;

 private:
  friend Graph graph_of(std::vector<Node> nodes);
  friend const std::vector<Node>& nodes_of(const Graph& graph);
  Graph() = default;

  std::shared_ptr<const std::vector<Node>> nodes_;
};

/// Records what `module` does in evaluation mode to inputs like `example`, whose first axis is the
/// batch, and folds batch norm and activations into the layers before them. An op that a graph
/// cannot hold, or that mixes the samples of a batch, is an Error that names it.
Graph capture(nn::Module& module, const Tensor& example);

/// Captures a module that overrides `forward_all`, with an example batch for each of its inputs.
Graph capture(nn::Module& module, const std::vector<Tensor>& examples);

/// Captures a function of any number of inputs and outputs, which calls the module or its parts.
/// `examples` has a batch for each input.
Graph capture(nn::Module& module, const std::vector<Tensor>& examples,
              const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& forward);

/// Lets `load_graph` read files that hold this op of your own. Throws if another op has its name.
void register_op(const OpDef& def);

/// Saves the graph as a safetensors file, which is replaced atomically. To store the classes and
/// the preprocessing too, use `Classifier::save`.
void save_graph(const std::filesystem::path& path, const Graph& graph);
/// Loads a graph that `save_graph` wrote, and checks every op in it. Throws if it is damaged.
Graph load_graph(const std::filesystem::path& path);

/// Prints a line for each op of the graph, with its dtype, shape and layer.
std::ostream& operator<<(std::ostream& stream, const Graph& graph);

}  // namespace linnet::deploy
