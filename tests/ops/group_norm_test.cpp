#include <linnet/arithmetic.h>
#include <linnet/norm.h>
#include <linnet/reduction.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using GroupNorm = OpTest;

/// The definition, on [N, C, H, W] in float64.
Tensor plain_group_norm(const Tensors& in, std::int64_t groups) {
  const Tensor x = reshape(in[0].to(DType::Float64), {in[0].size(0), groups, -1});
  const Tensor centred = x - mean(x, {2}, true);
  const Tensor normalised = centred / sqrt(mean(centred * centred, {2}, true) + 1e-5);
  return (reshape(normalised, in[0].shape()) * reshape(in[1], {-1, 1, 1}) +
          reshape(in[2], {-1, 1, 1}))
      .to(in[0].dtype());
}

TEST_F(GroupNorm, MatchesTheDefinition) {
  // Samples, channels, height, width, groups.
  for (const Shape& sizes :
       {Shape{2, 6, 3, 2, 3}, {3, 17, 5, 7, 17}, {1, 48, 30, 37, 4}, {70, 601, 1, 1, 1}}) {
    const Shape shape(sizes.begin(), sizes.end() - 1);
    const Tensors inputs = {randn(shape) + 3, randn({shape[1]}), randn({shape[1]})};
    const Tensor grad = randn(shape);
    const Tensors expected = output_and_gradients(
        [&](auto& in) { return plain_group_norm(in, sizes[4]); }, inputs, grad);
    const Function normalise = [&](auto& in) { return group_norm(in[0], sizes[4], in[1], in[2]); };
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(all_match(output_and_gradients(normalise, inputs, grad, layout), expected, 2e-5));
    });
    EXPECT_TRUE(matches(normalise(inputs), expected[0], 2e-5));
  }
}

TEST_F(GroupNorm, LayerNormTakesTheLastAxes) {
  const Tensor x = floats({0, 2, 4, 6, 1, 1, 5, 5}, {2, 2, 2});
  EXPECT_TRUE(matches(
      layer_norm(x, {2, 2}, floats({1, 1, 1, 2}, {2, 2}), ones({2, 2}), {.eps = 4}),
      floats({0, 0.666667, 1.333333, 3, 0.292893, 0.292893, 1.707107, 2.414214}, {2, 2, 2}), 1e-6));
  EXPECT_TRUE(matches(layer_norm(x, {2}, {}, {}, {.eps = 3}),
                      floats({-0.5, 0.5, -0.5, 0.5, 0, 0, 0, 0}, {2, 2, 2})));
}

TEST_F(GroupNorm, ALargeMeanDoesNotCancelTheVariance) {
  for_each_setting([](Layout) {
    EXPECT_TRUE(matches(layer_norm(floats({10000, 10001, 10002, 10003}), {4}),
                        floats({-1.34164, -0.44721, 0.44721, 1.34164}), 1e-5));
    EXPECT_TRUE(matches(group_norm(full({1, 6, 77}, 1e10), 2, {}, ones({6})), ones({1, 6, 77})));
  });
}

TEST_F(GroupNorm, EmptyInputGivesZeroGradients) {
  const Function normalise = [](auto& in) { return group_norm(in[0], 2, in[1], in[2]); };
  for (const Tensor& x : {ones({0, 4, 3}), ones({2, 4, 0})}) {
    EXPECT_TRUE(all_match(output_and_gradients(normalise, {x, ones({4}), ones({4})}, x),
                          {x, x, zeros({4}), zeros({4})}));
  }
}

TEST_F(GroupNorm, GradientsHold) {
  for (const Shape& shape : {Shape{2, 6}, {2, 6, 3}, {1, 6, 2, 1, 2}}) {
    EXPECT_TRUE(gradients_hold([](auto& in) { return group_norm(in[0], 2, in[1], in[2]); },
                               {with_gaps(normal(shape)), with_gaps(normal({6})), normal({6})}));
  }
  const Tensor x = normal({2, 3, 4}).contiguous(Layout::ChannelsLast);
  EXPECT_TRUE(gradients_hold(
      [](auto& in) {
        return layer_norm(in[0], {3, 4}, in[1], in[2]);
      },
      {x, transpose(normal({4, 3}), 0, 1), normal({3, 4})}));
  EXPECT_TRUE(gradients_hold([](auto& in) { return layer_norm(in[0], {2, 3, 4}); }, {x}));
}

TEST_F(GroupNorm, RefusesBadArguments) {
  const Tensor x = ones({2, 6});
  EXPECT_REFUSED(group_norm(x, 4), "group_norm", "groups=4", "[2, 6]");
  EXPECT_REFUSED(group_norm(ones({6}), 1), "group_norm", "[6]");
  EXPECT_REFUSED(group_norm(x, 2, ones({2})), "group_norm", "weight", "[2]", "[6]");
  EXPECT_REFUSED(layer_norm(x, {2}), "layer_norm", "[2]", "[2, 6]");
  EXPECT_REFUSED(layer_norm(x, {6}, {}, normal({6})), "layer_norm", "bias", "float64");
  EXPECT_REFUSED(layer_norm(x, {6}, {}, {}, {.eps = -1}), "layer_norm", "eps is -1");
}

}  // namespace
}  // namespace linnet::test
