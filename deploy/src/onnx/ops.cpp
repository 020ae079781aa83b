// Each node as ONNX operators.
#include <linnet/view.h>

#include <algorithm>
#include <numbers>

#include "core/src/check.h"
#include "deploy/src/eager.h"
#include "deploy/src/onnx/writer.h"

namespace linnet::deploy {
namespace {

using Attributes = OnnxWriter::Attributes;

class NodeExport {
 public:
  NodeExport(OnnxWriter& writer, const Nodes& nodes, const OnnxWriter::Names& names,
             const Node& node)
      : out_(writer), nodes_(nodes), names_(names), node_(node) {}

  std::string run() {
    const auto& [inner, activation, grid, stretch] = node_.ending;
    std::string x = rounded(operation(), inner);
    // A ReLU that the grid implies is left out, which lets runtimes fuse the layer.
    const bool starts_at_zero = grid && grid->zero_point == 0;
    if (activation == Activation::Relu && !starts_at_zero) x = out_.op("Relu", {x});
    if (activation == Activation::Relu6 && !(starts_at_zero && 6 / grid->scale > 254.6F)) {
      x = out_.op("Clip", {x, out_.scalar(0), out_.scalar(6)});
    }
    x = stretched(x, 0);
    if (activation == Activation::Hardswish) x = out_.op("HardSwish", {x});
    if (activation == Activation::Hardsigmoid)
      x = out_.op("HardSigmoid", {x}, {{"alpha", 1.F / 6}});
    return rounded(stretched(x, 1), grid);
  }

 private:
  std::string operation() {
    static const std::map<std::string_view, std::string> plain = {
        {"add", "Add"},         {"sub", "Sub"},
        {"mul", "Mul"},         {"div", "Div"},
        {"pow", "Pow"},         {"maximum", "Max"},
        {"minimum", "Min"},     {"exp", "Exp"},
        {"log", "Log"},         {"sqrt", "Sqrt"},
        {"abs", "Abs"},         {"sigmoid", "Sigmoid"},
        {"tanh", "Tanh"},       {"matmul", "MatMul"},
        {"softmax", "Softmax"}, {"log_softmax", "LogSoftmax"},
        {"cat", "Concat"},      {"gather", "Gather"}};
    static const std::map<std::string_view, std::string> reductions = {
        {"mean", "ReduceMean"}, {"max", "ReduceMax"}, {"min", "ReduceMin"}};
    const std::string& op = node_.op;
    if (plain.contains(op)) {
      OnnxWriter::Names inputs(node_.inputs.size());
      for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = input(i);
      const bool has_axis = op == "cat" || op == "gather" || op.ends_with("softmax");
      return out_.op(plain.at(op), inputs,
                     has_axis ? Attributes{{"axis", node_.number("axis")}} : Attributes());
    }
    std::string x = input(0);
    if (op == "identity") return x;
    if (node_.is_weighted() || op == "conv_transpose") return layer(x);
    if (op == "max_pool" || op == "avg_pool") return pool(x);
    if (op == "global_avg_pool") {
      return out_.op("Flatten", {rounded(out_.op("GlobalAveragePool", {x}), node_.ending.grid)});
    }
    if (op == "embedding") return out_.op("Gather", {input(1), x});
    if (op == "leaky_relu")
      return out_.op("LeakyRelu", {x}, {{"alpha", source(1).constant.item<float>()}});
    if (op == "silu") return out_.op("Mul", {x, out_.op("Sigmoid", {x})});
    if (op == "gelu" || op == "gelu_tanh") return gelu(x);
    if (op == "sum") return out_.op("ReduceSum", {x, out_.list(node_.list("axes"))});
    if (reductions.contains(op))
      return out_.op(reductions.at(op), {x}, {{"axes", node_.list("axes")}});
    return movement(x);
  }

  std::string movement(const std::string& x) {
    const auto after = [](std::int64_t first, Shape rest) {
      rest.insert(rest.begin(), first);
      return rest;
    };
    const Shape sizes(node_.shape.begin() + 1, node_.shape.end());
    if (node_.op == "batched") {
      const std::string batch = out_.op("Gather", {out_.op("Shape", {x}), out_.list({0})});
      const std::string shape =
          sizes.empty() ? batch
                        : out_.op("Concat", {batch, out_.list(sizes)}, {{"axis", std::int64_t{0}}});
      return out_.op("Expand", {input(1), shape});
    }
    if (node_.op == "reshape") return out_.op("Reshape", {x, out_.list(after(-1, sizes))});
    if (node_.op == "expand") return out_.op("Expand", {x, out_.list(after(1, sizes))});
    if (node_.op == "permute")
      return out_.op("Transpose", {x}, {{"perm", after(0, node_.list("axes"))}});
    if (node_.op == "slice") {
      return out_.op("Slice", {x, out_.list(node_.list("begin")), out_.list(node_.list("end")),
                               out_.list(node_.list("axis")), out_.list(node_.list("step"))});
    }
    // A pad. ONNX lists the starts of all the axes, first to last, and then their ends.
    const Shape& amounts = node_.list("amounts");
    const std::size_t rank = node_.shape.size();
    Shape pads(2 * rank);
    for (std::size_t i = 0; i < amounts.size(); ++i)
      pads[i % 2 * rank + rank - 1 - i / 2] = amounts[i];
    // ONNX Runtime merges a pad of plain zeros into a pool's own padding, which means otherwise.
    const auto value = source(1).constant.item<float>();
    const auto pools_it = [&](const Node& other) {
      return other.op.ends_with("pool") && &nodes_[other.inputs[0]] == &node_;
    };
    const bool hidden = value == 0 && std::any_of(nodes_.begin(), nodes_.end(), pools_it);
    return out_.op("Pad", {x, out_.list(pads), out_.scalar(hidden ? -0.F : value)});
  }

  std::string layer(const std::string& x) {
    const OnnxWriter::Names inputs =
        node_.has_int8_weight() ? int8_operands(x) : OnnxWriter::Names{x, input(1), input(2)};
    if (node_.op == "linear") return out_.op("Gemm", inputs, {{"transB", std::int64_t{1}}});
    const Padding padding = node_.padding();
    const Shape& weight = source(1).shape;
    Attributes attributes = {
        {"kernel_shape", Shape{weight[2], weight[3]}},
        {"strides", node_.list("stride")},
        {"pads", Shape{padding.top, padding.left, padding.bottom, padding.right}},
        {"dilations", node_.list("dilation")},
        {"group", node_.number("groups")}};
    if (node_.op == "conv") return out_.op("Conv", inputs, attributes);
    // ONNX Runtime mishandles an output padding of a stride or more, so it comes off the pads.
    auto& pads = std::get<Shape>(attributes["pads"]);
    Shape extra = node_.list("output_padding");
    for (const int axis : {0, 1}) {
      const std::int64_t both = std::min(extra[axis], pads[2 + axis]);
      pads[2 + axis] -= both;
      if ((extra[axis] -= both) >= node_.list("stride")[axis]) {
        fail(
            "export_onnx: the output_padding of layer \"{}\" exceeds its padding by a stride or "
            "more",
            node_.layer);
      }
    }
    attributes["output_padding"] = extra;
    return out_.op("ConvTranspose", inputs, attributes);
  }

  OnnxWriter::Names int8_operands(const std::string& x) {
    const std::vector<std::uint8_t> bytes = source(1).constant.to_vector<std::uint8_t>();
    std::vector<std::int8_t> weight(bytes.size());
    std::transform(bytes.begin(), bytes.end(), weight.begin(),
                   [](int byte) { return static_cast<std::int8_t>(byte - kWeightZero); });
    std::vector<float> bias_scales = source(3).constant.to_vector<float>();
    for (float& scale : bias_scales) scale *= source(0).ending.grid.value().scale;
    const Shape channels = source(3).shape;
    const Attributes by_channel = {{"axis", std::int64_t{0}}};
    return {x,
            out_.op("DequantizeLinear",
                    {out_.constant(weight, source(1).shape), input(3),
                     out_.constant(std::vector<std::int8_t>(channels[0]), channels)},
                    by_channel),
            out_.op("DequantizeLinear",
                    {out_.constant(integer_bias(nodes_, node_), channels),
                     out_.constant(bias_scales, channels)},
                    by_channel)};
  }

  /// Runtimes disagree on ceil_mode, so the last window's overhang is written as more padding.
  std::string pool(const std::string& input) {
    const Window window = window_of(node_, source(0).shape, node_.pair("kernel"));
    const auto overhang = [](const WindowAxis& axis) {
      return std::max<std::int64_t>(
          axis.position(axis.output - 1, axis.taps) - axis.input - axis.pad_after, 0);
    };
    const auto& [y, x] = window;
    Attributes attributes = {
        {"kernel_shape", node_.list("kernel")},
        {"strides", node_.list("stride")},
        {"pads", Shape{y.pad, x.pad, y.pad_after + overhang(y), x.pad_after + overhang(x)}}};
    if (node_.op == "max_pool") return out_.op("MaxPool", {input}, attributes);
    attributes["count_include_pad"] = node_.number("count_include_pad");
    std::string means = out_.op("AveragePool", {input}, attributes);
    if (node_.number("count_include_pad") == 0) return means;
    // The overhang must not count as the padding does.
    for (const WindowAxis* axis : {&y, &x}) {
      if (overhang(*axis) == 0) continue;
      std::vector<float> factors(axis->output, 1);
      factors.back() =
          static_cast<float>(axis->taps) / static_cast<float>(axis->taps - overhang(*axis));
      means = out_.op("Mul", {means, out_.constant(factors, axis == &y ? Shape{y.output, 1}
                                                                       : Shape{x.output})});
    }
    return means;
  }

  std::string gelu(const std::string& x) {
    const auto times = [&](const std::string& a, const std::string& b) {
      return out_.op("Mul", {a, b});
    };
    std::string curve;
    if (node_.op == "gelu") {
      curve = out_.op("Erf", {out_.op("Div", {x, out_.scalar(std::numbers::sqrt2_v<float>)})});
    } else {
      const std::string cubic =
          out_.op("Add", {x, times(times(times(x, x), x), out_.scalar(0.044715F))});
      curve = out_.op("Tanh", {times(cubic, out_.scalar(std::numbers::sqrt2_v<float> *
                                                        std::numbers::inv_sqrtpi_v<float>))});
    }
    return times(times(x, out_.op("Add", {curve, out_.scalar(1)})), out_.scalar(0.5F));
  }

  std::string stretched(const std::string& x, int side) {
    if (!node_.ending.stretch.defined()) return x;
    const Tensor factors =
        per_output(select(node_.ending.stretch, 0, side), static_cast<int>(node_.shape.size()) - 1);
    return out_.op("Mul", {x, out_.constant(factors.to_vector<float>(), factors.shape())});
  }

  std::string rounded(const std::string& x, const std::optional<Grid>& grid) {
    if (!grid) return x;
    const std::string scale = out_.scalar(grid->scale);
    const std::string zero =
        out_.constant<std::uint8_t>({static_cast<std::uint8_t>(grid->zero_point)}, {});
    return out_.op("DequantizeLinear", {out_.op("QuantizeLinear", {x, scale, zero}), scale, zero});
  }

  const Node& source(std::size_t index) const { return nodes_[node_.inputs[index]]; }

  std::string input(std::size_t index) {
    const Node& node = source(index);
    if (!node.is_constant()) return names_[node_.inputs[index]];
    return node.dtype == DType::Int64
               ? out_.constant(node.constant.to_vector<std::int64_t>(), node.shape)
               : out_.constant(node.constant.to_vector<float>(), node.shape);
  }

  OnnxWriter& out_;
  const Nodes& nodes_;
  const OnnxWriter::Names& names_;
  const Node& node_;
};

}  // namespace

std::string write_nodes(OnnxWriter& writer, const Nodes& nodes, const std::string& input) {
  OnnxWriter::Names names = {input};
  for (auto node = nodes.begin() + 1; node != nodes.end(); ++node) {
    writer.enter(node->layer);
    names.push_back(node->is_constant() ? "" : NodeExport(writer, nodes, names, *node).run());
  }
  writer.enter("");
  return names.back();
}

}  // namespace linnet::deploy
