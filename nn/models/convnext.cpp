#include <linnet/arithmetic.h>
#include <linnet/layers.h>
#include <linnet/view.h>

#include "nn/models/families.h"

namespace linnet::nn {
namespace {

constexpr LayerNormOptions kConvNextNorm = {.eps = 1e-6};

/// Normalises the channels of each pixel of [N, C, H, W]. On channels-last data, the permutes are
/// free.
struct ChannelNorm : LayerNorm {
  explicit ChannelNorm(std::int64_t channels) : LayerNorm(channels, kConvNextNorm) {}

  Tensor forward(const Tensor& x) override {
    return permute(LayerNorm::forward(permute(x, {0, 2, 3, 1})), {0, 3, 1, 2});
  }
};

struct PointwiseMlp : Module {
  explicit PointwiseMlp(std::int64_t channels)
      : fc1(child("fc1", Conv2d(channels, 4 * channels, 1))),
        fc2(child("fc2", Conv2d(4 * channels, channels, 1))) {}

  Tensor forward(const Tensor& x) override { return fc2(gelu(fc1(x))); }

  Conv2d& fc1;
  Conv2d& fc2;
};

struct ConvNextBlock : Module {
  explicit ConvNextBlock(std::int64_t channels)
      : gamma(parameter("gamma", full({channels}, 1e-6))),
        conv_dw(
            child("conv_dw", Conv2d(channels, channels, 7, {.padding = 3, .groups = channels}))),
        norm(child("norm", ChannelNorm(channels))),
        mlp(child("mlp", PointwiseMlp(channels))) {}

  Tensor forward(const Tensor& x) override {
    return mlp(norm(conv_dw(x))) * reshape(gamma, {1, -1, 1, 1}) + x;
  }

  Tensor gamma;
  Conv2d& conv_dw;
  ChannelNorm& norm;
  PointwiseMlp& mlp;
};

/// Halves the image first, unless the channels stay the same.
struct ConvNextStage : Module {
  ConvNextStage(std::int64_t in, std::int64_t out, std::int64_t depth)
      : downsample(child("downsample", in == out ? Sequential()
                                                 : Sequential(ChannelNorm(in),
                                                              Conv2d(in, out, 2, {.stride = 2})))),
        blocks(child("blocks", Sequential())) {
    for (int i = 0; i < depth; ++i) blocks.add(ConvNextBlock(out));
  }

  Tensor forward(const Tensor& x) override { return blocks(downsample(x)); }

  Sequential& downsample;
  Sequential& blocks;
};

struct ConvNextHead : Module {
  ConvNextHead(std::int64_t channels, const ModelOptions& options)
      : norm(child("norm", ChannelNorm(channels))),
        drop(child("drop", Dropout(options.dropout))),
        fc(child("fc", classifier_layer(channels, options))) {}

  Tensor pool(const Tensor& x) { return flatten(norm(pool_to_pixel(x)), 1); }
  Tensor forward(const Tensor& x) override { return fc(drop(pool(x))); }

  ChannelNorm& norm;
  Dropout& drop;
  Module& fc;
};

struct ConvNext : Backbone {
  ConvNext(PerStage depths, PerStage channels, const ModelOptions& options)
      : Backbone(channels.back()),
        stem(child("stem", Sequential(Conv2d(options.in_channels, channels[0], 4, {.stride = 4}),
                                      ChannelNorm(channels[0])))),
        stages(child("stages", Sequential())),
        head(child("head", ConvNextHead(channels.back(), options))) {
    add_stage(stem, 4, channels[0]);
    for (std::size_t i = 0; i < depths.size(); ++i) {
      add_stage(stages.add(ConvNextStage(channels[i == 0 ? 0 : i - 1], channels[i], depths[i])),
                i == 0 ? 1 : 2, channels[i]);
    }
    init_small_normal(*this);
  }

  Tensor embed(const Tensor& x) override { return head.pool(stages(stem(x))); }
  Tensor forward(const Tensor& x) override { return head(stages(stem(x))); }

  Sequential& stem;
  Sequential& stages;
  ConvNextHead& head;
};

}  // namespace

std::unique_ptr<Backbone> build_convnext(PerStage depths, PerStage channels,
                                         const ModelOptions& options) {
  return std::make_unique<ConvNext>(depths, channels, options);
}

}  // namespace linnet::nn
