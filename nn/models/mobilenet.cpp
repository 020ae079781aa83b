#include <algorithm>
#include <utility>
#include <vector>

#include "nn/models/families.h"
#include "nn/models/mobilenet_blocks.h"

namespace linnet::nn {
namespace mobilenet {
namespace {

using Stages = std::vector<std::vector<BlockSpec>>;

/// `count` blocks with `out` channels, the first of which has the stride.
struct Repeat {
  std::int64_t out;
  int count;
  std::int64_t stride;
  std::int64_t kernel = 3;
};

/// A block of V2 or V3: a depthwise-separable one where there is nothing to expand.
std::unique_ptr<Module> residual_block(std::int64_t in, const BlockSpec& spec) {
  if (spec.hidden == in) return std::make_unique<DepthwiseSeparable>(spec, /*ends_linear=*/true);
  return std::make_unique<InvertedResidual>(in, spec);
}

struct V1 : MobileNet {
  V1(double width, std::int64_t stem_stride, const ModelOptions& options)
      : MobileNet(padded_conv(options.in_channels, round_channels(32 * width), 3, stem_stride),
                  relu6, round_channels(1024 * width)) {
    for (const Repeat& repeat :
         {Repeat{64, 1, 1}, {128, 2, 2}, {256, 2, 2}, {512, 6, 2}, {1024, 2, 2}}) {
      const std::int64_t out = round_channels(static_cast<double>(repeat.out) * width);
      std::vector<BlockSpec> specs(repeat.count, {out, out});
      specs[0] = {.hidden = channels(), .out = out, .stride = repeat.stride};
      add_blocks(specs, [](std::int64_t, const BlockSpec& spec) {
        return DepthwiseSeparable(spec, /*ends_linear=*/false);
      });
    }
    add_classifier(options);
  }

  Tensor head(const Tensor& map) override { return global_avg_pool(map); }
};

/// The blocks of V2 and EfficientNet, which widen their input six times after the first stage.
Stages sixfold_stages(const std::vector<Repeat>& repeats, double width, Activation activation) {
  Stages stages;
  std::int64_t in = round_channels(32 * width);
  for (const auto& [channels, count, stride, kernel] : repeats) {
    const std::int64_t expansion = stages.empty() ? 1 : 6;
    const std::int64_t out = round_channels(static_cast<double>(channels) * width);
    auto& stage = stages.emplace_back();
    for (int i = 0; i < count; ++i, in = out) {
      stage.push_back({expansion * in, out, kernel, i == 0 ? stride : 1, activation});
    }
  }
  return stages;
}

/// MobileNetV2, and EfficientNet, which differs only in its blocks.
struct V2 : MobileNet {
  V2(const Stages& stages, std::int64_t width, const ModelOptions& options)
      : MobileNet(padded_conv(options.in_channels, stages[0][0].hidden, 3, 2),
                  stages[0][0].activation, width) {
    for (const auto& specs : stages) add_blocks(specs, residual_block);
    conv_head = &child("conv_head", padded_conv(channels(), width, 1));
    bn2 = &child("bn2", BatchNormAct(width, stages[0][0].activation));
    add_classifier(options);
  }

  Tensor head(const Tensor& map) override { return global_avg_pool((*bn2)((*conv_head)(map))); }

  Conv2d* conv_head;
  BatchNorm* bn2;
};

struct V2Start : MobileNet {
  V2Start(const Stages& stages, std::int64_t in_channels)
      : MobileNet(padded_conv(in_channels, stages[0][0].hidden, 3, 2), relu6,
                  stages.back()[0].out) {
    for (const auto& specs : stages) add_blocks(specs, residual_block);
    add_classifier({.classes = 0});
  }

  Tensor head(const Tensor& map) override { return global_avg_pool(map); }
};

struct V3 : MobileNet {
  V3(const Stages& stages, std::int64_t width, const ModelOptions& options)
      : MobileNet(padded_conv(options.in_channels, 16, 3, 2), hardswish, width) {
    for (const auto& specs : stages) add_blocks(specs, residual_block);
    const BlockSpec widened = {.out = 6 * channels()};
    add_blocks(std::vector{widened}, [](std::int64_t in, const BlockSpec& spec) {
      return ConvNorm(padded_conv(in, spec.out, 1), "bn1", hardswish);
    });
    conv_head = &child("conv_head", Conv2d(channels(), width, 1));
    add_classifier(options);
  }

  Tensor head(const Tensor& map) override {
    return flatten(hardswish((*conv_head)(pool_to_pixel(map))), 1);
  }

  Conv2d* conv_head;
};

// Each block is: hidden channels, output channels, kernel, stride, activation, gate channels.
// clang-format off
Stages v3_small_stages() {
  return {{{16, 16, 3, 2, relu, {8}}},
          {{72, 24, 3, 2, relu},
           {88, 24, 3, 1, relu}},
          {{96, 40, 5, 2, hardswish, {24}},
           {240, 40, 5, 1, hardswish, {64}},
           {240, 40, 5, 1, hardswish, {64}}},
          {{120, 48, 5, 1, hardswish, {32}},
           {144, 48, 5, 1, hardswish, {40}}},
          {{288, 96, 5, 2, hardswish, {72}},
           {576, 96, 5, 1, hardswish, {144}},
           {576, 96, 5, 1, hardswish, {144}}}};
}

Stages v3_large_stages() {
  return {{{16, 16, 3, 1, relu}},
          {{64, 24, 3, 2, relu},
           {72, 24, 3, 1, relu}},
          {{72, 40, 5, 2, relu, {24}},
           {120, 40, 5, 1, relu, {32}},
           {120, 40, 5, 1, relu, {32}}},
          {{240, 80, 3, 2, hardswish},
           {200, 80, 3, 1, hardswish},
           {184, 80, 3, 1, hardswish},
           {184, 80, 3, 1, hardswish}},
          {{480, 112, 3, 1, hardswish, {120}},
           {672, 112, 3, 1, hardswish, {168}}},
          {{672, 160, 5, 2, hardswish, {168}},
           {960, 160, 5, 1, hardswish, {240}},
           {960, 160, 5, 1, hardswish, {240}}}};
}
// clang-format on

}  // namespace
}  // namespace mobilenet

// It keeps PyTorch's initialisation, with which it learns faster in short runs.
std::unique_ptr<Backbone> build_mobilenet_small(const ModelOptions& options) {
  return std::make_unique<mobilenet::V1>(0.5, /*stem_stride=*/1, options);
}

std::unique_ptr<Backbone> build_mobilenet_v1(double width, const ModelOptions& options) {
  return with_mobilenet_init(std::make_unique<mobilenet::V1>(width, /*stem_stride=*/2, options));
}

std::unique_ptr<Backbone> build_mobilenet_v2_start(std::int64_t in_channels) {
  return std::make_unique<mobilenet::V2Start>(
      mobilenet::sixfold_stages({{16, 1, 1}, {24, 2, 2}, {32, 3, 2}}, 1, relu6), in_channels);
}

std::unique_ptr<Backbone> build_mobilenet_v2(double width, const ModelOptions& options) {
  const mobilenet::Stages stages = mobilenet::sixfold_stages(
      {{16, 1, 1}, {24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}}, width,
      relu6);
  const std::int64_t head = mobilenet::round_channels(1280 * std::max(1.0, width));
  return with_mobilenet_init(std::make_unique<mobilenet::V2>(stages, head, options));
}

std::unique_ptr<Backbone> build_efficientnet_b0(const ModelOptions& options) {
  mobilenet::Stages stages = mobilenet::sixfold_stages({{16, 1, 1, 3},
                                                        {24, 2, 2, 3},
                                                        {40, 2, 2, 5},
                                                        {80, 3, 2, 3},
                                                        {112, 3, 1, 5},
                                                        {192, 4, 2, 5},
                                                        {320, 1, 1, 3}},
                                                       1, silu);
  std::int64_t in = stages[0][0].hidden;
  for (auto& stage : stages) {
    for (mobilenet::BlockSpec& block : stage) {
      block.squeeze_excite = {std::exchange(in, block.out) / 4, silu, sigmoid};
    }
  }
  return with_mobilenet_init(std::make_unique<mobilenet::V2>(stages, /*width=*/1280, options));
}

std::unique_ptr<Backbone> build_mobilenet_v3_small(const ModelOptions& options) {
  return with_mobilenet_init(
      std::make_unique<mobilenet::V3>(mobilenet::v3_small_stages(), /*width=*/1024, options));
}

std::unique_ptr<Backbone> build_mobilenet_v3_large(const ModelOptions& options) {
  return with_mobilenet_init(
      std::make_unique<mobilenet::V3>(mobilenet::v3_large_stages(), /*width=*/1280, options));
}

}  // namespace linnet::nn
