#include <vector>

#include "nn/models/families.h"
#include "nn/models/mobilenet_blocks.h"

namespace linnet::nn {
namespace mobilenet {
namespace {

struct UniversalSpec {
  std::int64_t out;
  std::int64_t stride;
  std::int64_t start_kernel;  ///< The depthwise kernel size before the expansion, or 0 for none.
  std::int64_t expansion;     ///< 0 makes the block one dense convolution.
  std::int64_t kernel;        ///< The depthwise kernel size after the expansion, or 0 for none.
};

/// An inverted residual with a depthwise convolution before its expansion, after it, or both.
struct UniversalBlock : Module {
  UniversalBlock(std::int64_t in, const UniversalSpec& spec)
      : has_skip(spec.stride == 1 && in == spec.out) {
    const auto add = [&](const char* name, Conv2d conv, Activation activation) {
      layers.push_back(&child(name, ConvNorm(std::move(conv), "bn", activation)));
    };
    const std::int64_t hidden = in * spec.expansion;
    if (spec.start_kernel > 0) {
      add("dw_start", padded_conv(in, in, spec.start_kernel, spec.kernel > 0 ? 1 : spec.stride, in),
          nullptr);
    }
    add("pw_exp", padded_conv(in, hidden, 1), relu);
    if (spec.kernel > 0)
      add("dw_mid", padded_conv(hidden, hidden, spec.kernel, spec.stride, hidden), relu);
    add("pw_proj", padded_conv(hidden, spec.out, 1), nullptr);
  }

  Tensor forward(const Tensor& x) override {
    Tensor y = x;
    for (Module* layer : layers) y = (*layer)(y);
    return has_skip ? y + x : y;
  }

  bool has_skip;
  std::vector<Module*> layers;
};

std::unique_ptr<Module> universal_block(std::int64_t in, const UniversalSpec& spec) {
  if (spec.expansion > 0) return std::make_unique<UniversalBlock>(in, spec);
  return std::make_unique<ConvNorm>(padded_conv(in, spec.out, spec.kernel, spec.stride), "bn1",
                                    relu);
}

struct V4 : MobileNet {
  V4(const std::vector<std::vector<UniversalSpec>>& stages, const ModelOptions& options)
      : MobileNet(padded_conv(options.in_channels, 32, 3, 2), relu, 1280) {
    for (const auto& specs : stages) add_blocks(specs, universal_block);
    conv_head = &child("conv_head", padded_conv(channels(), embedding_size(), 1));
    norm_head = &child("norm_head", BatchNormAct(embedding_size(), relu));
    add_classifier(options);
  }

  Tensor head(const Tensor& map) override {
    return flatten((*norm_head)((*conv_head)(pool_to_pixel(map))), 1);
  }

  Conv2d* conv_head;
  BatchNorm* norm_head;
};

/// V4's blocks for small images: a stem that keeps their size, and no layer after the pool.
struct Tiny : MobileNet {
  Tiny(const std::vector<std::vector<UniversalSpec>>& stages, const ModelOptions& options)
      : MobileNet(padded_conv(options.in_channels, 16, 3), relu, stages.back().back().out) {
    for (const auto& specs : stages) add_blocks(specs, universal_block);
    add_classifier(options);
  }

  Tensor head(const Tensor& map) override { return global_avg_pool(map); }
};

}  // namespace
}  // namespace mobilenet

std::unique_ptr<Backbone> build_mobilenet_v4_conv_small(const ModelOptions& options) {
  // Each block is: output channels, stride, first kernel, expansion, second kernel.
  // clang-format off
  const std::vector<std::vector<mobilenet::UniversalSpec>> stages = {
      {{32, 2, 0, 0, 3}, {32, 1, 0, 0, 1}},
      {{96, 2, 0, 0, 3}, {64, 1, 0, 0, 1}},
      {{96, 2, 5, 3, 5}, {96, 1, 0, 2, 3}, {96, 1, 0, 2, 3},
       {96, 1, 0, 2, 3}, {96, 1, 0, 2, 3}, {96, 1, 3, 4, 0}},
      {{128, 2, 3, 6, 3}, {128, 1, 5, 4, 5}, {128, 1, 0, 4, 5},
       {128, 1, 0, 3, 5}, {128, 1, 0, 4, 3}, {128, 1, 0, 4, 3}},
      {{960, 1, 0, 0, 1}}};
  // clang-format on
  return with_mobilenet_init(std::make_unique<mobilenet::V4>(stages, options));
}

// It keeps PyTorch's initialisation, with which it learns faster in short runs.
std::unique_ptr<Backbone> build_mobilenet_tiny(const ModelOptions& options) {
  // clang-format off
  const std::vector<std::vector<mobilenet::UniversalSpec>> stages = {
      {{32, 2, 0, 0, 3}, {32, 1, 0, 0, 3}},
      {{64, 2, 0, 0, 3}, {64, 1, 0, 3, 3}, {64, 1, 0, 3, 3}},
      {{256, 1, 0, 0, 1}}};
  // clang-format on
  return std::make_unique<mobilenet::Tiny>(stages, options);
}

}  // namespace linnet::nn
