// Layers against PyTorch's outputs, gradients and state. golden/layers.py has the same cases.
#include <linnet/layers.h>

#include "tests/nn/seeded.h"

namespace linnet::test {
namespace {

const Shape kLayerImages = {3, 4, 5, 6};

Tensors layer_inputs(const std::vector<Shape>& shapes) {
  Tensors inputs;
  for (const Shape& shape : shapes) {
    const Tensor values = noise(fmt::format("x{}", inputs.size()), shape);
    inputs.push_back((round(values * 8) / 4).set_requires_grad());
  }
  return inputs;
}

void check_layer(const std::string& name, nn::Module&& layer, const Shape& shape,
                 bool training = true) {
  seed_state(layer);
  layer.train(training);
  const auto copy = nn::clone(layer);
  const Tensors inputs = layer_inputs({shape});
  expect_golden("layers", name, record_step(*copy, (*copy)(inputs), inputs));
}

void check_attention(const std::string& name, nn::MultiheadAttention layer,
                     const std::vector<Shape>& shapes, const nn::AttendOptions& options = {}) {
  seed_state(layer);
  const auto copy = nn::clone(layer);
  const Tensors inputs = layer_inputs(shapes);
  const auto [output, weights] = (*copy)(inputs[0], inputs[1], inputs[2], options);
  const Tensors outputs = weights.defined() ? Tensors{output, weights} : Tensors{output};
  expect_golden("layers", name, record_step(*copy, outputs, inputs));
}

TEST(GoldenLayers, Activations) {
  check_layer("elu", nn::ELU(), kLayerImages);
  check_layer("elu_alpha", nn::ELU(0.3), kLayerImages);
  check_layer("prelu", nn::PReLU(), {7});
  check_layer("prelu_channels", nn::PReLU(4), kLayerImages);
}

TEST(GoldenLayers, InstanceNorm) {
  check_layer("instance_norm", nn::InstanceNorm2d(4), kLayerImages, /*training=*/false);
  check_layer("instance_norm_1d", nn::InstanceNorm1d(4, {.eps = 0.1, .affine = true}), {3, 4, 7});
  check_layer("instance_norm_tracking",
              nn::InstanceNorm2d(4, {.momentum = 0.3, .track_running_stats = true}), kLayerImages);
  check_layer("instance_norm_tracked",
              nn::InstanceNorm2d(4, {.eps = 0.1, .affine = true, .track_running_stats = true}),
              kLayerImages, /*training=*/false);
}

TEST(GoldenLayers, MultiheadAttention) {
  using nn::MultiheadAttention;
  const std::vector<Shape> first = {{3, 4, 6}, {3, 5, 6}, {3, 5, 6}};
  const Tensor hidden = unsqueeze(arange(4), 1) < arange(5);
  const Tensor padding = arange(5) > unsqueeze(arange(3), 1) + 1;
  check_attention("attention", MultiheadAttention(6, 2), {{4, 3, 6}, {5, 3, 6}, {5, 3, 6}});
  check_attention("attention_sizes",
                  MultiheadAttention(6, 3, {.bias = false, .kdim = 2, .vdim = 7}),
                  {{4, 3, 6}, {5, 3, 2}, {5, 3, 7}});
  check_attention("attention_unbatched", MultiheadAttention(6, 2), {{4, 6}, {5, 6}, {5, 6}},
                  {.key_padding_mask = padding[0]});
  MultiheadAttention evaluated(6, 2, {.dropout = 0.5, .batch_first = true});
  evaluated.eval();
  check_attention("attention_causal", std::move(evaluated), first, {.is_causal = true});
  for (const bool need_weights : {false, true}) {
    check_attention(fmt::format("attention_bool_masks_{:d}", need_weights),
                    MultiheadAttention(6, 2, {.batch_first = true}), first,
                    {.key_padding_mask = padding,
                     .need_weights = need_weights,
                     .attn_mask = hidden,
                     .average_attn_weights = false});
    check_attention(fmt::format("attention_float_masks_{:d}", need_weights),
                    MultiheadAttention(6, 2, {.batch_first = true}), first,
                    {.key_padding_mask = noise("keys", {3, 5}),
                     .need_weights = need_weights,
                     .attn_mask = noise("mask", {6, 4, 5})});
  }
}

}  // namespace
}  // namespace linnet::test
