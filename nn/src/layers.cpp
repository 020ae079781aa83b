#include <linnet/dropout.h>
#include <linnet/init.h>
#include <linnet/layers.h>
#include <linnet/matmul.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/check.h"
#include "nn/internal/init.h"

namespace linnet::nn {
namespace {

/// Draws 0 or 1 / (1 - probability) for each entry of the input's first axes, in a shape that
/// broadcasts over the other axes.
Tensor dropout_factors(const Tensor& input, int axes, double probability) {
  Shape shape = input.shape();
  std::fill(shape.begin() + axes, shape.end(), 1);
  return dropout(ones(shape, input.dtype()), probability);
}

}  // namespace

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

PReLU::PReLU(std::int64_t num_parameters, double init) {
  check_size("PReLU", "num_parameters", num_parameters);
  weight_ = parameter("weight", full({num_parameters}, init));
  clone_with<PReLU>(num_parameters, init);
}

ELU::ELU(double alpha) : alpha_(alpha) { clone_with<ELU>(alpha); }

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
  normal_(weight_);
  if (options_.padding_idx) zeros_(select(weight_, 0, *options_.padding_idx));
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

Dropout2d::Dropout2d(double probability) : Dropout(probability) {
  clone_with<Dropout2d>(probability);
}

Tensor Dropout2d::forward(const Tensor& input) {
  check_floating("Dropout2d", "input", input);
  if (input.dim() != 3 && input.dim() != 4) {
    fail("Dropout2d: input is {}, but must be [N, C, H, W] or [N, C, L]", input.shape());
  }
  if (!is_training() || probability() == 0) return input;
  return input * dropout_factors(input, /*axes=*/2, probability());
}

DropPath::DropPath(double probability, bool scale_by_keep)
    : Dropout(probability), scale_by_keep_(scale_by_keep) {
  clone_with<DropPath>(probability, scale_by_keep);
}

Tensor DropPath::forward(const Tensor& input) {
  check_floating("DropPath", "input", input);
  if (input.dim() == 0) fail("DropPath: input is a scalar, but must be [N, ...]");
  if (!is_training() || probability() == 0) return input;
  const Tensor factors = dropout_factors(input, /*axes=*/1, probability());
  return input * (scale_by_keep_ ? factors : sign(factors));
}

}  // namespace linnet::nn
