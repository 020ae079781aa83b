#include <linnet/dropout.h>
#include <linnet/layers.h>
#include <linnet/matmul.h>
#include <linnet/view.h>

#include "core/internal/check.h"
#include "nn/internal/init.h"

namespace linnet::nn {

ReLU::ReLU() { clone_with<ReLU>(); }
ReLU6::ReLU6() { clone_with<ReLU6>(); }
Hardsigmoid::Hardsigmoid() { clone_with<Hardsigmoid>(); }
Hardswish::Hardswish() { clone_with<Hardswish>(); }
Sigmoid::Sigmoid() { clone_with<Sigmoid>(); }
Tanh::Tanh() { clone_with<Tanh>(); }
SiLU::SiLU() { clone_with<SiLU>(); }
Identity::Identity() { clone_with<Identity>(); }
GlobalAvgPool::GlobalAvgPool() { clone_with<GlobalAvgPool>(); }

GELU::GELU(GeluApproximation approximation) : approximation_(approximation) {
  clone_with<GELU>(approximation);
}

LeakyReLU::LeakyReLU(double negative_slope) : negative_slope_(negative_slope) {
  clone_with<LeakyReLU>(negative_slope);
}

Softmax::Softmax(int axis) : axis_(axis) { clone_with<Softmax>(axis); }

LogSoftmax::LogSoftmax(int axis) : axis_(axis) { clone_with<LogSoftmax>(axis); }

MaxPool2d::MaxPool2d(Size2d kernel, const MaxPool2dOptions& options)
    : kernel_(kernel), options_(options) {
  clone_with<MaxPool2d>(kernel, options);
}

AvgPool2d::AvgPool2d(Size2d kernel, const AvgPool2dOptions& options)
    : kernel_(kernel), options_(options) {
  clone_with<AvgPool2d>(kernel, options);
}

AdaptiveAvgPool2d::AdaptiveAvgPool2d(Size2d size) : size_(size) {
  clone_with<AdaptiveAvgPool2d>(size);
}

Upsample::Upsample(const UpsampleOptions& options) : options_(options) {
  clone_with<Upsample>(options);
}

Flatten::Flatten(int first_axis, int last_axis) : first_axis_(first_axis), last_axis_(last_axis) {
  clone_with<Flatten>(first_axis, last_axis);
}

Linear::Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options) {
  check_size("Linear", "in_features", in_features);
  check_size("Linear", "out_features", out_features);
  weight_ = parameter("weight", empty({out_features, in_features}));
  if (options.bias) bias_ = parameter("bias", empty({out_features}));
  clone_with<Linear>(in_features, out_features, options);
  reset_parameters();
}

Tensor Linear::forward(const Tensor& input) { return linear(input, weight_, bias_); }

void Linear::reset_parameters() { reset_weight_and_bias(weight_, bias_); }

Embedding::Embedding(std::int64_t rows, std::int64_t features, const EmbeddingOptions& options)
    : options_(options) {
  check_size("Embedding", "rows", rows);
  check_size("Embedding", "features", features);
  const std::int64_t padding = options.padding_idx.value_or(0);
  if (padding < -rows || padding >= rows) {
    fail("Embedding: padding_idx {} is out of range for {} rows", padding, rows);
  }
  weight_ = parameter("weight", empty({rows, features}));
  clone_with<Embedding>(rows, features, options);
  reset_parameters();
}

void Embedding::reset_parameters() {
  fill_normal(weight_, 1);
  if (options_.padding_idx) fill_zero(select(weight_, 0, *options_.padding_idx));
}

Tensor Flatten::forward(const Tensor& input) { return flatten(input, first_axis_, last_axis_); }

Dropout::Dropout(double probability) : probability_(probability) {
  if (!(probability >= 0 && probability <= 1)) {
    fail("Dropout: probability is {}, but must be in [0, 1]", probability);
  }
  clone_with<Dropout>(probability);
}

Tensor Dropout::forward(const Tensor& input) {
  return is_training() && probability_ > 0 ? dropout(input, probability_) : input;
}

}  // namespace linnet::nn
