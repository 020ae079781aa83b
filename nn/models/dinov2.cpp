// A vision transformer, with the names of the transformers package's Dinov2Model.
#include <linnet/activation.h>
#include <linnet/arithmetic.h>
#include <linnet/attention.h>
#include <linnet/indexing.h>
#include <linnet/reduction.h>
#include <linnet/upsample.h>

#include "nn/models/families.h"
#include "nn/src/attention_heads.h"

namespace linnet::nn {
namespace {

constexpr std::int64_t kPatch = 14;
constexpr std::int64_t kLearntGrid = 37;  // DINOv2 was pretrained on 37 x 37 patches.
constexpr LayerNormOptions kTransformerNorm = {.eps = 1e-6};

/// Wraps one layer, to add a level to its name as the published weights have it.
struct Nested : Module {
  template <typename Layer>
  Nested(const std::string& name, Layer layer) : inner(child(name, std::move(layer))) {}
  Tensor forward(const Tensor& x) override { return inner(x); }

  Module& inner;
};

/// [N, C, H, W] -> [N, H * W, C]
Tensor as_tokens(const Tensor& map) { return flatten(permute(map, {0, 2, 3, 1}), 1, 2); }

/// [N, 1 + H * W, C] -> [N, C, H, W], without the class token.
Tensor as_map(const Tensor& tokens, Size2d grid) {
  const Tensor patches = slice(tokens, 1, 1, tokens.size(1));
  return permute(reshape(patches, {tokens.size(0), grid.height, grid.width, tokens.size(2)}),
                 {0, 3, 1, 2});
}

Size2d grid_of(const Tensor& images) { return {images.size(2) / kPatch, images.size(3) / kPatch}; }

/// Scales images to the nearest whole number of patches, so that no edge goes unseen.
Tensor in_whole_patches(const Tensor& images) {
  const auto nearest = [&](int axis) { return (images.size(axis) + kPatch / 2) / kPatch * kPatch; };
  if (nearest(2) == images.size(2) && nearest(3) == images.size(3)) return images;
  return upsample(images, {.size = {nearest(2), nearest(3)}, .mode = UpsampleMode::Bilinear});
}

struct PatchEmbeddings : Module {
  PatchEmbeddings(std::int64_t in, std::int64_t width)
      : projection(child("projection", Conv2d(in, width, kPatch, {.stride = kPatch}))) {}
  Tensor forward(const Tensor& x) override { return as_tokens(projection(x)); }

  Conv2d& projection;
};

struct TokenEmbeddings : Module {
  TokenEmbeddings(std::int64_t in, std::int64_t width)
      : cls_token(parameter("cls_token", empty({1, 1, width}))),
        positions(
            parameter("position_embeddings", empty({1, 1 + kLearntGrid * kLearntGrid, width}))),
        patches(child("patch_embeddings", PatchEmbeddings(in, width))) {
    buffer("mask_token", zeros({1, width}));  // Only pretraining uses it.
  }

  Tensor forward(const Tensor& x) override {
    const Tensor tokens = patches(x);
    const Tensor resized = upsample(as_map(positions, kLearntGrid),
                                    {.size = grid_of(x), .mode = UpsampleMode::Bicubic});
    const Tensor first = cls_token + slice(positions, 1, 0, 1);
    return cat({expand(first, {x.size(0), -1, -1}), tokens + as_tokens(resized)}, 1);
  }

  Tensor cls_token;
  Tensor positions;
  PatchEmbeddings& patches;
};

struct SelfAttention : Module {
  explicit SelfAttention(const TransformerSpec& spec)
      : heads(spec.heads),
        query(child("query", Linear(spec.width, spec.width))),
        key(child("key", Linear(spec.width, spec.width))),
        value(child("value", Linear(spec.width, spec.width))) {}

  Tensor forward(const Tensor& x) override {
    const Tensor queries = split_heads(query(x), heads);
    const Tensor keys = split_heads(key(x), heads);
    return merge_heads(scaled_dot_product_attention(queries, keys, split_heads(value(x), heads)));
  }

  std::int64_t heads;
  Linear& query;
  Linear& key;
  Linear& value;
};

struct ProjectedAttention : Module {
  explicit ProjectedAttention(const TransformerSpec& spec)
      : attention(child("attention", SelfAttention(spec))),
        output(child("output", Nested("dense", Linear(spec.width, spec.width)))) {}
  Tensor forward(const Tensor& x) override { return output(attention(x)); }

  SelfAttention& attention;
  Nested& output;
};

struct LayerScale : Module {
  explicit LayerScale(std::int64_t width) : factors(parameter("lambda1", ones({width}))) {}
  Tensor forward(const Tensor& x) override { return x * factors; }

  Tensor factors;
};

struct TokenMlp : Module {
  explicit TokenMlp(std::int64_t width)
      : fc1(child("fc1", Linear(width, 4 * width))), fc2(child("fc2", Linear(4 * width, width))) {}
  Tensor forward(const Tensor& x) override { return fc2(gelu(fc1(x))); }

  Linear& fc1;
  Linear& fc2;
};

struct TransformerBlock : Module {
  explicit TransformerBlock(const TransformerSpec& spec)
      : norm1(child("norm1", LayerNorm(spec.width, kTransformerNorm))),
        attention(child("attention", ProjectedAttention(spec))),
        scale1(child("layer_scale1", LayerScale(spec.width))),
        norm2(child("norm2", LayerNorm(spec.width, kTransformerNorm))),
        mlp(child("mlp", TokenMlp(spec.width))),
        scale2(child("layer_scale2", LayerScale(spec.width))) {}

  Tensor forward(const Tensor& x) override {
    const Tensor y = x + scale1(attention(norm1(x)));
    return y + scale2(mlp(norm2(y)));
  }

  LayerNorm& norm1;
  ProjectedAttention& attention;
  LayerScale& scale1;
  LayerNorm& norm2;
  TokenMlp& mlp;
  LayerScale& scale2;
};

struct DinoV2 : Backbone {
  DinoV2(const TransformerSpec& spec, const ModelOptions& options)
      : DinoV2(spec, options, spec.width, 2 * spec.width) {}

  DinoV2(const TransformerSpec& spec, const ModelOptions& options, std::int64_t embedding_size,
         std::int64_t classifier_inputs)
      : Backbone(embedding_size), is_headless(options.classes == 0) {
    add_stage(child("embeddings", TokenEmbeddings(options.in_channels, spec.width)), kPatch,
              spec.width);
    Sequential blocks;
    for (int i = 0; i < spec.depth; ++i) blocks.add(TransformerBlock(spec));
    add_stage(child("encoder", Nested("layer", std::move(blocks))), 1, spec.width);
    add_stage(child("layernorm", LayerNorm(spec.width, kTransformerNorm)), 1, spec.width);
    drop = &child("drop", Dropout(options.dropout));
    classifier = &child("classifier", classifier_layer(classifier_inputs, options));
    init_small_normal(*this);
  }

  std::vector<Tensor> features(const Tensor& x) override {
    const Tensor tokens = last_map(x);
    return {as_map(tokens, grid_of(x))};
  }

  /// Returns the class token, [N, width].
  Tensor embed(const Tensor& x) override { return select(last_map(x), 1, 0); }

  /// The classifier also reads the mean of the patches.
  Tensor forward(const Tensor& x) override {
    if (is_headless) return (*drop)(embed(x));
    const Tensor tokens = last_map(x);
    const Tensor patches = mean(slice(tokens, 1, 1, tokens.size(1)), 1);
    return (*classifier)((*drop)(cat({select(tokens, 1, 0), patches}, 1)));
  }

  bool is_headless;
  Dropout* drop;
  Module* classifier;
};

/// DINOv2 for a classifier on frozen features. It reads the class token and the patches' mean and
/// maximum after every third block, since images that are no photos are told apart earlier on.
struct PooledDinoV2 final : DinoV2 {
  static constexpr std::int64_t kBlocksInATap = 3;
  static std::int64_t size_of(const TransformerSpec& spec) {
    return spec.depth / kBlocksInATap * 3 * spec.width;
  }

  PooledDinoV2(const TransformerSpec& spec, const ModelOptions& options)
      : DinoV2(spec, options, size_of(spec), size_of(spec)) {}

  Tensor embed(const Tensor& x) override {
    auto& blocks = dynamic_cast<Sequential&>(submodule("encoder.layer"));
    Tensor tokens = submodule("embeddings")(in_whole_patches(x));
    std::vector<Tensor> pooled;
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      tokens = blocks[block](tokens);
      if ((block + 1) % kBlocksInATap != 0) continue;
      const Tensor normed = submodule("layernorm")(tokens);
      const Tensor patches = slice(normed, 1, 1, normed.size(1));
      pooled.insert(pooled.end(), {max(patches, 1), mean(patches, 1), select(normed, 1, 0)});
    }
    return cat(pooled, 1);
  }

  Tensor forward(const Tensor& x) override { return (*classifier)((*drop)(embed(x))); }
};

}  // namespace

std::unique_ptr<Backbone> build_pooled_dinov2(const TransformerSpec& spec,
                                              const ModelOptions& options) {
  return std::make_unique<PooledDinoV2>(spec, options);
}

std::unique_ptr<Backbone> build_dinov2(const TransformerSpec& spec, const ModelOptions& options) {
  return std::make_unique<DinoV2>(spec, options);
}

}  // namespace linnet::nn
