#include <linnet/conv_layers.h>

#include "core/internal/check.h"
#include "nn/internal/init.h"

namespace linnet::nn {
namespace {

void check_conv_sizes(std::string_view layer, std::int64_t in_channels, std::int64_t out_channels,
                      const Shape& kernel, std::int64_t groups) {
  check_size(layer, "in_channels", in_channels);
  check_size(layer, "out_channels", out_channels);
  for (const std::int64_t side : kernel) check_size(layer, "a side of the kernel", side);
  check_size(layer, "groups", groups);
  if (in_channels % groups != 0 || out_channels % groups != 0) {
    fail("{}: groups={} must divide in_channels={} and out_channels={}", layer, groups, in_channels,
         out_channels);
  }
}

}  // namespace

Conv2d::Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
               const Conv2dOptions& options)
    : options_(options) {
  check_conv_sizes("Conv2d", in_channels, out_channels, {kernel.height, kernel.width},
                   options.groups);
  weight_ = parameter(
      "weight", empty({out_channels, in_channels / options.groups, kernel.height, kernel.width}));
  if (options.bias) bias_ = parameter("bias", empty({out_channels}));
  clone_with<Conv2d>(in_channels, out_channels, kernel, options);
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

Conv1d::Conv1d(std::int64_t in_channels, std::int64_t out_channels, std::int64_t kernel,
               const Conv1dOptions& options)
    : options_(options) {
  check_conv_sizes("Conv1d", in_channels, out_channels, {kernel}, options.groups);
  weight_ = parameter("weight", empty({out_channels, in_channels / options.groups, kernel}));
  if (options.bias) bias_ = parameter("bias", empty({out_channels}));
  clone_with<Conv1d>(in_channels, out_channels, kernel, options);
  reset_parameters();
}

Tensor Conv1d::forward(const Tensor& input) {
  return conv1d(input, weight_, bias_,
                {.stride = options_.stride,
                 .padding = options_.padding,
                 .dilation = options_.dilation,
                 .groups = options_.groups});
}

void Conv1d::reset_parameters() { reset_weight_and_bias(weight_, bias_); }

ConvTranspose2d::ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
                                 const ConvTranspose2dOptions& options)
    : options_(options) {
  check_conv_sizes("ConvTranspose2d", in_channels, out_channels, {kernel.height, kernel.width},
                   options.groups);
  weight_ = parameter(
      "weight", empty({in_channels, out_channels / options.groups, kernel.height, kernel.width}));
  if (options.bias) bias_ = parameter("bias", empty({out_channels}));
  clone_with<ConvTranspose2d>(in_channels, out_channels, kernel, options);
  reset_parameters();
}

Tensor ConvTranspose2d::forward(const Tensor& input) {
  return conv_transpose2d(input, weight_, bias_,
                          {.stride = options_.stride,
                           .padding = options_.padding,
                           .output_padding = options_.output_padding,
                           .dilation = options_.dilation,
                           .groups = options_.groups});
}

void ConvTranspose2d::reset_parameters() { reset_weight_and_bias(weight_, bias_); }

}  // namespace linnet::nn
