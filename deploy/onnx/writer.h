#pragma once

#include <linnet/onnx.h>
#include <linnet/tensor.h>
#include <onnx/onnx_pb.h>

#include <cstdint>
#include <string>
#include <vector>

#include "deploy/src/node.h"

namespace linnet::deploy {

/// ONNX's number for a dtype. Float64 counts as float32, as everywhere in a graph.
int onnx_type(DType dtype);

/// Appends to an ONNX graph. Each function returns the name of the value that it made.
class OnnxWriter {
 public:
  using Names = OnnxBuilder::Names;
  using Attributes = OnnxBuilder::Attributes;

  explicit OnnxWriter(onnx::GraphProto& graph) : graph_(graph) {}

  /// What follows is named after this layer.
  void enter(const std::string& layer) { layer_ = layer; }

  std::string op(const std::string& type, const Names& inputs, const Attributes& attributes = {});

  std::string cast(const std::string& value, DType dtype);

  template <typename T>
  std::string constant(const std::vector<T>& values, const Shape& shape);

  /// Names a value anew. If it is the last op's result, no copy is made.
  void rename(const std::string& value, const std::string& name, bool has_other_readers);

 private:
  std::string new_name(std::string_view kind);

  onnx::GraphProto& graph_;
  std::string layer_;
};

/// A graph's nodes twice over. A size that differs between them is dynamic.
struct SizedNodes {
  Nodes nodes;
  Nodes grown;

  bool is_dynamic(int node, std::size_t axis) const {
    return !nodes[node].is_constant() &&
           (axis == 0 || nodes[node].shape[axis] != grown[node].shape[axis]);
  }
};

/// Runs the graph on larger images, to see which sizes follow theirs. Throws if it cannot run.
SizedNodes with_dynamic_size(const Nodes& nodes);

/// Writes the nodes after the inputs, whose values have these names, and returns the outputs'.
OnnxWriter::Names write_nodes(OnnxWriter& writer, const SizedNodes& graph, OnnxWriter::Names names);

/// After the graph's outputs, whose values have these names.
std::vector<OnnxOutput> write_postprocess(OnnxWriter& writer, const SizedNodes& graph,
                                          const OnnxWriter::Names& outputs,
                                          const OnnxPostprocess& postprocess);

}  // namespace linnet::deploy
