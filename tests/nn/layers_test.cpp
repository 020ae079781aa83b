#include <linnet/arithmetic.h>
#include <linnet/layers.h>
#include <linnet/norm.h>
#include <linnet/reduction.h>

#include <algorithm>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using LayerKinds = OpTest;
using NamedShapes = std::vector<std::pair<std::string, Shape>>;

NamedShapes parameter_shapes(const nn::Module& layer) {
  NamedShapes shapes;
  for (const auto& [name, tensor] : layer.named_parameters()) {
    shapes.emplace_back(name, tensor.shape());
  }
  return shapes;
}

void expect_uniform_within(const Tensor& parameter, double bound) {
  const Values values = parameter.to_vector<double>();
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  EXPECT_NEAR(*least, -0.9 * bound, 0.1 * bound);
  EXPECT_NEAR(*most, 0.9 * bound, 0.1 * bound);
}

TEST_F(LayerKinds, ParametersHavePyTorchsNamesAndShapes) {
  const nn::Sequential model(nn::Conv1d(4, 6, 3, {.groups = 2}),
                             nn::ConvTranspose2d(4, 6, {3, 2}, {.groups = 2, .bias = false}),
                             nn::LayerNorm({4, 5}), nn::LayerNorm(7, {.bias = false}),
                             nn::LayerNorm(7, {.affine = false}), nn::GroupNorm(2, 6),
                             nn::GroupNorm(2, 6, {.affine = false}), nn::Embedding(9, 3));
  EXPECT_EQ(parameter_shapes(model), (NamedShapes{{"0.weight", {6, 2, 3}},
                                                  {"0.bias", {6}},
                                                  {"1.weight", {4, 3, 3, 2}},
                                                  {"2.weight", {4, 5}},
                                                  {"2.bias", {4, 5}},
                                                  {"3.weight", {7}},
                                                  {"5.weight", {6}},
                                                  {"5.bias", {6}},
                                                  {"7.weight", {9, 3}}}));
}

TEST_F(LayerKinds, StartAsPyTorchsDo) {
  for (const Tensor& parameter : nn::Conv1d(10, 100, 5, {.groups = 2}).parameters()) {
    expect_uniform_within(parameter, 1.0 / 5);
  }
  for (const Tensor& parameter : nn::ConvTranspose2d(3, 100, 2).parameters()) {
    expect_uniform_within(parameter, 1.0 / 20);
  }
  EXPECT_TRUE(all_match(nn::LayerNorm(3).parameters(), {ones({3}), zeros({3})}));
  EXPECT_TRUE(all_match(nn::GroupNorm(1, 3).parameters(), {ones({3}), zeros({3})}));
  EXPECT_TRUE(matches(nn::PReLU(2).weight(), floats({0.25, 0.25})));
  const Tensor table = nn::Embedding(2, 2000, {.padding_idx = -1}).weight();
  EXPECT_TRUE(matches(mean(table * table, {1}), floats({1, 0}), 0.1));
  EXPECT_TRUE(matches(select(table, 0, 1), zeros({2000})));
}

TEST_F(LayerKinds, PassTheirOptionsOn) {
  const Tensor x = randn({2, 4, 5, 5});
  const Tensor sequences = flatten(x, 2);
  nn::Conv1d conv(4, 2, 3, {2, {3, 0}, 4, 2});
  EXPECT_TRUE(
      matches(conv(sequences), conv1d(sequences, conv.weight(), conv.bias(), {2, {3, 0}, 4, 2})));
  nn::ConvTranspose2d up(4, 2, 3, {3, 1, 2, 4, 2});
  EXPECT_TRUE(matches(up(x), conv_transpose2d(x, up.weight(), up.bias(), {3, 1, 2, 4, 2})));
  EXPECT_TRUE(matches(nn::LayerNorm(5, {.eps = 2})(x), layer_norm(x, {5}, {}, {}, {.eps = 2})));
  EXPECT_TRUE(matches(nn::GroupNorm(2, 4, {.eps = 2})(x), group_norm(x, 2, {}, {}, {.eps = 2})));
  EXPECT_TRUE(matches(nn::Upsample({.scale = 2})(x), upsample(x, {.scale = 2})));
  EXPECT_TRUE(matches(nn::AdaptiveAvgPool2d({2, 3})(x), adaptive_avg_pool2d(x, {2, 3})));
  nn::Embedding embed(3, 1, {.padding_idx = 0});
  sum(embed(labels({0, 2, 2}))).backward();
  EXPECT_TRUE(matches(embed.weight().grad(), floats({0, 0, 2}, {3, 1})));
}

TEST_F(LayerKinds, Dropout2dAndDropPathDropWholeChannelsAndSamples) {
  const Tensor x = ones({2000, 3, 2, 2});
  const auto expect_drops = [&](nn::Module&& layer, const std::vector<int>& together, double kept) {
    const auto copy = nn::clone(layer);
    const Tensor y = (*copy)(x);
    EXPECT_TRUE(matches(min(y, together), max(y, together)));
    EXPECT_TRUE(matches(y, (y > 0) * kept));
    EXPECT_NEAR(mean(y).item<double>() / kept, 0.25, 0.03);
    copy->eval();
    EXPECT_TRUE((*copy)(x).is_same(x));
  };
  expect_drops(nn::Dropout2d(0.75), {2, 3}, 4);
  expect_drops(nn::DropPath(0.75), {1, 2, 3}, 4);
  expect_drops(nn::DropPath(0.75, /*scale_by_keep=*/false), {1, 2, 3}, 1);
  const Tensor channels = nn::Dropout2d()(x);
  EXPECT_FALSE(matches(min(channels, 1), max(channels, 1)));
  EXPECT_TRUE(matches(nn::DropPath(1)(x), zeros_like(x)));
}

TEST_F(LayerKinds, AttentionStartsAsPyTorchsAndDropsWeightsInTraining) {
  nn::MultiheadAttention attention(96, 2, {.dropout = 0.5});
  expect_uniform_within(attention.in_proj_weight(), 1.0 / 8);
  EXPECT_TRUE(all_match({attention.in_proj_bias(), attention.out_proj().bias()},
                        {zeros({3 * 96}), zeros({96})}));
  const Tensor x = randn({20, 3, 96});
  const Tensor weights = attention(x, x, x, {.average_attn_weights = false}).weights;
  EXPECT_NEAR(mean((weights == 0) * 1.0).item<double>(), 0.5, 0.05);
  EXPECT_FALSE(matches(attention(x), attention(x), 0.01));
}

TEST_F(LayerKinds, EveryCallOfAttentionAgreesAndRunsTheHooks) {
  nn::MultiheadAttention attention(6, 2);
  Shape counts;
  attention.on_forward_all([&](const Tensors& in, const Tensors& out) {
    counts.push_back(10 * std::ssize(in) + std::ssize(out));
  });
  const Tensor x = randn({4, 3, 6});
  const Tensor y = attention(x, x, x, {.need_weights = false}).output;
  EXPECT_TRUE(
      all_match({attention({x, x, x})[0], attention(x), attention({x})[0]}, {y, y, y}, 1e-6));
  EXPECT_EQ(counts, (Shape{31, 32, 11, 11}));
}

TEST_F(LayerKinds, RefuseInputsOfOtherShapes) {
  const Tensor x = ones({4, 3, 6});
  nn::MultiheadAttention attention(6, 2);
  EXPECT_REFUSED(attention(x, x, ones({5, 3, 6})), "MultiheadAttention", "[5, 3, 6]", "[S, N, _]");
  EXPECT_REFUSED(attention(x, x, x, {.key_padding_mask = ones({4, 3})}), "MultiheadAttention",
                 "must be [3, 4]");
  EXPECT_REFUSED(attention(x, x, x, {.attn_mask = ones({3, 4, 4})}), "MultiheadAttention",
                 "[4, 4] or [6, 4, 4]");
  EXPECT_REFUSED(attention({x, x}), "MultiheadAttention", "got 2");
  EXPECT_REFUSED(nn::InstanceNorm(4)(x), "InstanceNorm", "[N, 4, H, W]");
  EXPECT_REFUSED(nn::InstanceNorm(3)(ones({2, 3, 1, 1})), "InstanceNorm", "more than one value");
  EXPECT_REFUSED(nn::PReLU(4)(x), "prelu", "[1] or [3]");
  EXPECT_REFUSED(nn::Dropout2d()(x[0]), "Dropout2d", "[3, 6]");
}

TEST_F(LayerKinds, RefuseBadSizes) {
  EXPECT_REFUSED(nn::MultiheadAttention(6, 4), "MultiheadAttention", "num_heads=4");
  EXPECT_REFUSED(nn::Conv1d(4, 4, 0), "Conv1d", "kernel is 0");
  EXPECT_REFUSED(nn::ConvTranspose2d(4, 3, 2, {.groups = 2}), "ConvTranspose2d", "groups=2");
  EXPECT_REFUSED(nn::LayerNorm(0), "LayerNorm", "is 0");
  EXPECT_REFUSED(nn::GroupNorm(4, 6), "GroupNorm", "groups=4", "channels=6");
  EXPECT_REFUSED(nn::Embedding(3, 2, {.padding_idx = 3}), "Embedding", "padding_idx 3");
}

}  // namespace
}  // namespace linnet::test
