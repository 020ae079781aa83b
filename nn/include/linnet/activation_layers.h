#pragma once

#include <linnet/activation.h>
#include <linnet/module.h>
#include <linnet/reduction.h>

#include <cstdint>

// Activation functions as layers, for a Sequential.
namespace linnet::nn {

/// Applies max(x, 0) to each element. The output has the input's shape.
struct ReLU : Module {
  /// Creates the layer, which has no parameters.
  ReLU();
  Tensor forward(const Tensor& input) override { return relu(input); }
};

/// Applies min(max(x, 0), 6) to each element. The output has the input's shape.
struct ReLU6 : Module {
  /// Creates the layer, which has no parameters.
  ReLU6();
  Tensor forward(const Tensor& input) override { return relu6(input); }
};

/// Applies relu6(x + 3) / 6 to each element. The output has the input's shape.
struct Hardsigmoid : Module {
  /// Creates the layer, which has no parameters.
  Hardsigmoid();
  Tensor forward(const Tensor& input) override { return hardsigmoid(input); }
};

/// Applies x * hardsigmoid(x) to each element. The output has the input's shape.
struct Hardswish : Module {
  /// Creates the layer, which has no parameters.
  Hardswish();
  Tensor forward(const Tensor& input) override { return hardswish(input); }
};

/// Applies 1 / (1 + exp(-x)) to each element. The output has the input's shape.
struct Sigmoid : Module {
  /// Creates the layer, which has no parameters.
  Sigmoid();
  Tensor forward(const Tensor& input) override { return sigmoid(input); }
};

/// Applies the hyperbolic tangent to each element. The output has the input's shape.
struct Tanh : Module {
  /// Creates the layer, which has no parameters.
  Tanh();
  Tensor forward(const Tensor& input) override { return tanh(input); }
};

/// Applies x * sigmoid(x), also called swish, to each element. The output has the input's shape.
struct SiLU : Module {
  /// Creates the layer, which has no parameters.
  SiLU();
  Tensor forward(const Tensor& input) override { return silu(input); }
};

/// Applies the Gaussian error linear unit to each element. The output has the input's shape.
class GELU : public Module {
 public:
  /// Creates the layer with the exact formula, or with its tanh approximation.
  explicit GELU(GeluApproximation approximation = GeluApproximation::None);

  Tensor forward(const Tensor& input) override { return gelu(input, approximation_); }

 private:
  GeluApproximation approximation_;
};

/// Keeps the positive elements, and multiplies the others by a fixed slope. The output has the
/// input's shape.
class LeakyReLU : public Module {
 public:
  /// Creates the layer with this slope for negative inputs.
  explicit LeakyReLU(double negative_slope = 0.01);

  Tensor forward(const Tensor& input) override { return leaky_relu(input, negative_slope_); }

 private:
  double negative_slope_;
};

/// Keeps the positive elements, and multiplies the others by a learnable slope, which is shared or
/// one for each channel of [N, C, ...]. The output has the input's shape.
class PReLU : public Module {
 public:
  /// Creates the layer with `num_parameters` slopes, either 1 or C, that all start at `init`.
  explicit PReLU(std::int64_t num_parameters = 1, double init = 0.25);

  Tensor forward(const Tensor& input) override { return prelu(input, weight_); }

  /// Returns the slopes, [num_parameters].
  const Tensor& weight() const { return weight_; }

 private:
  Tensor weight_;
};

/// Keeps the positive elements, and turns the others into alpha * (exp(x) - 1). The output has the
/// input's shape.
class ELU : public Module {
 public:
  /// Creates a layer whose output approaches -alpha for very negative inputs.
  explicit ELU(double alpha = 1);

  Tensor forward(const Tensor& input) override { return elu(input, alpha_); }

 private:
  double alpha_;
};

/// Turns logits into probabilities that sum to 1 along one axis. The output has the input's shape.
class Softmax : public Module {
 public:
  /// Creates a softmax along `axis`. A negative axis counts from the end.
  explicit Softmax(int axis);

  Tensor forward(const Tensor& input) override { return softmax(input, axis_); }

 private:
  int axis_;
};

/// Turns logits into log-probabilities along one axis. The output has the input's shape.
class LogSoftmax : public Module {
 public:
  /// Creates a log-softmax along `axis`. A negative axis counts from the end.
  explicit LogSoftmax(int axis);

  Tensor forward(const Tensor& input) override { return log_softmax(input, axis_); }

 private:
  int axis_;
};

}  // namespace linnet::nn
