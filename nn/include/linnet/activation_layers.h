#pragma once

#include <linnet/activation.h>
#include <linnet/module.h>
#include <linnet/reduction.h>

// Activation functions as layers, for a Sequential.
namespace linnet::nn {

struct ReLU : Module {
  ReLU();
  Tensor forward(const Tensor& input) override { return relu(input); }
};

struct ReLU6 : Module {
  ReLU6();
  Tensor forward(const Tensor& input) override { return relu6(input); }
};

struct Hardsigmoid : Module {
  Hardsigmoid();
  Tensor forward(const Tensor& input) override { return hardsigmoid(input); }
};

struct Hardswish : Module {
  Hardswish();
  Tensor forward(const Tensor& input) override { return hardswish(input); }
};

struct Sigmoid : Module {
  Sigmoid();
  Tensor forward(const Tensor& input) override { return sigmoid(input); }
};

struct Tanh : Module {
  Tanh();
  Tensor forward(const Tensor& input) override { return tanh(input); }
};

struct SiLU : Module {
  SiLU();
  Tensor forward(const Tensor& input) override { return silu(input); }
};

class GELU : public Module {
 public:
  explicit GELU(GeluApproximation approximation = GeluApproximation::None);

  Tensor forward(const Tensor& input) override { return gelu(input, approximation_); }

 private:
  GeluApproximation approximation_;
};

class LeakyReLU : public Module {
 public:
  explicit LeakyReLU(double negative_slope = 0.01);

  Tensor forward(const Tensor& input) override { return leaky_relu(input, negative_slope_); }

 private:
  double negative_slope_;
};

class Softmax : public Module {
 public:
  explicit Softmax(int axis);

  Tensor forward(const Tensor& input) override { return softmax(input, axis_); }

 private:
  int axis_;
};

class LogSoftmax : public Module {
 public:
  explicit LogSoftmax(int axis);

  Tensor forward(const Tensor& input) override { return log_softmax(input, axis_); }

 private:
  int axis_;
};

}  // namespace linnet::nn
