#pragma once

#include <linnet/linnet.h>

#include <functional>
#include <string>
#include <vector>

#include "deploy/src/node.h"
#include "tests/deploy/op_cases.h"

// What the tests of graphs share.
namespace linnet::test {

struct Lambda : nn::Module {
  explicit Lambda(std::function<Tensor(const Tensor&)> function) : body(std::move(function)) {}
  Tensor forward(const Tensor& x) override { return body(x); }

  std::function<Tensor(const Tensor&)> body;
};

inline deploy::Graph capture(const Case& each) {
  Lambda module(each.function);
  return deploy::capture(module, each.batch(1));
}

/// An op of a user's own, on raw pointers.
inline const OpDef kCube = {
    .name = "cube",
    .forward =
        [](const std::vector<Tensor>& in, const Settings& settings) {
          std::vector<double> values = in[0].to_vector<double>();
          for (double& value : values) value = settings.real("gain") * value * value * value;
          return from_vector(values, in[0].shape()).to(in[0].dtype());
        },
    .backward =
        [](const BackwardContext& context, const Settings& settings) {
          return std::vector{3 * settings.real("gain") * pow(context.saved(0), 2) * context.grad()};
        },
    .to_onnx =
        [](OnnxBuilder& onnx) {
          return onnx.op("Mul", {onnx.op("Pow", {onnx.input(0), onnx.scalar(3)}),
                                 onnx.scalar(onnx.settings().real("gain"))});
        }};

inline Tensor cube(const Tensor& x) { return apply_op(kCube, {x}, {{"gain", 0.25}}); }

/// Images and a vector for each, to two maps, a vector and the first map again.
struct TwoWayNet : nn::Module {
  Tensor forward(const Tensor& x) override { return relu(stem(x)); }
  std::vector<Tensor> both(const std::vector<Tensor>& in) {
    const Tensor fine = (*this)(in[0]);
    const Tensor coarse = silu(down(fine));
    return {fine, coarse, head(global_avg_pool(coarse) + in[1]), fine};
  }
  deploy::Graph capture() {
    return deploy::capture(*this, batch(1), [&](const auto& in) { return both(in); });
  }
  static std::vector<Tensor> batch(std::int64_t count) {
    return {randn({count, 3, 8, 10}), randn({count, 6})};
  }

  nn::Conv2d& stem = child("stem", nn::Conv2d(3, 8, 3, {.padding = 1}));
  nn::Conv2d& down = child("down", nn::Conv2d(8, 6, 3, {.stride = 2}));
  nn::Linear& head = child("head", nn::Linear(6, 2));
};

/// A layer with a home-made activation, to each pixel's class, a mask and the largest score.
struct DecidingNet : nn::Module {
  Tensor forward(const Tensor& x) override { return argmax(scores(x), 1); }
  Tensor scores(const Tensor& x) {
    const Tensor y = stem(x);
    return head(where(y > 0, y, exp(y) - 1));
  }
  std::vector<Tensor> all_outputs(const std::vector<Tensor>& in) {
    const Tensor y = scores(in[0]);
    return {argmax(y, 1), y > 0, gather(y, 1, argmax(y, 1, true))};
  }
  deploy::Graph capture(const Tensor& x) {
    return deploy::capture(*this, {x}, [&](const auto& in) { return all_outputs(in); });
  }

  nn::Conv2d& stem = child("stem", nn::Conv2d(3, 8, 3));
  nn::Conv2d& head = child("head", nn::Conv2d(8, 5, 1));
};

/// A built-in model whose batch norms have statistics and biases of their own. Without biases, a
/// deep random network magnifies every rounding far more than a trained one does.
inline std::unique_ptr<nn::Module> settled_model(const std::string& name, std::int64_t side) {
  auto model = nn::create_model(name, {.classes = 10});
  for (const auto& [key, values] : model->state()) {
    if (key.ends_with("bias")) values.copy_(rand(values.shape()));
  }
  {
    nn::BatchNormAverage statistics(*model);
    statistics.update(randn({16, 3, side, side}));
  }
  model->eval();
  return model;
}

/// An int8 graph with other weights, which are whole numbers. A stored graph's may reach 127 in any
/// pattern, as those of `quantize` do not.
inline deploy::Graph with_int8_weights(const deploy::Graph& graph,
                                       const std::function<Tensor(const Shape&)>& weights) {
  deploy::Nodes nodes = deploy::nodes_of(graph);
  for (const deploy::Node& layer : nodes) {
    if (!layer.has_int8_weight()) continue;
    deploy::Node& weight = nodes[layer.inputs[1]];
    weight.constant = (weights(weight.shape) + deploy::kWeightZero).to(DType::UInt8);
  }
  return deploy::graph_of(nodes);
}

inline Tensor full_range(const Shape& shape) { return randint(-127, 128, shape, DType::Float32); }

}  // namespace linnet::test
