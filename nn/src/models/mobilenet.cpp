#include <cmath>
#include <vector>

#include "nn/src/init.h"
#include "nn/src/models/families.h"
#include "nn/src/models/mobilenet_blocks.h"

namespace linnet::nn {
namespace mobilenet {
namespace {

using Stages = std::vector<std::vector<BlockSpec>>;

/// `count` blocks with `out` channels, the first of which has the stride.
struct Repeat {
  std::int64_t out;
  int count;
  std::int64_t stride;
};

/// The blocks of V2 and V3: a depthwise-separable one where there is nothing to expand.
Sequential residual_stages(std::int64_t in, const Stages& stages) {
  Sequential blocks;
  for (const auto& specs : stages) {
    Sequential& stage = blocks.add(Sequential());
    for (const BlockSpec& spec : specs) {
      if (spec.hidden == in) {
        stage.add(DepthwiseSeparable(spec, /*ends_linear=*/true));
      } else {
        stage.add(InvertedResidual(in, spec));
      }
      in = spec.out;
    }
  }
  return blocks;
}

struct V1 : Module {
  V1(double width, std::int64_t stem_stride, const ModelOptions& options)
      : conv_stem(child("conv_stem", padded_conv(options.in_channels, round_channels(32 * width), 3,
                                                 stem_stride))),
        bn1(child("bn1", BatchNorm(round_channels(32 * width)))),
        blocks(child("blocks", stages(width))),
        drop(child("drop", Dropout(options.dropout))),
        classifier(child("classifier", Linear(round_channels(1024 * width), options.classes))) {}

  static Sequential stages(double width) {
    Sequential result;
    std::int64_t in = round_channels(32 * width);
    for (const Repeat& repeat :
         {Repeat{64, 1, 1}, {128, 2, 2}, {256, 2, 2}, {512, 6, 2}, {1024, 2, 2}}) {
      Sequential& stage = result.add(Sequential());
      const std::int64_t out = round_channels(static_cast<double>(repeat.out) * width);
      for (int i = 0; i < repeat.count; ++i) {
        stage.add(
            DepthwiseSeparable({.hidden = in, .out = out, .stride = i == 0 ? repeat.stride : 1},
                               /*ends_linear=*/false));
        in = out;
      }
    }
    return result;
  }

  Tensor forward(const Tensor& x) override {
    return classifier(drop(global_avg_pool(blocks(relu6(bn1(conv_stem(x)))))));
  }

  Conv2d& conv_stem;
  BatchNorm& bn1;
  Sequential& blocks;
  Dropout& drop;
  Linear& classifier;
};

struct V2 : Module {
  explicit V2(const ModelOptions& options)
      : conv_stem(child("conv_stem", padded_conv(options.in_channels, 32, 3, 2))),
        bn1(child("bn1", BatchNorm(32))),
        blocks(child("blocks", residual_stages(32, stages()))),
        conv_head(child("conv_head", padded_conv(320, 1280, 1))),
        bn2(child("bn2", BatchNorm(1280))),
        drop(child("drop", Dropout(options.dropout))),
        classifier(child("classifier", Linear(1280, options.classes))) {}

  static Stages stages() {
    Stages result = {{{.hidden = 32, .out = 16}}};
    std::int64_t in = 16;
    for (const Repeat& repeat :
         {Repeat{24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}}) {
      auto& stage = result.emplace_back();
      for (int i = 0; i < repeat.count; ++i) {
        stage.push_back(
            {.hidden = 6 * in, .out = repeat.out, .stride = i == 0 ? repeat.stride : 1});
        in = repeat.out;
      }
    }
    return result;
  }

  Tensor forward(const Tensor& x) override {
    const Tensor features = blocks(relu6(bn1(conv_stem(x))));
    return classifier(drop(global_avg_pool(relu6(bn2(conv_head(features))))));
  }

  Conv2d& conv_stem;
  BatchNorm& bn1;
  Sequential& blocks;
  Conv2d& conv_head;
  BatchNorm& bn2;
  Dropout& drop;
  Linear& classifier;
};

struct V3 : Module {
  V3(const Stages& stages, std::int64_t head, const ModelOptions& options)
      : conv_stem(child("conv_stem", padded_conv(options.in_channels, 16, 3, 2))),
        bn1(child("bn1", BatchNorm(16))),
        blocks(child("blocks", residual_stages(16, stages))),
        conv_head(child("conv_head", Conv2d(6 * stages.back().back().out, head, 1))),
        drop(child("drop", Dropout(options.dropout))),
        classifier(child("classifier", Linear(head, options.classes))) {
    const std::int64_t in = stages.back().back().out;
    blocks.add(Sequential(PointwiseHardswish(in, 6 * in)));
  }

  Tensor forward(const Tensor& x) override {
    const Tensor features = blocks(hardswish(bn1(conv_stem(x))));
    return classifier(drop(flatten(hardswish(conv_head(pool_to_pixel(features))), 1)));
  }

  Conv2d& conv_stem;
  BatchNorm& bn1;
  Sequential& blocks;
  Conv2d& conv_head;
  Dropout& drop;
  Linear& classifier;
};

// Each block is: hidden channels, output channels, kernel, stride, activation, squeeze-excite.
// clang-format off
Stages v3_small_stages() {
  return {{{16, 16, 3, 2, relu, true}},
          {{72, 24, 3, 2, relu, false},
           {88, 24, 3, 1, relu, false}},
          {{96, 40, 5, 2, hardswish, true},
           {240, 40, 5, 1, hardswish, true},
           {240, 40, 5, 1, hardswish, true}},
          {{120, 48, 5, 1, hardswish, true},
           {144, 48, 5, 1, hardswish, true}},
          {{288, 96, 5, 2, hardswish, true},
           {576, 96, 5, 1, hardswish, true},
           {576, 96, 5, 1, hardswish, true}}};
}

Stages v3_large_stages() {
  return {{{16, 16, 3, 1, relu, false}},
          {{64, 24, 3, 2, relu, false},
           {72, 24, 3, 1, relu, false}},
          {{72, 40, 5, 2, relu, true},
           {120, 40, 5, 1, relu, true},
           {120, 40, 5, 1, relu, true}},
          {{240, 80, 3, 2, hardswish, false},
           {200, 80, 3, 1, hardswish, false},
           {184, 80, 3, 1, hardswish, false},
           {184, 80, 3, 1, hardswish, false}},
          {{480, 112, 3, 1, hardswish, true},
           {672, 112, 3, 1, hardswish, true}},
          {{672, 160, 5, 2, hardswish, true},
           {960, 160, 5, 1, hardswish, true},
           {960, 160, 5, 1, hardswish, true}}};
}
// clang-format on

template <typename Network>
std::unique_ptr<Module> with_timm_init(Network network) {
  init_convolutions_by_fan_out(network);
  const Tensor& weight = network.classifier.weight();
  fill_uniform(weight, 1 / std::sqrt(static_cast<double>(weight.size(0))));
  fill_zero(network.classifier.bias());
  return std::make_unique<Network>(std::move(network));
}

}  // namespace
}  // namespace mobilenet

// It keeps PyTorch's initialisation, with which it learns faster in short runs.
std::unique_ptr<Module> build_mobilenet_small(const ModelOptions& options) {
  return std::make_unique<mobilenet::V1>(0.5, /*stem_stride=*/1, options);
}

std::unique_ptr<Module> build_mobilenet_v1(double width, const ModelOptions& options) {
  return mobilenet::with_timm_init(mobilenet::V1(width, /*stem_stride=*/2, options));
}

std::unique_ptr<Module> build_mobilenet_v2(const ModelOptions& options) {
  return mobilenet::with_timm_init(mobilenet::V2(options));
}

std::unique_ptr<Module> build_mobilenet_v3_small(const ModelOptions& options) {
  return mobilenet::with_timm_init(
      mobilenet::V3(mobilenet::v3_small_stages(), /*head=*/1024, options));
}

std::unique_ptr<Module> build_mobilenet_v3_large(const ModelOptions& options) {
  return mobilenet::with_timm_init(
      mobilenet::V3(mobilenet::v3_large_stages(), /*head=*/1280, options));
}

}  // namespace linnet::nn
