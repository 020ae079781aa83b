#pragma once

#include <linnet/einsum.h>
#include <linnet/view.h>

#include <cmath>
#include <utility>
#include <vector>

#include "tests/nn/ported/common.h"

namespace ported {

struct MaxVitOptions {
  int64_t stem_channels = 64;
  std::vector<int64_t> channels = {64, 128, 256, 512};
  std::vector<int> layers = {2, 2, 5, 2};
  int64_t head_dim = 32;
  int64_t partition = 7;
  double stochastic_depth = 0.2;  ///< Unlike torchvision's, it is the same in every layer.
  int64_t classes = 1000;
};

inline std::unique_ptr<nn::Module> maxvit_norm(int64_t channels) {
  return std::make_unique<nn::BatchNorm2d>(channels,
                                           nn::BatchNormOptions{.momentum = 0.01, .eps = 1e-3});
}
inline std::unique_ptr<nn::Module> make_gelu() { return std::make_unique<nn::GELU>(); }

struct SqueezeExcitation : nn::Module {
  SqueezeExcitation(int64_t channels, int64_t squeezed)
      : fc1(child("fc1", nn::Conv2d(channels, squeezed, 1))),
        fc2(child("fc2", nn::Conv2d(squeezed, channels, 1))) {}

  Tensor forward(const Tensor& x) override {
    return sigmoid(fc2(silu(fc1(adaptive_avg_pool2d(x, 1))))) * x;
  }

  nn::Conv2d& fc1;
  nn::Conv2d& fc2;
};

struct MBConv : nn::Module {
  MBConv(int64_t in, int64_t out, int64_t stride, double drop)
      : stochastic_depth(child("stochastic_depth", nn::DropPath(drop))) {
    if (stride == 2) proj.add(nn::AvgPool2d(3, {.stride = 2, .padding = 1}));
    if (stride != 1 || in != out) proj.add(nn::Conv2d(in, out, 1));
    const int64_t mid = 4 * out;
    layers.add("pre_norm", maxvit_norm(in));
    layers.add("conv_a", conv_block(in, mid, 1, {.bias = false}, maxvit_norm, make_gelu));
    layers.add("conv_b", conv_block(mid, mid, 3, {.stride = stride, .groups = mid, .bias = false},
                                    maxvit_norm, make_gelu));
    layers.add("squeeze_excitation", SqueezeExcitation(mid, out / 4));
    layers.add("conv_c", nn::Conv2d(mid, out, 1));
  }

  Tensor forward(const Tensor& x) override { return proj(x) + stochastic_depth(layers(x)); }

  nn::Sequential& proj = child("proj", nn::Sequential());
  nn::DropPath& stochastic_depth;
  nn::Sequential& layers = child("layers", nn::Sequential());
};

inline Tensor relative_position_index(int64_t side) {
  const Tensor coords = flatten(stack(meshgrid({arange(side), arange(side)}, "ij")), 1);
  const Tensor relative =
      permute(unsqueeze(coords, 2) - unsqueeze(coords, 1), {1, 2, 0}).contiguous();
  select(relative, 2, 0) += side - 1;
  select(relative, 2, 1) += side - 1;
  select(relative, 2, 0) *= 2 * side - 1;
  return sum(relative, -1);
}

struct RelativeAttention : nn::Module {
  RelativeAttention(int64_t features, int64_t head_dim, int64_t side)
      : heads(features / head_dim),
        to_qkv(child("to_qkv", nn::Linear(features, 3 * features))),
        merge(child("merge", nn::Linear(features, features))),
        table(parameter("relative_position_bias_table",
                        empty({(2 * side - 1) * (2 * side - 1), heads}))),
        index(buffer("relative_position_index", relative_position_index(side))) {
    nn::init::trunc_normal_(table, {.std = 0.02});
  }

  Tensor forward(const Tensor& x) override {
    const int64_t b = x.size(0), g = x.size(1), p = x.size(2), d = x.size(3);
    std::vector<Tensor> qkv = chunk(to_qkv(x), 3, -1);
    for (Tensor& each : qkv) each = permute(reshape(each, {b, g, p, heads, -1}), {0, 1, 3, 2, 4});
    const Tensor scores =
        einsum("B G H I D, B G H J D -> B G H I J", qkv[0], qkv[1] * std::pow(d, -0.5));
    const Tensor bias = permute(reshape(table[flatten(index)], {p, p, -1}), {2, 0, 1});
    const Tensor out =
        einsum("B G H I J, B G H J D -> B G H I D", softmax(scores + bias, -1), qkv[2]);
    return merge(reshape(permute(out, {0, 1, 3, 2, 4}), {b, g, p, d}));
  }

  int64_t heads;
  nn::Linear& to_qkv;
  nn::Linear& merge;
  Tensor table;
  Tensor index;
};

/// Attends within windows, or with `grid` across them. Images are square.
struct PartitionAttention : nn::Module {
  PartitionAttention(int64_t c, bool grid, const MaxVitOptions& o)
      : is_grid(grid),
        partition(o.partition),
        attn(child("attn_layer", nn::Sequential(nn::LayerNorm(c),
                                                RelativeAttention(c, o.head_dim, o.partition)))),
        mlp(child("mlp_layer", nn::Sequential(nn::LayerNorm(c), nn::Linear(c, 4 * c), nn::GELU(),
                                              nn::Linear(4 * c, c)))),
        drop(child("stochastic_dropout", nn::DropPath(o.stochastic_depth))) {}

  Tensor forward(const Tensor& input) override {
    const int64_t b = input.size(0), c = input.size(1), side = input.size(2);
    const int64_t p = is_grid ? side / partition : partition;
    const int64_t g = side / p;
    Tensor x = permute(reshape(input, {b, c, g, p, g, p}), {0, 2, 4, 3, 5, 1});
    x = reshape(x, {b, g * g, p * p, c});
    if (is_grid) x = transpose(x, -2, -3);
    x = x + drop(attn(x));
    x = x + drop(mlp(x));
    if (is_grid) x = transpose(x, -2, -3);
    return reshape(permute(reshape(x, {b, g, g, p, p, c}), {0, 5, 1, 3, 2, 4}), input.shape());
  }

  bool is_grid;
  int64_t partition;
  nn::Sequential& attn;
  nn::Sequential& mlp;
  nn::DropPath& drop;
};

/// Serves as torchvision's MaxVitLayer and its MaxVitBlock, which only run their "layers".
struct Layers : nn::Module {
  Tensor forward(const Tensor& x) override { return layers(x); }
  nn::Sequential& layers = child("layers", nn::Sequential());
};

/// The defaults give maxvit_t.
struct MaxVit : nn::Module {
  explicit MaxVit(const MaxVitOptions& o) {
    int64_t in = o.stem_channels;
    stem.add(conv_block(3, in, 3, {.stride = 2, .bias = false}, maxvit_norm, make_gelu));
    stem.add(conv_block(in, in, 3, {}, {}, {}));
    for (std::size_t stage = 0; stage < o.channels.size(); ++stage) {
      Layers& block = blocks.add(Layers());
      const int64_t out = o.channels[stage];
      for (int i = 0; i < o.layers[stage]; ++i) {
        nn::Sequential& layer = block.layers.add(Layers()).layers;
        layer.add("MBconv",
                  MBConv(std::exchange(in, out), out, i == 0 ? 2 : 1, o.stochastic_depth));
        layer.add("window_attention", PartitionAttention(out, /*grid=*/false, o));
        layer.add("grid_attention", PartitionAttention(out, /*grid=*/true, o));
      }
    }
    classifier =
        nn::Sequential(nn::AdaptiveAvgPool2d(1), nn::Flatten(), nn::LayerNorm(in),
                       nn::Linear(in, in), nn::Tanh(), nn::Linear(in, o.classes, {.bias = false}));
    const auto initialise = [](const auto& layers) {
      for (const auto* m : layers) {
        nn::init::normal_(m->weight(), {.std = 0.02});
        if (m->bias().defined()) nn::init::zeros_(m->bias());
      }
    };
    initialise(modules<nn::Conv2d>());
    initialise(modules<nn::Linear>());
  }

  Tensor forward(const Tensor& images) override {
    Tensor x = stem(images);
    for (nn::Module& block : blocks) x = block(x);
    return classifier(x);
  }

  nn::Sequential& stem = child("stem", nn::Sequential());
  nn::ModuleList& blocks = child("blocks", nn::ModuleList());
  nn::Sequential& classifier = child("classifier", nn::Sequential());
};

}  // namespace ported
