// conv1d and conv_transpose2d, against the plain definition of conv2d.
#include <linnet/activation.h>
#include <linnet/arithmetic.h>
#include <linnet/norm.h>
#include <linnet/reduction.h>

#include "tests/support/reference.h"

namespace linnet::test {
namespace {

using ConvVariants = OpTest;

void expect_transposed(const Shape& input, const Shape& weight,
                       const ConvTranspose2dFuncOptions& options) {
  const Tensors inputs = {small_integers(input), small_integers(weight),
                          small_integers({weight[1] * options.groups})};
  const Function function = [&](auto& in) {
    return conv_transpose2d(in[0], in[1], in[2], options);
  };
  const Tensor grad = small_integers(function(inputs).shape());
  SCOPED_TRACE(fmt::format("input {}, weight {}, output {}", input, weight, grad.shape()));
  // Input and output swap their roles.
  const Tensors conv =
      reference_conv2d({grad, inputs[1], zeros({weight[0]})}, inputs[0],
                       {options.stride, options.padding, options.dilation, options.groups});
  const Tensors expected = {conv[1] + reshape(inputs[2], {-1, 1, 1}), conv[0], conv[2],
                            sum(grad, {0, 2, 3})};
  for_each_setting([&](Layout layout) {
    EXPECT_TRUE(all_match(output_and_gradients(function, inputs, grad, layout), expected));
  });
}

TEST_F(ConvVariants, TransposedStampsTheKernel) {
  EXPECT_TRUE(
      matches(conv_transpose2d(floats({1, 10}, {1, 1, 1, 2}), floats({1, 2, 3}, {1, 1, 1, 3}), {},
                               {.stride = 2, .padding = {0, 0, 1, 0}, .output_padding = 1}),
              floats({2, 13, 20, 30, 0, 0, 0, 0, 0, 0}, {1, 1, 2, 5})));
}

TEST_F(ConvVariants, TransposedTakesEveryAlgorithm) {
  expect_transposed({2, 17, 5, 4}, {17, 9, 1, 1},
                    {.stride = 2, .output_padding = 1});                // Pointwise.
  expect_transposed({2, 5, 30, 1}, {5, 4, 3, 1}, {.padding = {1, 0}});  // Flattened.
  expect_transposed({2, 5, 6, 1}, {5, 4, 3, 4}, {});                    // Too wide for Flattened.
  expect_transposed({2, 19, 5, 6}, {19, 1, 4, 4}, {.stride = 2, .padding = 1, .groups = 19});
  expect_transposed({2, 6, 3, 3}, {6, 1, 3, 3}, {.groups = 3});        // Two inputs to each output.
  expect_transposed({2, 32, 16, 16}, {32, 32, 3, 3}, {.padding = 1});  // Winograd.
  expect_transposed({3, 16, 9, 9}, {16, 1, 4, 4}, {.stride = 2, .padding = 1});  // col2im.
  expect_transposed({0, 2, 3, 3}, {2, 3, 2, 2}, {.stride = 2});
}

TEST_F(ConvVariants, TransposedMatchesTheDefinition) {
  Generator generator(3);
  const auto pair = [&](const Shape& choices) {
    return Size2d{pick(generator, choices), pick(generator, choices)};
  };
  for (int trial = 0; trial < 60; ++trial) {
    ConvTranspose2dFuncOptions options = {
        .stride = pair({1, 2, 3}),
        .padding = {generator.below(3), generator.below(2), generator.below(2), generator.below(3)},
        .dilation = pair({1, 1, 2, 3}),
        .groups = pick(generator, {1, 1, 3})};
    options.output_padding = {
        generator.below(std::max(options.stride.height, options.dilation.height)),
        generator.below(std::max(options.stride.width, options.dilation.width))};
    const std::int64_t channels = options.groups * pick(generator, {1, 1, 2, 5});
    const Size2d image = pair({4, 5, 7});
    const Size2d kernel = pair({1, 2, 3, 4});
    expect_transposed({2, channels, image.height, image.width},
                      {channels, pick(generator, {1, 1, 3, 17}), kernel.height, kernel.width},
                      options);
  }
}

TEST_F(ConvVariants, OneDimensionalMatchesTheDefinition) {
  const std::pair<Shape, Conv1dFuncOptions> cases[] = {
      {{5, 6, 1}, {}},
      {{17, 6, 3}, {.padding = {2, 0}}},
      {{4, 6, 5}, {.stride = 2, .padding = 1}},
      {{4, 3, 3}, {.padding = 2, .dilation = 2, .groups = 2}},
      {{6, 1, 4}, {.stride = 3, .groups = 6}},
      {{12, 1, 3}, {.padding = 1, .groups = 6}}};
  for (const auto& test : cases) {
    const Conv1dFuncOptions& options = test.second;
    const Tensors inputs = {small_integers({3, 6, 41}), small_integers(test.first),
                            small_integers({test.first[0]})};
    const Function function = [&](auto& in) { return conv1d(in[0], in[1], in[2], options); };
    const Tensor grad = small_integers(function(inputs).shape());
    Tensors expected = reference_conv2d(
        {unsqueeze(inputs[0], 2), unsqueeze(inputs[1], 2), inputs[2]}, unsqueeze(grad, 2),
        {options.stride, {0, 0, options.padding.before, 0}, options.dilation, options.groups});
    for (int i = 0; i < 3; ++i) expected[i] = squeeze(expected[i], 2);
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(all_match(output_and_gradients(function, inputs, grad, layout), expected));
    });
  }
  EXPECT_TRUE(matches(conv1d(ones({1, 1, 3}), ones({1, 1, 2}), {}, {.padding = Padding1d::same()}),
                      floats({2, 2, 1}, {1, 1, 3})));
}

TEST_F(ConvVariants, GradientsHoldBetweenFusedBatchNorms) {
  const auto normalised = [](const Tensor& x) {
    return hardswish(batch_norm(x, {}, {}, {}, {}, {.training = true}));
  };
  const auto expect_holds = [&](const Function& conv, const Shape& input, const Shape& weight,
                                std::int64_t outputs) {
    const Tensors inputs = {normal(input).contiguous(Layout::ChannelsLast), normal(weight),
                            normal({outputs})};
    EXPECT_TRUE(gradients_hold(conv, inputs));
    const Function block = [&](auto& in) {
      return normalised(conv({normalised(in[0]), in[1], in[2]}));
    };
    EXPECT_TRUE(gradients_hold(block, inputs));
    const Tensor fused = block(inputs);
    set_fusion(false);
    EXPECT_TRUE(matches(fused, block(inputs), 1e-12));
    set_fusion(true);
  };
  expect_holds([](auto& in) { return conv1d(in[0], in[1], in[2], {.stride = 2, .padding = 1}); },
               {2, 2, 5}, {3, 2, 3}, 3);
  const auto transposed = [](std::int64_t groups) -> Function {
    return [=](auto& in) {
      return conv_transpose2d(in[0], in[1], in[2],
                              {.stride = 2, .output_padding = {1, 0}, .groups = groups});
    };
  };
  expect_holds(transposed(1), {2, 2, 2, 2}, {2, 3, 1, 2}, 3);
  expect_holds(transposed(1), {2, 2, 2, 2}, {2, 2, 3, 3}, 2);
  expect_holds(transposed(2), {2, 2, 2, 2}, {2, 1, 3, 3}, 2);
}

TEST_F(ConvVariants, RefuseBadArguments) {
  const Tensor x = ones({1, 2, 3, 3});
  const Tensor w = ones({2, 4, 2, 2});
  const std::string op = "conv_transpose2d";
  EXPECT_REFUSED(conv_transpose2d(x, ones({4, 2, 2, 2})), op, "has 2 channels", "expects 4");
  EXPECT_REFUSED(conv_transpose2d(x, w, ones({2})), op, "bias", "[4]");
  EXPECT_REFUSED(conv_transpose2d(x, w, {}, {.groups = 4}), op, "groups=4", "2 input channels");
  EXPECT_REFUSED(conv_transpose2d(x, w, {}, {.output_padding = 1}), op, "output_padding 1");
  EXPECT_REFUSED(conv_transpose2d(x, w, {}, {.padding = 2}), op, "output size is [0, 0]");
  EXPECT_REFUSED(conv_transpose2d(x, w, {}, {.padding = Padding::same()}), op, "same");
  EXPECT_REFUSED(conv1d(x, w), "conv1d", "[1, 2, 3, 3]", "must have 3");
  EXPECT_REFUSED(conv1d(ones({1, 2, 3}), ones({1, 3, 2})), "conv1d", "[1, 2, 3]", "expects 3");
  EXPECT_REFUSED(conv1d(ones({1, 2, 3}), ones({1, 2, 4})), "conv1d", "does not fit");
}

}  // namespace
}  // namespace linnet::test
