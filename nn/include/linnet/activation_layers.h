#pragma once

#include <linnet/activation.h>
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

}  // namespace linnet::nn
