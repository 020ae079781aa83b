#pragma once

#include <linnet/matmul.h>
#include <linnet/unfold.h>
#include <linnet/view.h>

#include <cmath>
#include <string>
#include <vector>

#include "tests/nn/ported/common.h"

// RAFT, for optical flow. Its widths are multiples of `unit`, which is 32 in raft_large.
namespace ported {

using Tensors = std::vector<Tensor>;

inline std::unique_ptr<nn::Module> make_relu() { return std::make_unique<nn::ReLU>(); }
template <typename Norm>
std::unique_ptr<nn::Module> make_norm(int64_t channels) {
  return std::make_unique<Norm>(channels);
}
inline nn::Sequential conv_relu(int64_t in, int64_t out, int64_t kernel) {
  return conv_block(in, out, kernel, {}, {}, make_relu);
}

struct RaftResidual : nn::Module {
  RaftResidual(int64_t in, int64_t out, int64_t stride, const MakeNorm& norm)
      : first(child("convnormrelu1", conv_block(in, out, 3, {.stride = stride}, norm, make_relu))),
        second(child("convnormrelu2", conv_block(out, out, 3, {}, norm, make_relu))),
        downsample(child("downsample",
                         stride == 1 ? nn::Sequential()
                                     : conv_block(in, out, 1, {.stride = stride}, norm, {}))) {}

  Tensor forward(const Tensor& x) override { return relu(downsample(x) + second(first(x))); }

  nn::Sequential& first;
  nn::Sequential& second;
  nn::Sequential& downsample;
};

inline nn::Sequential raft_encoder(int64_t unit, const MakeNorm& norm) {
  nn::Sequential encoder;
  encoder.add("convnormrelu", conv_block(3, 2 * unit, 7, {.stride = 2}, norm, make_relu));
  for (int i = 1; i <= 3; ++i) {
    const int64_t out = (i + 1) * unit;
    encoder.add("layer" + std::to_string(i),
                nn::Sequential(RaftResidual(i == 1 ? out : out - unit, out, i == 1 ? 1 : 2, norm),
                               RaftResidual(out, out, 1, norm)));
  }
  encoder.add("conv", nn::Conv2d(4 * unit, 8 * unit, 1));
  for (nn::Conv2d* m : encoder.modules<nn::Conv2d>()) {
    nn::init::kaiming_normal_(m->weight(), {.mode = nn::FanMode::Out});
  }
  return encoder;
}

struct MotionEncoder : nn::Module {
  MotionEncoder(int64_t correlations, int64_t unit)
      : corr1(child("convcorr1", conv_relu(correlations, 8 * unit, 1))),
        corr2(child("convcorr2", conv_relu(8 * unit, 6 * unit, 3))),
        flow1(child("convflow1", conv_relu(2, 4 * unit, 7))),
        flow2(child("convflow2", conv_relu(4 * unit, 2 * unit, 3))),
        conv(child("conv", conv_relu(8 * unit, 4 * unit - 2, 3))) {}

  Tensor operator()(const Tensor& flow, const Tensor& corr) const {
    return cat({conv(cat({corr2(corr1(corr)), flow2(flow1(flow))}, 1)), flow}, 1);
  }

  nn::Sequential &corr1, &corr2, &flow1, &flow2, &conv;
};

/// Takes {hidden, x} and gives {hidden, x}, so that a Sequential can chain two of them.
struct ConvGRU : nn::Module {
  ConvGRU(int64_t in, int64_t hidden, Size2d kernel, Padding padding)
      : convz(child("convz", nn::Conv2d(hidden + in, hidden, kernel, {.padding = padding}))),
        convr(child("convr", nn::Conv2d(hidden + in, hidden, kernel, {.padding = padding}))),
        convq(child("convq", nn::Conv2d(hidden + in, hidden, kernel, {.padding = padding}))) {}

  Tensors forward_all(const Tensors& inputs) override {
    const Tensor &h = inputs[0], &x = inputs[1];
    const Tensor hx = cat({h, x}, 1);
    const Tensor z = sigmoid(convz(hx));
    const Tensor r = sigmoid(convr(hx));
    const Tensor q = tanh(convq(cat({r * h, x}, 1)));
    return {(1 - z) * h + z * q, x};
  }

  nn::Conv2d &convz, &convr, &convq;
};

struct UpdateBlock : nn::Module {
  UpdateBlock(int64_t correlations, int64_t unit)
      : motion(child("motion_encoder", MotionEncoder(correlations, unit))) {
    recurrent.add("convgru1", ConvGRU(8 * unit, 4 * unit, {1, 5}, {0, 2}));
    recurrent.add("convgru2", ConvGRU(8 * unit, 4 * unit, {5, 1}, {2, 0}));
    head.add("conv1", nn::Conv2d(4 * unit, 8 * unit, 3, {.padding = 1}));
    head.add("relu", nn::ReLU());
    head.add("conv2", nn::Conv2d(8 * unit, 2, 3, {.padding = 1}));
  }

  /// Takes {hidden, context, correlations, flow}, and returns {hidden, change of the flow}.
  Tensors forward_all(const Tensors& in) override {
    const Tensor hidden = recurrent({in[0], cat({in[1], motion(in[3], in[2])}, 1)})[0];
    return {hidden, head(hidden)};
  }

  MotionEncoder& motion;
  nn::Sequential& recurrent = child("recurrent_block", nn::Sequential());
  nn::Sequential& head = child("flow_head", nn::Sequential());
};

/// Samples each level of the pyramid in a square around each pixel's coordinates [N, 2, H, W].
inline Tensor look_up(const Tensors& pyramid, const Tensor& coords, int64_t radius) {
  const Tensor steps = arange(2 * radius + 1, coords.dtype()) - radius;
  const Tensor delta = stack(meshgrid({steps, steps}, "ij"), -1);
  Tensor centres = reshape(permute(coords, {0, 2, 3, 1}), {-1, 1, 1, 2});
  Tensors levels;
  for (const Tensor& volume : pyramid) {
    const Tensors xy = split(centres + delta, {1, 1}, -1);
    const Tensor grid =
        cat({2 * xy[0] / (volume.size(3) - 1) - 1, 2 * xy[1] / (volume.size(2) - 1) - 1}, -1);
    levels.push_back(reshape(grid_sample(volume, grid, {.align_corners = true}),
                             {coords.size(0), coords.size(2), coords.size(3), -1}));
    centres = centres / 2;
  }
  return permute(cat(levels, -1), {0, 3, 1, 2});
}

/// Enlarges the flow 8 times, as a weighted mean of each pixel's 3x3 neighbours.
inline Tensor upsample_flow(const Tensor& flow, const Tensor& mask) {
  const int64_t n = flow.size(0), h = flow.size(2), w = flow.size(3);
  const Tensor weights = softmax(reshape(mask, {n, 1, 9, 8, 8, h, w}), 2);
  const Tensor windows = reshape(unfold(8 * flow, 3, {.padding = 1}), {n, 2, 9, 1, 1, h, w});
  return reshape(permute(sum(weights * windows, 2), {0, 1, 4, 2, 5, 3}), {n, 2, 8 * h, 8 * w});
}

struct RaftOptions {
  int64_t unit = 32;
  int levels = 4;
  int64_t radius = 4;
  int updates = 12;
};

/// Takes two batches of images, and returns the flow after each update. The defaults give
/// raft_large.
struct Raft : nn::Module {
  explicit Raft(const RaftOptions& options)
      : o(options),
        features(child("feature_encoder", raft_encoder(o.unit, make_norm<nn::InstanceNorm2d>))),
        contexts(child("context_encoder", raft_encoder(o.unit, make_norm<nn::BatchNorm2d>))),
        update(child("update_block",
                     UpdateBlock(o.levels * (2 * o.radius + 1) * (2 * o.radius + 1), o.unit))) {
    mask.add("convrelu", conv_relu(4 * o.unit, 8 * o.unit, 3));
    mask.add("conv", nn::Conv2d(8 * o.unit, 8 * 8 * 9, 1));
  }

  Tensors forward_all(const Tensors& images) override {
    const int64_t n = images[0].size(0), h = images[0].size(2) / 8, w = images[0].size(3) / 8;
    const Tensors maps = chunk(features(cat(images)), 2);
    const Tensor corr = matmul(transpose(flatten(maps[0], 2), 1, 2), flatten(maps[1], 2));
    Tensors pyramid = {reshape(corr / std::sqrt(maps[0].size(1)), {n * h * w, 1, h, w})};
    for (int i = 1; i < o.levels; ++i) pyramid.push_back(avg_pool2d(pyramid.back(), 2));

    const Tensors halves = chunk(contexts(images[0]), 2, 1);
    Tensor hidden = tanh(halves[0]);
    const Tensor context = relu(halves[1]);
    const auto [ys, xs] = meshgrid(arange(h), arange(w));
    const Tensor start = repeat(unsqueeze(stack({xs, ys}), 0), {n, 1, 1, 1}).to(corr.dtype());
    Tensor coords = start;
    Tensors flows;
    for (int i = 0; i < o.updates; ++i) {
      coords = coords.detach();
      const Tensors updated =
          update({hidden, context, look_up(pyramid, coords, o.radius), coords - start});
      hidden = updated[0];
      coords = coords + updated[1];
      flows.push_back(upsample_flow(coords - start, 0.25 * mask(hidden)));
    }
    return flows;
  }

  RaftOptions o;
  nn::Sequential& features;
  nn::Sequential& contexts;
  UpdateBlock& update;
  nn::Sequential& mask = child("mask_predictor", nn::Sequential());
};

}  // namespace ported
