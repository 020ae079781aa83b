#pragma once

#include <linnet/models.h>

#include <memory>

// The built-in networks. Their options have been checked.
namespace linnet::nn {

std::unique_ptr<Module> build_mobilenet_small(const ModelOptions& options);
std::unique_ptr<Module> build_mobilenet_v1(double width, const ModelOptions& options);
std::unique_ptr<Module> build_mobilenet_v2(const ModelOptions& options);
std::unique_ptr<Module> build_mobilenet_v3_small(const ModelOptions& options);
std::unique_ptr<Module> build_mobilenet_v3_large(const ModelOptions& options);
std::unique_ptr<Module> build_resnet18(const ModelOptions& options);

/// A square convolution for a batch norm to follow: no bias, and half the kernel as padding.
inline Conv2d padded_conv(std::int64_t in, std::int64_t out, std::int64_t kernel,
                          std::int64_t stride = 1, std::int64_t groups = 1) {
  return {
      in, out, kernel, {.stride = stride, .padding = kernel / 2, .groups = groups, .bias = false}};
}

/// timm's initialisation of convolutions: He's normal distribution by fan-out, and zero biases.
void init_convolutions_by_fan_out(Module& model);

}  // namespace linnet::nn
