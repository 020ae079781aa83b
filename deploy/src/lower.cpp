#include "deploy/src/lower.h"

#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/pooling.h>
#include <linnet/upsample.h>
#include <linnet/view.h>

#include <algorithm>
#include <set>

#include "core/src/check.h"
#include "core/src/strides.h"
#include "deploy/src/eager.h"

namespace linnet::deploy {
namespace {

using Settings = std::map<std::string, Shape>;

/// Appends the nodes of one call. Each function returns the node that holds its result.
class CallLowering {
 public:
  CallLowering(Nodes& nodes, const std::vector<int>& results, const Call& call)
      : nodes_(nodes), results_(results), call_(call) {}

  int run() {
    static const std::set<std::string_view> unary = {
        "exp",  "log",  "sqrt", "abs",       "sigmoid",
        "tanh", "silu", "gelu", "gelu_tanh", "global_avg_pool"};
    static const std::set<std::string_view> binary = {"add", "sub",     "mul",
                                                      "div", "maximum", "minimum"};
    const std::string& op = call_.op;
    if (op == "embedding") return add(op, {operand(0), constant(fixed(1))});
    for (const Operand& each : call_.operands) {
      if (each.call >= 0 && nodes_[results_[each.call]].dtype != DType::Float32) {
        refuse(call_, "takes integers, which in a graph only an embedding can");
      }
    }
    if (!is_floating(call_.dtype)) refuse(call_, "cannot be captured");

    if (op == "contiguous" || op == "clone" || op == "to") return operand(0);
    if (unary.contains(op)) return add(op, {operand(0)});
    if (binary.contains(op)) return add(op, {aligned(0), aligned(1)});
    if (activation_named(op) != Activation::None) {
      return append({"identity", {operand(0)}, {}, {.activation = activation_named(op)}});
    }
    if (op == "neg") return add("mul", {operand(0), scalar(-1)});
    if (op == "leaky_relu") return add(op, {operand(0), scalar(real("negative_slope"))});
    if (op == "clamp")
      return add("minimum", {add("maximum", {operand(0), operand(1)}), operand(2)});
    if (op == "pow" && call_.operands.size() == 2) return add(op, {aligned(0), aligned(1)});
    if (op == "pow") return add(op, {operand(0), scalar(real("exponent"))});

    if (op == "conv2d" || op == "conv1d" || op == "conv_transpose2d") return convolution();
    if (op == "linear") return product(operand(0), fixed(1), fixed(2));
    if (op == "matmul") return matrix_product();
    if (op == "max_pool2d" || op == "avg_pool2d") return pool();
    if (op == "upsample" || op == "adaptive_avg_pool2d") return resampling();
    if (op == "batch_norm") return batch_norm();
    if (op == "layer_norm" || op == "group_norm") return grouped_norm();

    if (op == "softmax" || op == "log_softmax") return add(op, {operand(0)}, {{"axis", {axis()}}});
    if (op == "sum" || op == "mean" || op == "max" || op == "min") {
      return reshaped(add(op, {operand(0)}, {{"axes", axes()}}), call_.shape);
    }
    if (op == "var") return variance();
    return movement();
  }

 private:
  int movement() {
    const std::string& op = call_.op;
    if (op == "reshape") return reshaped(operand(0), call_.shape);
    if (op == "expand") return add(op, {aligned(0)}, {{"sizes", after_batch(call_.shape)}});
    if (op == "permute") {
      Shape order = attribute<Shape>("axes");
      for (std::int64_t& each : order) each = each < 0 ? each + std::ssize(order) : each;
      if (order[0] != 0) refuse(call_, "moves the batch axis");
      return add(op, {operand(0)}, {{"axes", after_batch(order)}});
    }
    if (op == "slice") {
      return add(op, {operand(0)},
                 {{"axis", {axis()}},
                  {"begin", {attribute<std::int64_t>("begin")}},
                  {"end", {attribute<std::int64_t>("end")}},
                  {"step", {attribute<std::int64_t>("step")}}});
    }
    if (op == "cat") {
      std::vector<int> parts(call_.operands.size());
      for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = operand(i);
      return add(op, parts, {{"axis", {axis()}}});
    }
    if (op == "index_select") return gather(operand(0), axis(), fixed(1));
    if (op == "pad") return padding();
    refuse(call_, "cannot be captured");
  }

  Settings window() const {
    return {{"stride", attribute<Shape>("stride", {{1, 1}})},
            {"padding", attribute<Shape>("padding", {{0, 0, 0, 0}})}};
  }

  int convolution() {
    const bool transposed = call_.op == "conv_transpose2d";
    Settings settings = window();
    settings["dilation"] = attribute<Shape>("dilation", {{1, 1}});
    settings["groups"] = {attribute<std::int64_t>("groups", 1)};
    // A sequence is an image of one column.
    const Tensor weight = call_.op == "conv1d" ? unsqueeze(fixed(1), 3) : fixed(1);
    Shape image = shape_of(operand(0));
    image.resize(4, 1);
    const Tensor bias = fixed(2).defined() ? fixed(2) : zeros({call_.shape[1]});
    Node node = {transposed ? "conv_transpose" : "conv",
                 {reshaped(operand(0), image), constant(weight), constant(bias)},
                 settings};
    if (transposed) {
      const Shape& padding = settings["padding"];
      for (const int i : {0, 1}) {
        const std::int64_t reach = (image[2 + i] - 1) * settings["stride"][i] +
                                   (weight.size(2 + i) - 1) * settings["dilation"][i] + 1;
        node.settings["output_padding"].push_back(call_.shape[2 + i] - reach + padding[2 * i] +
                                                  padding[2 * i + 1]);
      }
    }
    return reshaped(append(node), call_.shape);
  }

  /// x [..., K], weight [O, K] -> [..., O]
  int product(int x, const Tensor& weight, const Tensor& bias = {}) {
    Shape shape = shape_of(x);
    const int rows = reshaped(x, {element_count(shape) / shape.back(), shape.back()});
    shape.back() = weight.size(0);
    const int shift = constant(bias.defined() ? bias : zeros({weight.size(0)}));
    return reshaped(add("linear", {rows, constant(weight), shift}), shape);
  }

  int matrix_product() {
    const Tensor& right = call_.operands.at(1).constant;
    if (right.defined() && right.dim() <= 2) {
      const Tensor weight = right.dim() == 1 ? unsqueeze(right, 0) : transpose(right, 0, 1);
      return reshaped(product(operand(0), weight), call_.shape);
    }
    if (call_.shape.size() < 3) refuse(call_, "mixes the samples of a batch");
    return add("matmul", {aligned(0), aligned(1)});
  }

  int pool() {
    Node node = {call_.op == "max_pool2d" ? "max_pool" : "avg_pool", {operand(0)}, window()};
    node.settings["kernel"] = attribute<Shape>("kernel");
    if (node.op == "avg_pool") {
      node.settings["count_include_pad"] = {attribute<std::int64_t>("count_include_pad", 1)};
    }
    node.settings["ceil_mode"] = {1};
    const Window ceiled = window_of(node, shape_of(operand(0)), node.pair("kernel"));
    const auto overhangs = [](const WindowAxis& axis) {
      return axis.position(axis.output - 1, axis.taps - 1) >= axis.input + axis.pad_after;
    };
    if (ceiled.y.output != call_.shape[2] || ceiled.x.output != call_.shape[3] ||
        !(overhangs(ceiled.y) || overhangs(ceiled.x))) {
      node.settings["ceil_mode"] = {0};
    }
    return append(node);
  }

  /// Each axis is a matrix, which the op itself shows when it is given an identity.
  int resampling() {
    int x = operand(0);
    if (call_.op != "upsample" && call_.shape[2] * call_.shape[3] == 1) {
      return reshaped(add("global_avg_pool", {x}), call_.shape);
    }
    const bool nearest = call_.op == "upsample" && attribute<std::int64_t>("bilinear") == 0;
    for (const int along : {3, 2}) {
      const std::int64_t from = shape_of(operand(0))[along];
      const std::int64_t to = call_.shape[along];
      const Tensor positions = arange(from, DType::Float32);
      if (nearest) {
        x = gather(x, along, resample_lines(positions, to).to(DType::Int64));
        continue;
      }
      const Tensor matrix = resample_lines(eq(unsqueeze(positions, 1), positions), to);
      x = product(x, transpose(reshape(matrix, {from, to}), 0, 1));
      x = add("permute", {x}, {{"axes", {1, 3, 2}}});
    }
    return x;
  }

  /// [..., from] -> flat [... * to]
  Tensor resample_lines(const Tensor& lines, std::int64_t to) const {
    // A scale applies to both axes, so the lines get enough height to survive it.
    const double scale = attribute<double>("scale", 0);
    const std::int64_t height = scale > 0 ? static_cast<std::int64_t>(1 / scale) + 1 : 1;
    const Tensor images =
        expand(reshape(lines.to(DType::Float32), {-1, 1, 1, lines.size(-1)}), {-1, 1, height, -1});
    if (call_.op != "upsample") return flatten(adaptive_avg_pool2d(images, {1, to}));
    const bool bilinear = attribute<std::int64_t>("bilinear") != 0;
    const Tensor resized =
        upsample(images, {.size = scale > 0 ? 0 : Size2d(1, to),
                          .scale = scale,
                          .mode = bilinear ? UpsampleMode::Bilinear : UpsampleMode::Nearest,
                          .align_corners = attribute<std::int64_t>("align_corners") != 0});
    return flatten(select(resized, 2, 0));
  }

  int batch_norm() {
    if (attribute<std::int64_t>("training") != 0) {
      refuse(call_, "uses the batch's statistics, and so mixes its samples");
    }
    Tensor scale = 1 / sqrt(fixed(4).to(DType::Float64) + real("eps"));
    if (fixed(1).defined()) scale = scale * fixed(1);
    Tensor shift = -scale * fixed(3);
    if (fixed(2).defined()) shift = shift + fixed(2);
    return affine(operand(0), per_channel(scale), per_channel(shift));
  }

  int grouped_norm() {
    const bool by_layer = call_.op == "layer_norm";
    const std::int64_t count = element_count(call_.shape);
    const std::int64_t lines = by_layer ? count / element_count(attribute<Shape>("shape"))
                                        : call_.shape[0] * attribute<std::int64_t>("groups");
    const int gaps = centred(reshaped(operand(0), {lines, count / lines}), {1});
    const int spread = add("mean", {add("mul", {gaps, gaps})}, {{"axes", {1}}});
    const int deviation = add("sqrt", {add("add", {spread, scalar(real("eps"))})});
    const int normalised = reshaped(add("div", {gaps, deviation}), call_.shape);
    return by_layer ? affine(normalised, fixed(1), fixed(2))
                    : affine(normalised, per_channel(fixed(1)), per_channel(fixed(2)));
  }

  int variance() {
    const int gaps = centred(operand(0), axes());
    const int squares = add("sum", {add("mul", {gaps, gaps})}, {{"axes", axes()}});
    const std::int64_t terms = element_count(shape_of(gaps)) / element_count(call_.shape);
    const double divisor = std::max(0.0, static_cast<double>(terms) - real("correction"));
    return reshaped(add("div", {squares, scalar(divisor)}), call_.shape);
  }

  int padding() {
    Shape amounts = attribute<Shape>("amounts");
    const auto rank = std::ssize(call_.shape);
    amounts.resize(2 * rank);
    if (amounts[2 * rank - 2] != 0 || amounts[2 * rank - 1] != 0) {
      refuse(call_, "mixes the samples of a batch");
    }
    const auto mode = static_cast<PadMode>(attribute<std::int64_t>("mode"));
    int x = operand(0);
    if (mode == PadMode::Constant)
      return add("pad", {x, scalar(real("value"))}, {{"amounts", amounts}});
    for (std::int64_t along = 1; along < rank; ++along) {
      const Shape ends = {amounts[2 * (rank - 1 - along)], amounts[2 * (rank - 1 - along) + 1]};
      if (ends != Shape{0, 0}) x = gather(x, along, pad(arange(shape_of(x)[along]), ends, {mode}));
    }
    return x;
  }

  int centred(int x, const Shape& along) {
    return add("sub", {x, add("mean", {x}, {{"axes", along}})});
  }

  int affine(int x, const Tensor& scale, const Tensor& shift) {
    if (scale.defined()) x = add("mul", {x, constant(scale)});
    return shift.defined() ? add("add", {x, constant(shift)}) : x;
  }

  Tensor per_channel(const Tensor& values) const {
    return values.defined() ? per_output(values, static_cast<int>(call_.shape.size()) - 1) : values;
  }

  int gather(int x, std::int64_t along, const Tensor& indices) {
    const int entries =
        append({.op = "constant", .dtype = DType::Int64, .constant = indices.clone()});
    return add("gather", {x, entries}, {{"axis", {along}}});
  }

  int reshaped(int x, const Shape& shape) {
    return shape_of(x) == shape ? x : add("reshape", {x}, {{"sizes", after_batch(shape)}});
  }

  // The call's operands and attributes.

  int operand(std::size_t index) {
    const Operand& given = given_operand(index);
    if (given.call >= 0) return results_[given.call];
    const int values = constant(given.constant);
    return given.for_each_sample ? add("batched", {0, values}) : values;
  }

  /// An operand that broadcasts, whose batch axis has to meet the result's.
  int aligned(std::size_t index) {
    const int node = operand(index);
    if (!nodes_[node].is_constant() && shape_of(node).size() != call_.shape.size()) {
      refuse(call_, "mixes the samples of a batch");
    }
    return node;
  }

  const Tensor& fixed(std::size_t index) const {
    if (given_operand(index).call >= 0 || given_operand(index).for_each_sample)
      refuse(call_, "has weights or indices that follow the input");
    return given_operand(index).constant;
  }

  const Operand& given_operand(std::size_t index) const {
    if (index >= call_.operands.size()) refuse(call_, "cannot be captured");
    return call_.operands[index];
  }

  template <typename T>
  T attribute(const std::string& name, const std::optional<T>& fallback = {}) const {
    const auto found = call_.attributes.find(name);
    const T* const value =
        found == call_.attributes.end() ? nullptr : std::get_if<T>(&found->second);
    if (value == nullptr && !fallback) refuse(call_, "cannot be captured");
    return value != nullptr ? *value : *fallback;
  }

  double real(const std::string& name) const { return attribute<double>(name); }

  std::int64_t inner_axis(std::int64_t given) {
    if (given < 0) given += std::ssize(shape_of(operand(0)));
    if (given == 0) refuse(call_, "mixes the samples of a batch");
    return given;
  }

  std::int64_t axis() { return inner_axis(attribute<std::int64_t>("axis")); }

  Shape axes() {
    Shape all = attribute<Shape>("axes");
    for (std::int64_t& each : all) each = inner_axis(each);
    return all;
  }

  static Shape after_batch(const Shape& values) { return {values.begin() + 1, values.end()}; }
  Shape shape_of(int node) const { return nodes_[node].shape; }

  int scalar(double value) { return constant(full({}, value)); }
  int constant(const Tensor& values) {
    return append({.op = "constant", .constant = empty(values.shape()).copy_(values)});
  }

  int add(const std::string& op, std::vector<int> inputs, Settings settings = {}) {
    return append({op, std::move(inputs), std::move(settings)});
  }

  int append(Node node) {
    node.layer = call_.layer;
    node.shape = node.is_constant() ? node.constant.shape() : infer_shape(nodes_, node);
    nodes_.push_back(std::move(node));
    return static_cast<int>(nodes_.size()) - 1;
  }

  Nodes& nodes_;
  const std::vector<int>& results_;  // The node of each earlier call.
  const Call& call_;
};

}  // namespace

Nodes lower(const std::vector<Call>& calls) {
  const DType dtype = is_floating(calls[0].dtype) ? DType::Float32 : calls[0].dtype;
  Nodes nodes = {{.op = "input", .shape = calls[0].shape, .dtype = dtype}};
  std::vector<int> results = {0};
  for (std::size_t i = 1; i < calls.size(); ++i) {
    results.push_back(CallLowering(nodes, results, calls[i]).run());
    if (nodes[results.back()].shape != calls[i].shape) refuse(calls[i], "cannot be captured");
  }
  nodes.resize(results.back() + 1);
  if (nodes.size() == 1) {
    nodes.push_back({.op = "identity", .inputs = {0}});
    nodes.back().shape = infer_shape(nodes, nodes.back());
  }
  return nodes;
}

}  // namespace linnet::deploy
