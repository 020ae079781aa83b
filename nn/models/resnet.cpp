#include <linnet/arithmetic.h>
#include <linnet/init.h>
#include <linnet/layers.h>

#include <vector>

#include "core/internal/check.h"
#include "nn/models/families.h"

namespace linnet::nn {
namespace {

struct ConvSpec {
  std::int64_t out;
  std::int64_t kernel;
  std::int64_t stride = 1;
};

/// Convolutions with a ReLU between them, beside a shortcut.
struct ResidualBlock : Module {
  ResidualBlock(std::int64_t in, const std::vector<ConvSpec>& specs) {
    std::int64_t channels = in;
    std::int64_t stride = 1;
    for (const ConvSpec& spec : specs) {
      const std::size_t number = layers.size() + 1;
      Conv2d& conv = child(fmt::format("conv{}", number),
                           padded_conv(channels, spec.out, spec.kernel, spec.stride));
      layers.emplace_back(&conv, &child(fmt::format("bn{}", number), BatchNorm(spec.out)));
      channels = spec.out;
      stride *= spec.stride;
    }
    downsample = &child(
        "downsample", stride == 1 && in == channels
                          ? Sequential()
                          : Sequential(padded_conv(in, channels, 1, stride), BatchNorm(channels)));
    zeros_(layers.back().second->weight());  // The block starts as its shortcut alone.
  }

  Tensor forward(const Tensor& x) override {
    Tensor y;
    for (const auto& [conv, norm] : layers) y = (*norm)((*conv)(y.defined() ? relu(y) : x));
    return relu(y + (*downsample)(x));
  }

  std::vector<std::pair<Conv2d*, BatchNorm*>> layers;
  Sequential* downsample;
};

std::vector<ConvSpec> block_specs(ResNetBlock block, std::int64_t width, std::int64_t stride) {
  if (block == ResNetBlock::Basic) return {{width, 3, stride}, {width, 3}};
  return {{width, 1}, {width, 3, stride}, {4 * width, 1}};
}

struct ResNet : Backbone {
  ResNet(ResNetBlock block, PerStage depths, const ModelOptions& options)
      : Backbone(block_specs(block, 512, 1).back().out) {
    std::int64_t in = 64;
    add_stage(child("conv1", padded_conv(options.in_channels, in, 7, 2)), 2, in);
    add_stage(child("bn1", BatchNorm(in)), 1, in);
    add_stage(child("act1", ReLU()), 1, in);
    add_stage(child("maxpool", MaxPool2d(3, {.stride = 2, .padding = 1})), 2, in);
    for (std::size_t index = 0; index < depths.size(); ++index) {
      Sequential& stage = child(fmt::format("layer{}", index + 1), Sequential());
      const std::int64_t stride = index > 0 ? 2 : 1;
      for (int i = 0; i < depths[index]; ++i) {
        const std::vector specs = block_specs(block, 64 << index, i == 0 ? stride : 1);
        stage.add(ResidualBlock(std::exchange(in, specs.back().out), specs));
      }
      add_stage(stage, stride, in);
    }
    drop = &child("drop", Dropout(options.dropout));
    fc = &child("fc", classifier_layer(in, options));
    init_convolutions_by_fan_out(*this);
  }

  Tensor embed(const Tensor& x) override { return global_avg_pool(last_map(x)); }
  Tensor forward(const Tensor& x) override { return (*fc)((*drop)(embed(x))); }

  Dropout* drop;
  Module* fc;
};

}  // namespace

std::unique_ptr<Backbone> build_resnet(ResNetBlock block, PerStage depths,
                                       const ModelOptions& options) {
  return std::make_unique<ResNet>(block, depths, options);
}

}  // namespace linnet::nn
