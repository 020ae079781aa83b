#include <linnet/dropout.h>
#include <linnet/layers.h>
#include <linnet/matmul.h>
#include <linnet/norm.h>
#include <linnet/view.h>

#include <cmath>

#include "core/src/check.h"
#include "nn/src/init.h"

namespace linnet::nn {
namespace {

void check_size(std::string_view layer, std::string_view role, std::int64_t size) {
  if (size < 1) fail("{}: {} is {}, but must be at least 1", layer, role, size);
}

void reset_weight_and_bias(const Tensor& weight, const Tensor& bias) {
  const std::int64_t fan_in = weight.numel() / weight.size(0);
  const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
  fill_uniform(weight, bound);
  fill_uniform(bias, bound);
}

}  // namespace

Conv2d::Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
               const Conv2dOptions& options)
    : options_(options) {
  check_size("Conv2d", "in_channels", in_channels);
  check_size("Conv2d", "out_channels", out_channels);
  check_size("Conv2d", "the kernel's height", kernel.height);
  check_size("Conv2d", "the kernel's width", kernel.width);
  check_size("Conv2d", "groups", options.groups);
  if (in_channels % options.groups != 0 || out_channels % options.groups != 0) {
    fail("Conv2d: groups={} must divide in_channels={} and out_channels={}", options.groups,
         in_channels, out_channels);
  }
  weight_ = parameter(
      "weight", empty({out_channels, in_channels / options.groups, kernel.height, kernel.width}));
  if (options.bias) bias_ = parameter("bias", empty({out_channels}));
  reset_parameters();
}

Tensor Conv2d::forward(const Tensor& input) {
  return conv2d(input, weight_, bias_,
                {.stride = options_.stride,
                 .padding = options_.padding,
                 .dilation = options_.dilation,
                 .groups = options_.groups,
                 .algorithm = options_.algorithm});
}

void Conv2d::reset_parameters() { reset_weight_and_bias(weight_, bias_); }

Linear::Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options) {
  check_size("Linear", "in_features", in_features);
  check_size("Linear", "out_features", out_features);
  weight_ = parameter("weight", empty({out_features, in_features}));
  if (options.bias) bias_ = parameter("bias", empty({out_features}));
  reset_parameters();
}

Tensor Linear::forward(const Tensor& input) { return linear(input, weight_, bias_); }

void Linear::reset_parameters() { reset_weight_and_bias(weight_, bias_); }

BatchNorm::BatchNorm(std::int64_t channels, const BatchNormLayerOptions& options)
    : options_(options) {
  check_size("BatchNorm", "channels", channels);
  if (options.affine) {
    weight_ = parameter("weight", ones({channels}));
    bias_ = parameter("bias", zeros({channels}));
  }
  if (options.track_running_stats) {
    running_mean_ = buffer("running_mean", zeros({channels}));
    running_var_ = buffer("running_var", ones({channels}));
    num_batches_tracked_ = buffer("num_batches_tracked", zeros({}, DType::Int64));
  }
}

Tensor BatchNorm::forward(const Tensor& input) {
  Tensor output = batch_norm(input, weight_, bias_, running_mean_, running_var_,
                             {.training = is_training() || !options_.track_running_stats,
                              .momentum = options_.momentum,
                              .eps = options_.eps});
  if (is_training() && options_.track_running_stats) {
    ++*num_batches_tracked_.mutable_data<std::int64_t>();
  }
  return output;
}

Tensor Flatten::forward(const Tensor& input) { return flatten(input, first_axis_, last_axis_); }

Dropout::Dropout(double probability) : probability_(probability) {
  if (!(probability >= 0 && probability <= 1)) {
    fail("Dropout: probability is {}, but must be in [0, 1]", probability);
  }
}

Tensor Dropout::forward(const Tensor& input) {
  return is_training() && probability_ > 0 ? dropout(input, probability_) : input;
}

}  // namespace linnet::nn
