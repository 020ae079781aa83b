#pragma once

#include <linnet/view.h>

#include <cmath>
#include <string>

#include "tests/nn/ported/common.h"

namespace ported {

struct VitOptions {
  int64_t image_size = 224;
  int64_t patch_size = 32;
  int layers = 12;
  int64_t heads = 12;
  int64_t width = 768;
  int64_t mlp_width = 3072;
  int64_t classes = 1000;
  double dropout = 0;
};

struct VitBlock : nn::Module {
  explicit VitBlock(const VitOptions& o)
      : ln_1(child("ln_1", nn::LayerNorm(o.width, {.eps = 1e-6}))),
        attention(child("self_attention",
                        nn::MultiheadAttention(o.width, o.heads, {.batch_first = true}))),
        dropout(child("dropout", nn::Dropout(o.dropout))),
        ln_2(child("ln_2", nn::LayerNorm(o.width, {.eps = 1e-6}))),
        mlp(child("mlp", nn::Sequential(nn::Linear(o.width, o.mlp_width), nn::GELU(),
                                        nn::Dropout(o.dropout), nn::Linear(o.mlp_width, o.width),
                                        nn::Dropout(o.dropout)))) {
    for (nn::Linear* m : mlp.modules<nn::Linear>()) {
      nn::init::xavier_uniform_(m->weight());
      nn::init::normal_(m->bias(), {.std = 1e-6});
    }
  }

  Tensor forward(const Tensor& input) override {
    Tensor x = ln_1(input);
    x = attention(x, x, x, {.need_weights = false}).output;
    x = dropout(x) + input;
    return x + mlp(ln_2(x));
  }

  nn::LayerNorm& ln_1;
  nn::MultiheadAttention& attention;
  nn::Dropout& dropout;
  nn::LayerNorm& ln_2;
  nn::Sequential& mlp;
};

struct VitEncoder : nn::Module {
  VitEncoder(int64_t tokens, const VitOptions& o)
      : positions(parameter("pos_embedding", empty({1, tokens, o.width}))),
        dropout(child("dropout", nn::Dropout(o.dropout))),
        layers(child("layers", nn::Sequential())),
        ln(child("ln", nn::LayerNorm(o.width, {.eps = 1e-6}))) {
    nn::init::normal_(positions, {.std = 0.02});
    for (int i = 0; i < o.layers; ++i)
      layers.add("encoder_layer_" + std::to_string(i), VitBlock(o));
  }

  Tensor forward(const Tensor& x) override { return ln(layers(dropout(x + positions))); }

  Tensor positions;
  nn::Dropout& dropout;
  nn::Sequential& layers;
  nn::LayerNorm& ln;
};

/// The defaults give vit_b_32.
struct VisionTransformer : nn::Module {
  explicit VisionTransformer(const VitOptions& o)
      : conv_proj(
            child("conv_proj", nn::Conv2d(3, o.width, o.patch_size, {.stride = o.patch_size}))),
        class_token(parameter("class_token", zeros({1, 1, o.width}))),
        encoder(child(
            "encoder",
            VitEncoder((o.image_size / o.patch_size) * (o.image_size / o.patch_size) + 1, o))),
        heads(child("heads", nn::Sequential())) {
    const nn::Linear& head = heads.add("head", nn::Linear(o.width, o.classes));
    const auto fan_in = static_cast<double>(conv_proj.weight()[0].numel());
    nn::init::trunc_normal_(conv_proj.weight(), {.std = std::sqrt(1 / fan_in)});
    for (const Tensor& each : {conv_proj.bias(), head.weight(), head.bias()})
      nn::init::zeros_(each);
  }

  Tensor forward(const Tensor& images) override {
    Tensor x = permute(flatten(conv_proj(images), 2), {0, 2, 1});
    x = cat({expand(class_token, {x.size(0), -1, -1}), x}, 1);
    return heads(select(encoder(x), 1, 0));
  }

  nn::Conv2d& conv_proj;
  Tensor class_token;
  VitEncoder& encoder;
  nn::Sequential& heads;
};

}  // namespace ported
