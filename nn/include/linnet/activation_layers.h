#pragma once

#include <linnet/activation.h>
#include <linnet/arithmetic.h>
#include <linnet/module.h>

// The functions of activation.h as layers, for a Sequential.
namespace linnet::nn {

struct ReLU : Module {
  Tensor forward(const Tensor& input) override { return relu(input); }
};

struct ReLU6 : Module {
  Tensor forward(const Tensor& input) override { return relu6(input); }
};

struct Hardsigmoid : Module {
  Tensor forward(const Tensor& input) override { return hardsigmoid(input); }
};

struct Hardswish : Module {
  Tensor forward(const Tensor& input) override { return hardswish(input); }
};

struct Sigmoid : Module {
  Tensor forward(const Tensor& input) override { return sigmoid(input); }
};

struct Tanh : Module {
  Tensor forward(const Tensor& input) override { return tanh(input); }
};

}  // namespace linnet::nn
