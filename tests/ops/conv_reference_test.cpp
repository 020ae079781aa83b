#include <linnet/arithmetic.h>
#include <linnet/conv.h>
#include <linnet/reduction.h>

#include "tests/support/reference.h"

namespace linnet::test {
namespace {

using ConvReference = OpTest;
using enum ConvAlgorithm;

struct ConvCase {
  Shape input;
  Shape weight;
  Conv2dFuncOptions options = {};

  Shape output() const {
    const Padding& pad = options.padding;
    const auto along = [](auto padded, auto taps, auto stride, auto dilation) {
      const std::int64_t slack = padded - (taps - 1) * dilation - 1;
      return slack < 0 ? 0 : slack / stride + 1;
    };
    return {input[0], weight[0],
            along(input[2] + pad.top + pad.bottom, weight[2], options.stride.height,
                  options.dilation.height),
            along(input[3] + pad.left + pad.right, weight[3], options.stride.width,
                  options.dilation.width)};
  }
  Function function() const {
    return [options = options](const Tensors& in) { return conv2d(in[0], in[1], in[2], options); };
  }
  std::string describe() const {
    const auto& [stride, pad, dilation, groups, algorithm] = options;
    return fmt::format("{} input {} weight {} stride {}x{} padding {} dilation {}x{} groups {}",
                       to_string(algorithm), input, weight, stride.height, stride.width,
                       Shape{pad.top, pad.bottom, pad.left, pad.right}, dilation.height,
                       dilation.width, groups);
  }
};

ConvCase random_conv(Generator& generator, ConvAlgorithm algorithm, const Shape& channels,
                     std::int64_t largest) {
  const auto any = [&](const Shape& choices) { return pick(generator, choices); };
  const Shape steps = {1, 1, 2, 2, 3};
  const Shape pads = {0, 0, 1, 1, 2, 4};
  const Shape taps = {1, 2, 3, 3, 5};
  for (;;) {
    ConvCase conv = {
        {any({1, 2, 3}), 0, 1 + generator.below(largest), 1 + generator.below(largest)},
        {any(channels), any(channels), any(taps), any(taps)},
        {.stride = {any(steps), any(steps)},
         .padding = {any(pads), any(pads), any(pads), any(pads)},
         .dilation = {any({1, 1, 2, 3}), any({1, 1, 2})},
         .groups = any({1, 1, 2, 3}),
         .algorithm = algorithm}};
    auto& [input, weight, options] = conv;
    if (algorithm == Pointwise) {
      weight[2] = weight[3] = 1;
      options.padding = 0;
    } else if (algorithm == Flattened) {
      input[2] *= any({1, 4});
      weight[3] = input[3] = 1 + input[3] / 2;
      options.padding.left = options.padding.right = 0;
      options.dilation = options.groups = 1;
    } else if (algorithm == Depthwise) {
      options.groups = weight[0] + (weight[0] == 1 ? 1 : 0);
      weight[0] = any({1, 1, 2, 3});
      weight[1] = 1;
    } else if (algorithm == Winograd) {
      weight[2] = weight[3] = 3;
      options.stride = options.dilation = options.groups = 1;
    }
    input[1] = weight[1] * options.groups;
    weight[0] *= options.groups;
    if (conv.output()[2] > 0 && conv.output()[3] > 0) return conv;
  }
}

void expect_exact_conv(const ConvCase& conv) {
  SCOPED_TRACE(conv.describe());
  const Tensors inputs = {small_integers(conv.input), small_integers(conv.weight),
                          small_integers({conv.weight[0]})};
  const Tensor grad = small_integers(conv.output());
  const Tensors expected = reference_conv2d(inputs, grad, conv.options);
  for_each_setting([&](Layout layout) {
    EXPECT_TRUE(all_match(output_and_gradients(conv.function(), inputs, grad, layout), expected));
  });
}

class ConvByAlgorithm : public OpTest, public testing::WithParamInterface<ConvAlgorithm> {};

TEST_P(ConvByAlgorithm, RandomGeometriesMatchTheDefinition) {
  Generator generator(7);
  for (int i = 0; i < 30; ++i) {
    expect_exact_conv(
        random_conv(generator, GetParam(), {1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 33}, 10));
  }
}

TEST_P(ConvByAlgorithm, GradientsHoldForEverySubset) {
  Generator generator(8);
  for (int i = 0; i < 6; ++i) {
    const ConvCase conv = random_conv(generator, GetParam(), {1, 2, 3}, 5);
    set_isa(supported_isas()[i % supported_isas().size()]);
    EXPECT_TRUE(gradients_hold(conv.function(), {normal(conv.input), with_gaps(normal(conv.weight)),
                                                 with_gaps(normal({conv.weight[0]}))}))
        << conv.describe();
  }
}

TEST_P(ConvByAlgorithm, RepeatsGiveTheSameBits) {
  Generator generator(9);
  ConvCase conv = random_conv(generator, GetParam(), {17}, 10);
  conv.input[0] = 24;
  const Tensors inputs = {randn(conv.input), randn(conv.weight), randn({conv.weight[0]})};
  const Tensor grad = randn(conv.output());
  set_num_threads(7);
  EXPECT_TRUE(all_match(output_and_gradients(conv.function(), inputs, grad),
                        output_and_gradients(conv.function(), inputs, grad)));
}

TEST_P(ConvByAlgorithm, EmptyBatchGivesZeroGradients) {
  Generator generator(10);
  ConvCase conv = random_conv(generator, GetParam(), {3}, 6);
  conv.input[0] = 0;
  expect_exact_conv(conv);
}

INSTANTIATE_TEST_SUITE_P(, ConvByAlgorithm,
                         testing::Values(Pointwise, Flattened, Depthwise, Winograd, Im2col),
                         [](const auto& test) { return std::string(to_string(test.param)); });

TEST_F(ConvReference, TunedDepthwiseKernels) {
  for (const std::int64_t taps : {3, 5}) {
    for (const std::int64_t stride : {1, 2}) {
      for (const Shape& input : {Shape{3, 40, 2, 2}, {2, 16, 7, 7}, {1, 19, 14, 23}}) {
        expect_exact_conv({input,
                           {input[1], 1, taps, taps},
                           {.stride = stride, .padding = taps / 2, .groups = input[1]}});
      }
    }
  }
}

TEST_F(ConvReference, NarrowProductsOfEveryWidth) {
  // The other channels are the forward's depth, odd or even, and the weight gradient's rows.
  for (std::int64_t narrow = 1; narrow <= 25; ++narrow) {
    const std::int64_t other = 26 + narrow;
    expect_exact_conv({{1, other, 1, 8 + narrow}, {narrow, other, 1, 1}});
    expect_exact_conv({{1, narrow, 1, 8 + narrow}, {other, narrow, 1, 1}});
  }
}

TEST_F(ConvReference, SlidingWindowsOnShortLines) {
  for (const std::int64_t taps : {3, 5, 7}) {
    for (const std::int64_t width : {taps - 2, taps - 1, taps, taps + 2}) {
      // With four rows of three, one is left over from the group that slides.
      for (const std::int64_t rows : {taps, taps + 1}) {
        expect_exact_conv({{2, 19, 6, width},
                           {19, 1, rows, taps},
                           {.stride = {rows - taps + 1, 1}, .padding = taps / 2, .groups = 19}});
      }
    }
  }
}

TEST_F(ConvReference, ManyTilesBandsAndWorkers) {
  const ConvCase cases[] = {
      {{2, 9, 41, 37}, {18, 9, 1, 1}},
      {{3, 300, 7, 6}, {130, 300, 1, 1}},
      {{2, 40, 29, 31}, {10, 20, 1, 1}, {.stride = 2, .groups = 2}},
      {{3, 2, 500, 9}, {17, 2, 3, 9}, {.padding = {2, 1, 0, 0}}},
      {{2, 1, 301, 16}, {8, 1, 5, 16}, {.stride = 2}},
      {{1, 17, 70, 61}, {17, 1, 3, 3}, {.padding = 1, .groups = 17}},
      {{1, 16, 65, 112}, {16, 1, 3, 3}, {.stride = 2, .padding = {0, 1, 0, 1}, .groups = 16}},
      {{2, 260, 9, 10}, {260, 1, 5, 5}, {.stride = 2, .padding = 2, .groups = 260}},
      {{1, 8, 4, 32}, {8, 1, 3, 3}, {.stride = {1 << 24, 1}, .padding = 1, .groups = 8}},
      {{2, 3, 63, 50}, {16, 3, 3, 3}, {.stride = 2, .padding = 1}},
      {{1, 3, 45, 47}, {9, 3, 7, 7}, {.stride = 2, .padding = 3}},
      {{2, 130, 5, 4}, {120, 130, 3, 3}, {.stride = 2, .padding = 1}},
      {{2, 5, 33, 31}, {9, 5, 3, 3}, {.padding = 1, .algorithm = Winograd}},
      {{2, 140, 3, 5}, {130, 140, 3, 3}, {.padding = 1, .algorithm = Winograd}},
  };
  for (const ConvCase& conv : cases) expect_exact_conv(conv);
}

// These are large enough for Winograd's 4x4 blocks, whose constants are not powers of two.
TEST_F(ConvReference, LargeWinogradBlocksRoundLittle) {
  for (const Padding& padding : {Padding(1), Padding{0, 3, 2, 0}}) {
    const Tensors inputs = {normal({3, 33, 30, 35}), normal({41, 33, 3, 3}) / 17};
    const auto convolve = [&](ConvAlgorithm algorithm) -> Function {
      return [=](const Tensors& in) {
        return conv2d(in[0], in[1], {}, {.padding = padding, .algorithm = algorithm});
      };
    };
    const Tensor grad = normal(convolve(Im2col)(inputs).shape());
    const Tensors expected = output_and_gradients(convolve(Im2col), inputs, grad);
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(all_match(output_and_gradients(convolve(Winograd), inputs, grad, layout),
                            expected, 1e-11));
      const Tensors single = output_and_gradients(
          convolve(Winograd), {inputs[0].to(DType::Float32), inputs[1].to(DType::Float32)},
          grad.to(DType::Float32), layout);
      for (std::size_t i = 0; i < single.size(); ++i) {
        const double error = std::sqrt(
            (mean(pow(single[i] - expected[i], 2)) / mean(pow(expected[i], 2))).item<double>());
        EXPECT_LT(error, 2e-6) << "tensor " << i;
      }
    });
  }
}

}  // namespace
}  // namespace linnet::test
