// Each node as its op's ONNX form, with the stage and the int8 operands around it.
#include <linnet/arithmetic.h>
#include <linnet/error.h>
#include <linnet/indexing.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/check.h"
#include "deploy/onnx/writer.h"
#include "deploy/src/evaluate.h"
#include "deploy/src/rounding.h"

namespace linnet::deploy {
namespace {

class NodeExport final : public OnnxBuilder {
 public:
  NodeExport(OnnxWriter& writer, const SizedNodes& graph, const Names& names, const Node& node)
      : out_(writer), graph_(graph), node_(node) {
    for (const int input : node.inputs) inputs_.push_back(names[input]);
    if (node.has_int8_weight()) inputs_ = int8_operands(inputs_[0]);
  }

  std::string run() {
    if (node_.op->to_onnx == nullptr) fail("it has no ONNX form");
    const auto& [inner, activation, quant, stretch] = node_.stage;
    std::string x = stretched(rounded(promoted_op(), inner), 0);
    // Limits that the quantisation implies are left out, which lets runtimes fuse the layer.
    const kernels::ActivationInfo& info = activation.info();
    const bool implied = info.int8 == Int8Form::Limits && quant && quant->zero_point == 0 &&
                         info.low <= 0 && info.high / quant->scale > 254.6F;
    if (!implied) x = activation.to_onnx(*this, x);
    return rounded(stretched(x, 1), quant);
  }

  const Settings& settings() const override { return node_.settings; }
  std::size_t input_count() const override { return inputs_.size(); }
  Tensor input_values(std::size_t index) const override { return source(index).constant; }
  int input_rank(std::size_t index) const override {
    return static_cast<int>(source(index).shape.size());
  }

  DType input_dtype(std::size_t index) const override {
    const detail::SessionRules& rules = node_.rules();
    if (rules.dtypes != DTypeRule::Promoted || static_cast<int>(index) == rules.index_input) {
      return source(index).dtype;
    }
    return node_.dtype == DType::Bool ? DType::Int64 : node_.dtype;
  }

  std::string input(std::size_t index) override {
    std::string& name = inputs_.at(index);
    return name.empty() ? name = constant(source(index).constant) : name;
  }

  bool is_dynamic(std::size_t index, int axis) const override {
    return graph_.is_dynamic(node_.inputs.at(index),
                             wrap_axis("is_dynamic", axis, input_rank(index)));
  }

  std::int64_t input_size(std::size_t index, int axis) const override {
    if (is_dynamic(index, axis)) fail("it needs the size of axis {}, which is dynamic", axis);
    return source(index).shape[wrap_axis("input_size", axis, input_rank(index))];
  }

  std::string op(const std::string& type, const Names& inputs,
                 const Attributes& attributes = {}) override {
    // A pool runs in int8 only if the rounding follows it at once.
    if (type == "Flatten" && node_.stage.quant)
      return out_.op(type, {rounded(inputs[0], node_.stage.quant)});
    return out_.op(type, inputs, attributes);
  }

  std::string constant(const Tensor& values) override {
    check_defined("OnnxBuilder::constant", "the tensor", values);
    const Shape& shape = values.shape();
    if (is_floating(values.dtype())) return out_.constant(values.to_vector<float>(), shape);
    if (values.dtype() == DType::Int64)
      return out_.constant(values.to_vector<std::int64_t>(), shape);
    const std::string bytes = out_.constant(values.to_vector<std::uint8_t>(), shape);
    return values.dtype() == DType::Bool ? cast(bytes, DType::Bool) : bytes;
  }

  std::string cast(const std::string& value, DType dtype) override {
    return out_.cast(value, dtype);
  }

 private:
  /// The op's ONNX form, between the conversions that its `DTypeRule` promises.
  std::string promoted_op() {
    if (node_.rules().dtypes != DTypeRule::Promoted) return node_.op->to_onnx(*this);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (input_dtype(i) != source(i).dtype) inputs_[i] = cast(input(i), input_dtype(i));
    }
    const std::string result = node_.op->to_onnx(*this);
    return node_.dtype == DType::Bool ? cast(result, DType::Bool) : result;
  }

  Names int8_operands(std::string x) {
    const kernels::Layer layer = layer_of(graph_.nodes, node_);
    Tensor steps = source(1).constant.to(DType::Float32) - kWeightZero;
    // A stored graph may hold weights that saturate. Their halves cannot, and give the same sums.
    if (can_saturate(source(1).constant, layer.groups)) {
      const Tensor half = (steps / 2).to(DType::Int64).to(DType::Float32);
      steps = cat({half, steps - half}, 1);
      x = each_group_twice(x, layer.groups);
    }
    const Shape whole = steps.to_vector<std::int64_t>();
    const std::vector<std::int8_t> weight(whole.begin(), whole.end());
    const Shape channels = {layer.out_channels};
    const Attributes by_channel = {{"axis", std::int64_t{0}}};
    return {x,
            op("DequantizeLinear",
               {out_.constant(weight, steps.shape()), constant(layer.scales),
                out_.constant(std::vector<std::int8_t>(channels[0]), channels)},
               by_channel),
            op("DequantizeLinear",
               {out_.constant(layer.integer_bias(), channels),
                constant(layer.scales * layer.input_quant.value().scale)},
               by_channel)};
  }

  /// Bytes [N, groups * C, ...] -> [N, groups * 2 * C, ...]
  std::string each_group_twice(const std::string& x, std::int64_t groups) {
    const std::int64_t width = source(1).shape[1];
    Shape channels(groups * 2 * width);
    for (std::int64_t i = 0; i < std::ssize(channels); ++i) {
      channels[i] = i / (2 * width) * width + i % width;
    }
    return rounded(op("Gather", {x, list(channels)}, {{"axis", std::int64_t{1}}}),
                   source(0).stage.quant);
  }

  std::string stretched(const std::string& x, int side) {
    if (!node_.stage.stretch.defined()) return x;
    const Tensor factors = node_.stage.stretch[side];
    if (!node_.stage.inner_quant && allclose(factors, ones({}), {0, 0})) return x;
    return op("Mul", {x, constant(per_output(factors, static_cast<int>(node_.shape.size()) - 1))});
  }

  std::string rounded(const std::string& x, const std::optional<QuantParams>& quant) {
    if (!quant) return x;
    const std::string scale = scalar(quant->scale);
    const std::string zero = constant(full({}, quant->zero_point, DType::UInt8));
    return out_.op("DequantizeLinear", {out_.op("QuantizeLinear", {x, scale, zero}), scale, zero});
  }

  const Node& source(std::size_t index) const { return graph_.nodes[node_.inputs.at(index)]; }

  OnnxWriter& out_;
  const SizedNodes& graph_;
  const Node& node_;
  Names inputs_;  // Empty for a constant that has not been written.
};

}  // namespace

OnnxWriter::Names write_nodes(OnnxWriter& writer, const SizedNodes& graph,
                              OnnxWriter::Names names) {
  while (names.size() < graph.nodes.size()) {
    const Node& node = graph.nodes[names.size()];
    writer.enter(node.layer);
    try {
      names.push_back(node.computes() ? NodeExport(writer, graph, names, node).run() : "");
    } catch (const Error& error) {
      fail("export_onnx: {}{} cannot be exported: {}", node.op->name,
           node.layer.empty() ? "" : " in layer " + node.layer, error.what());
    }
  }
  writer.enter("");
  OnnxWriter::Names outputs;
  for (const int output : outputs_of(graph.nodes)) outputs.push_back(names[output]);
  return outputs;
}

std::vector<OnnxOutput> write_postprocess(OnnxWriter& writer, const SizedNodes& graph,
                                          const OnnxWriter::Names& outputs,
                                          const OnnxPostprocess& postprocess) {
  const Node node = {&kOutputsOp, outputs_of(graph.nodes)};
  OnnxWriter::Names names(graph.nodes.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) names[node.inputs[i]] = outputs[i];
  NodeExport builder(writer, graph, names, node);
  return postprocess(builder);
}

}  // namespace linnet::deploy
