#pragma once

#include <linnet/linnet.h>

#include <functional>
#include <string>
#include <vector>

// Networks that between them use every op that a graph can hold.
namespace linnet::test {

struct Lambda : nn::Module {
  explicit Lambda(std::function<Tensor(const Tensor&)> function) : body(std::move(function)) {}
  Tensor forward(const Tensor& x) override { return body(x); }

  std::function<Tensor(const Tensor&)> body;
};

struct Case {
  std::string name;
  Shape sample;  // Without the batch.
  std::function<Tensor(const Tensor&)> function;

  Tensor batch(std::int64_t count) const {
    Shape shape = sample;
    shape.insert(shape.begin(), count);
    return randn(shape);
  }
  deploy::Graph capture() const {
    Lambda module(function);
    return deploy::capture(module, batch(1));
  }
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

inline std::vector<Case> layer_cases() {
  using T = const Tensor&;
  const Tensor w = randn({6, 4, 3, 2}) / 4;
  const Tensor b = randn({6});
  const Tensor grouped = randn({6, 2, 3, 3}) / 4;
  const Tensor deep = randn({4, 1, 5, 5}) / 4;
  const Tensor matrix = randn({6, 8}) / 2;
  const Tensor spread = rand({6}) + 0.5;
  const Shape image = {4, 7, 8};
  const auto norm = [=](T x) { return batch_norm(x, spread, b, b / 2, spread); };
  return {
      {"conv", image,
       [=](T x) {
         return relu6(norm(conv2d(x, w, b, {.stride = {2, 1}, .padding = {2, 0, 1, 3}})));
       }},
      {"grouped", image,
       [=](T x) {
         return hardswish(conv2d(x, grouped, {}, {.padding = 2, .dilation = 2, .groups = 2}));
       }},
      {"depthwise", image,
       [=](T x) { return x + conv2d(x, deep, {}, {.padding = Padding::same(), .groups = 4}); }},
      {"shared_output", image,
       [=](T x) {
         const Tensor y = conv2d(x, w);
         return relu(norm(y) + y);
       }},
      {"norm_after_relu", image, [=](T x) { return norm(relu(conv2d(x, w))); }},
      {"gate", image,
       [=](T x) {
         return x * hardsigmoid(reshape(global_avg_pool(x), {x.size(0), 4, 1, 1}));
       }},
      {"transposed",
       {6, 3, 4},
       [=](T x) {
         return batch_norm(conv_transpose2d(x, slice(w, 1, 0, 3), b,
                                            {.stride = {2, 3},
                                             .padding = {1, 0, 0, 2},
                                             .output_padding = {1, 2},
                                             .dilation = {2, 1},
                                             .groups = 2}),
                           spread, b, b, spread);
       }},
      {"conv1d",
       {4, 9},
       [=](T x) {
         return norm(conv1d(x, select(w, 3, 0), b, {.stride = 2, .padding = {1, 2}}));
       }},
      {"flatten_linear",
       {2, 2, 2},
       [=](T x) {
         return relu(norm(linear(reshape(x, {x.size(0), -1}), matrix, b)));
       }},
      {"linear_on_images", image, [=](T x) { return matmul(linear(x, matrix), matrix) * 2 + 1; }},
      {"max_pool", image,
       [](T x) {
         return max_pool2d(x, 3, {.stride = 2, .padding = {1, 0}, .ceil_mode = true});
       }},
      {"avg_pool", image,
       [](T x) { return avg_pool2d(x, 3, {.stride = 2, .padding = 1, .ceil_mode = true}); }},
      {"avg_pool_inside", image, [](T x) {
         return avg_pool2d(
             x, 3, {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false});
       }}};
}

inline std::vector<Case> op_cases() {
  using T = const Tensor&;
  const Shape image = {4, 5, 6};
  const Tensor row = randn({6});
  const Tensor plane = randn({5, 1});
  const Tensor channels = randn({4});
  std::vector<Case> cases = {
      {"nothing", image, [](T x) { return x.detach().contiguous(); }},
      {"arithmetic", image, [=](T x) { return (1 - x * row) / (abs(x) + 2) - plane + -x; }},
      {"functions",
       {7},
       [](T x) { return log(exp(tanh(x)) + sqrt(sigmoid(x))) + pow(x, 2) + pow(2, x); }},
      {"activations",
       {3, 7},
       [](T x) {
         return silu(x) + gelu(x) + gelu(x, GeluApproximation::Tanh) + leaky_relu(x, 0.2) +
                hardswish(x);
       }},
      {"bounds", image,
       [=](T x) { return clamp(x, -0.5) + clamp(x, -1, 1) + maximum(x, row) + minimum(x, x * x); }},
      {"reductions", image,
       [](T x) {
         return sum(x, {1, -1}) + mean(x, {1, 3}) + max(x, {3, 1}) + min(x, {1, 3}) +
                var(x, {1, 3});
       }},
      {"softmax", image, [](T x) { return softmax(x, 1) + log_softmax(x, -1); }},
      {"views", image,
       [](T x) {
         return expand(unsqueeze(flatten(transpose(slice(x, 3, 1, -1, 2), 1, 3), 2), 1),
                       {x.size(0), 3, -1, -1});
       }},
      {"shuffle", image,
       [](T x) {
         return reshape(transpose(reshape(x, {-1, 2, 2, 5, 6}), 1, 2), x.shape());
       }},
      {"rows_of_samples", image,
       [](T x) {
         return softmax(reshape(x, {-1, 6}), 1);
       }},
      {"joins", image,
       [](T x) {
         const auto parts = split(x, 2, 1);
         return cat({stack({parts[1], parts[0]}, 2), unsqueeze(parts[0], 2)}, 2);
       }},
      {"index_select", image,
       [](T x) {
         return index_select(x, 2, from_vector(Shape{4, 0, 0}));
       }},
      {"pads", image,
       [](T x) {
         return pad(x, {1, 2, -1, 3}, {.value = 7}) + pad(x, {2, 1, 0, 2}, {PadMode::Reflect}) +
                pad(x, {3, 0, 1, 1}, {PadMode::Replicate});
       }},
      {"norms", image,
       [=](T x) {
         return layer_norm(x, {6}, row, row) + group_norm(x, 2, channels, channels) +
                batch_norm(x, {}, {}, channels, channels * channels);
       }},
      {"nearest", image,
       [](T x) {
         return upsample(upsample(x, {.scale = 2}), {.size = {7, 5}});
       }},
      {"bilinear", image,
       [](T x) {
         return upsample(upsample(x, {.scale = 1.7, .mode = UpsampleMode::Bilinear}),
                         {.size = {4, 9}, .mode = UpsampleMode::Bilinear, .align_corners = true});
       }},
      {"adaptive", image,
       [](T x) {
         return adaptive_avg_pool2d(x, {3, 4}) + adaptive_avg_pool2d(x, 1);
       }},
      {"pools_after_pads", image,
       [](T x) {
         return max_pool2d(pad(x - 3, {1, 1, 1, 1}), 3) +
                avg_pool2d(pad(x, {1, 1, 1, 1}), 3, {.count_include_pad = false});
       }},
      {"output_padding", image,
       [w = randn({4, 2, 3, 3})](T x) {
         return conv_transpose2d(x, w, {}, {.padding = 1, .output_padding = 1, .dilation = 2});
       }},
      {"batch_sized_constants",
       {4, 6},
       [=](T x) {
         return cat({expand(row, {x.size(0), 1, 6}), x + zeros(x.shape())}, 1);
       }},
      {"attention", image,
       [](T x) { return matmul(softmax(matmul(x, transpose(x, 2, 3)), -1), x); }}};
  for (Case& each : layer_cases()) cases.push_back(std::move(each));
  return cases;
}

}  // namespace linnet::test
