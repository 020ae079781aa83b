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

/// A module's evaluation forward, with its own copy of the weights. A cheap handle to something
/// that never changes. It takes batches of any size, and otherwise the shape it was captured with.
class Graph {
 public:
  // Of a batch of one.
  std::vector<Shape> input_shapes() const;
  std::vector<Shape> output_shapes() const;
  /// Float32, or int64 for one that goes to an embedding. Outputs are float32.
  std::vector<DType> input_dtypes() const;

  // Of the first.
  const Shape& input_shape() const;
  const Shape& output_shape() const;
  DType input_dtype() const;

  /// Whether any layer computes in int8.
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

/// Captures a module with several inputs, which overrides `forward_all`.
Graph capture(nn::Module& module, const std::vector<Tensor>& examples);

/// Captures a function of any number of inputs and outputs, which calls the module or its parts.
Graph capture(nn::Module& module, const std::vector<Tensor>& examples,
              const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& forward);

/// Lets `load_graph` read files that hold this op of the program's own. Its name must be new.
void register_op(const OpDef& def);

/// A safetensors file, replaced in one step. `Classifier::save` adds classes and preprocessing.
void save_graph(const std::filesystem::path& path, const Graph& graph);
Graph load_graph(const std::filesystem::path& path);

/// Prints a line for each op.
std::ostream& operator<<(std::ostream& stream, const Graph& graph);

}  // namespace linnet::deploy
