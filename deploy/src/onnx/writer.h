#pragma once

#include <linnet/tensor.h>
#include <onnx/onnx_pb.h>

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "deploy/src/node.h"

namespace linnet::deploy {

/// Appends to an ONNX graph. Each function returns the name of the value that it made.
class OnnxWriter {
 public:
  using Names = std::vector<std::string>;
  using Attributes = std::map<std::string, std::variant<std::int64_t, float, Shape>>;

  explicit OnnxWriter(onnx::GraphProto& graph) : graph_(graph) {}

  /// What follows is named after this layer.
  void enter(const std::string& layer) { layer_ = layer; }

  std::string op(const std::string& type, const Names& inputs, const Attributes& attributes = {});

  template <typename T>
  std::string constant(const std::vector<T>& values, const Shape& shape);
  std::string scalar(float value) { return constant<float>({value}, {}); }
  std::string list(const Shape& values) { return constant(values, {std::ssize(values)}); }

  /// Gives the result of the last op this name.
  void rename_last(const std::string& name);

 private:
  std::string new_name(std::string_view kind);

  onnx::GraphProto& graph_;
  std::string layer_;
};

/// Writes the nodes after the input, whose value is named `input`, and returns the output's name.
std::string write_nodes(OnnxWriter& writer, const Nodes& nodes, const std::string& input);

}  // namespace linnet::deploy
