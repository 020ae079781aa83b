#include "deploy/src/eager.h"

#include <linnet/activation.h>
#include <linnet/conv.h>
#include <linnet/indexing.h>
#include <linnet/matmul.h>
#include <linnet/pooling.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include "core/src/check.h"

namespace linnet::deploy {
namespace {

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Tensor&, const Tensor&);
using Reduction = Tensor (*)(const Tensor&, const std::vector<int>&, bool);

/// sample [1, ...] -> [N, ...]
Tensor repeat_for_batch(const Tensor& batch, const Tensor& sample) {
  Shape shape = sample.shape();
  if (shape.empty() || shape[0] != 1) fail("batched: the constant {} is not one sample", shape);
  shape[0] = batch.size(0);
  return expand(sample, shape);
}

const std::map<std::string_view, Unary>& unary_ops() {
  static const std::map<std::string_view, Unary> ops = {
      {"identity", [](const Tensor& x) { return x; }},
      {"global_avg_pool", global_avg_pool},
      {"exp", exp},
      {"log", log},
      {"sqrt", sqrt},
      {"abs", abs},
      {"sigmoid", sigmoid},
      {"tanh", tanh},
      {"silu", silu},
      {"gelu", [](const Tensor& x) { return gelu(x); }},
      {"gelu_tanh", [](const Tensor& x) { return gelu(x, GeluApproximation::Tanh); }}};
  return ops;
}

const std::map<std::string_view, Binary>& binary_ops() {
  static const std::map<std::string_view, Binary> ops = {
      {"add", linnet::operator+ },
       {"sub", linnet::operator- },
        {"mul", linnet::operator* },
         {"div", linnet::operator/ },
          {"pow", pow},
          {"maximum", maximum},
          {"minimum", minimum},
          {"matmul", matmul},
          {"batched", repeat_for_batch},
          {"leaky_relu",
           [](const Tensor& x, const Tensor& k) { return leaky_relu(x, k.item<double>()); }},
          {"embedding", [](const Tensor& x, const Tensor& table) { return embedding(x, table); }}};
  return ops;
}

void expect_inputs(const Node& node, std::size_t count) {
  if (node.inputs.size() != count) {
    fail("{}: it has {} inputs, but takes {}", node.op, node.inputs.size(), count);
  }
}

/// Counted from the front, and never the batch's.
int checked_axis(const Node& node, std::int64_t axis) {
  if (axis < 1 || axis > 64) fail("{}: it cannot work along axis {}", node.op, axis);
  return static_cast<int>(axis);
}

Tensor run_layer(const Node& node, const std::vector<Tensor>& in) {
  expect_inputs(node, node.has_int8_weight() ? 4 : 3);
  Tensor weight = in[1];
  if (node.has_int8_weight()) {
    weight = (weight.to(DType::Float32) - kWeightZero) * per_output(in[3], weight.dim());
  }
  if (node.op == "linear") {
    check_rank(node.op, "input", in[0], 2);
    return linear(in[0], weight, in[2]);
  }
  if (node.op == "conv") {
    return conv2d(in[0], weight, in[2],
                  {node.pair("stride"), node.padding(), node.pair("dilation"),
                   node.number("groups"), ConvAlgorithm::Auto});
  }
  return conv_transpose2d(in[0], weight, in[2],
                          {node.pair("stride"), node.padding(), node.pair("output_padding"),
                           node.pair("dilation"), node.number("groups")});
}

Tensor run_op(const Node& node, const std::vector<Tensor>& in) {
  static const std::map<std::string_view, Reduction> reductions = {
      {"sum", sum}, {"mean", mean}, {"max", max}, {"min", min}};
  const std::string& op = node.op;
  const auto axis = [&] { return checked_axis(node, node.number("axis")); };
  if (node.is_weighted() || op == "conv_transpose") return run_layer(node, in);
  if (op == "cat") return cat(in, axis());

  expect_inputs(node, binary_ops().contains(op) || op == "pad" || op == "gather" ? 2 : 1);
  const Tensor& x = in[0];
  if (unary_ops().contains(op)) return unary_ops().at(op)(x);
  if (binary_ops().contains(op)) return binary_ops().at(op)(x, in[1]);
  if (op == "pad") return pad(x, node.list("amounts"), {.value = in[1].item<double>()});
  if (op == "gather") return index_select(x, axis(), in[1]);
  if (op == "softmax") return softmax(x, axis());
  if (op == "log_softmax") return log_softmax(x, axis());
  if (op == "slice") {
    return slice(x, axis(), node.number("begin"), node.number("end"), node.number("step"));
  }
  if (op == "max_pool") {
    return max_pool2d(x, node.pair("kernel"),
                      {node.pair("stride"), node.padding(), node.number("ceil_mode") != 0});
  }
  if (op == "avg_pool") {
    return avg_pool2d(x, node.pair("kernel"),
                      {node.pair("stride"), node.padding(), node.number("ceil_mode") != 0,
                       node.number("count_include_pad") != 0});
  }
  if (op == "reshape" || op == "expand") {
    Shape shape = node.list("sizes");
    shape.insert(shape.begin(), -1);
    return op == "reshape" ? reshape(x, shape) : expand(x, shape);
  }
  if (op != "permute" && !reductions.contains(op)) fail("there is no op \"{}\"", op);
  std::vector<int> axes(op == "permute" ? 1 : 0);
  for (const std::int64_t each : node.list("axes")) axes.push_back(checked_axis(node, each));
  if (axes.empty()) fail("{}: it has no axes", op);
  return op == "permute" ? permute(x, axes) : reductions.at(op)(x, axes, true);
}

}  // namespace

Tensor run_node(const Node& node, const std::vector<Tensor>& inputs) {
  Tensor result = run_op(node, inputs);
  switch (node.ending.activation) {
    case Activation::Relu:
      return relu(result);
    case Activation::Relu6:
      return relu6(result);
    case Activation::Hardswish:
      return hardswish(result);
    case Activation::Hardsigmoid:
      return hardsigmoid(result);
    default:
      return result;
  }
}

Shape infer_shape(const Nodes& nodes, const Node& node) {
  std::vector<Tensor> inputs;
  for (const int index : node.inputs) {
    const Node& input = nodes[index];
    inputs.push_back(input.is_constant() ? input.constant : zeros(input.shape, input.dtype));
  }
  const Tensor result = run_node(node, inputs);
  if (result.dtype() != DType::Float32 || result.numel() == 0 || result.dim() == 0) {
    fail("{}: its result is {} {}, but must be float32, batched and not empty", node.op,
         result.dtype(), result.shape());
  }
  return result.shape();
}

Tensor run_nodes(const Nodes& nodes, const Tensor& input,
                 const std::function<void(int, const Tensor&)>& visit) {
  const NoGrad no_grad;
  std::vector<int> uses_left = use_counts(nodes);
  std::vector<Tensor> results;
  for (const Node& node : nodes) {
    std::vector<Tensor> inputs;
    for (const int index : node.inputs) {
      inputs.push_back(results[index]);
      if (--uses_left[index] == 0) results[index] = {};
    }
    results.push_back(results.empty()      ? input.to(node.dtype)
                      : node.is_constant() ? node.constant
                                           : run_node(node, inputs));
    if (visit && !node.is_constant()) visit(static_cast<int>(results.size()) - 1, results.back());
  }
  return results.back();
}

Tensor per_output(const Tensor& values, int rank) {
  Shape shape(std::max(rank, 1), 1);
  shape[0] = values.numel();
  return reshape(values, shape);
}

}  // namespace linnet::deploy
