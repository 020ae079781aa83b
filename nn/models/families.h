#pragma once

#include <linnet/models.h>
#include <linnet/view.h>

#include <array>
#include <memory>

// The built-in networks. Their options have been checked.
namespace linnet::nn {

std::unique_ptr<Backbone> build_mobilenet_small(const ModelOptions& options);
std::unique_ptr<Backbone> build_mobilenet_tiny(const ModelOptions& options);
std::unique_ptr<Backbone> build_mobilenet_v1(double width, const ModelOptions& options);
std::unique_ptr<Backbone> build_mobilenet_v2(double width, const ModelOptions& options);
/// The stages of MobileNetV2 as far as stride 8.
std::unique_ptr<Backbone> build_mobilenet_v2_start(std::int64_t in_channels);
std::unique_ptr<Backbone> build_mobilenet_v3_small(const ModelOptions& options);
std::unique_ptr<Backbone> build_mobilenet_v3_large(const ModelOptions& options);
std::unique_ptr<Backbone> build_mobilenet_v4_conv_small(const ModelOptions& options);
std::unique_ptr<Backbone> build_efficientnet_b0(const ModelOptions& options);

using PerStage = std::array<std::int64_t, 4>;
enum class ResNetBlock { Basic, Bottleneck };
std::unique_ptr<Backbone> build_resnet(ResNetBlock block, PerStage depths,
                                       const ModelOptions& options);
std::unique_ptr<Backbone> build_convnext(PerStage depths, PerStage channels,
                                         const ModelOptions& options);

struct TransformerSpec {
  std::int64_t width;
  std::int64_t depth;
  std::int64_t heads;
};
std::unique_ptr<Backbone> build_dinov2(const TransformerSpec& spec, const ModelOptions& options);
std::unique_ptr<Backbone> build_pooled_dinov2(const TransformerSpec& spec,
                                              const ModelOptions& options);
/// Its transformer sees `least_patches` or more, unless the images are too small for that.
std::unique_ptr<Backbone> build_hybrid(const TransformerSpec& spec, double least_patches,
                                       const ModelOptions& options);

/// The last layer of a model: a Linear, or without classes an Identity.
std::unique_ptr<Module> classifier_layer(std::int64_t features, const ModelOptions& options);

/// [N, C, H, W] -> [N, C, 1, 1]
inline Tensor pool_to_pixel(const Tensor& x) {
  return reshape(global_avg_pool(x), {x.size(0), x.size(1), 1, 1});
}

/// A square convolution for a batch norm to follow: no bias, and half the kernel as padding.
inline Conv2d padded_conv(std::int64_t in, std::int64_t out, std::int64_t kernel,
                          std::int64_t stride = 1, std::int64_t groups = 1) {
  return {
      in, out, kernel, {.stride = stride, .padding = kernel / 2, .groups = groups, .bias = false}};
}

/// timm's initialisation of convolutions: He's normal distribution by fan-out, and zero biases.
void init_convolutions_by_fan_out(Module& model);
/// Initialises a transformer or a ConvNeXt: normal weights with a standard deviation of 0.02, and
/// zero biases.
void init_small_normal(Module& model);

/// Initialises a MobileNet or an EfficientNet as timm does: the convolutions by fan-out, and the
/// classifier uniformly.
std::unique_ptr<Backbone> with_mobilenet_init(std::unique_ptr<Backbone> model);

}  // namespace linnet::nn
