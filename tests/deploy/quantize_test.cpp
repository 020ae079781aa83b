#include <set>
#include <sstream>

#include "deploy/src/rounding.h"
#include "tests/deploy/cases.h"
#include "tests/support/tensors.h"
#include "tests/vision/train/fixtures.h"

namespace linnet::test {
namespace {

using deploy::Calibration;
using deploy::Session;
using QuantizeTest = OpTest;

deploy::Graph all_int8(nn::Module& module, const Tensor& samples) {
  return deploy::quantize(deploy::capture(module, samples), samples,
                          {.calibration = Calibration::MinMax, .tolerance = kInf})
      .graph;
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  return std::sqrt((mean(pow(actual - expected, 2)) / mean(pow(expected, 2))).item<double>());
}

/// A convolution by whole numbers, with scales of 1 if `x` spans 255, so that nothing is rounded.
deploy::Graph integer_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  const Conv2dFuncOptions& options) {
  const Tensor unit_scale = zeros_like(weight);
  select(flatten(unit_scale, 1), 1, 0).fill_(127);
  Lambda layer([&](const Tensor& input) { return conv2d(input, unit_scale, bias, options); });
  return with_int8_weights(all_int8(layer, x), [&](const Shape&) { return weight; });
}

/// The weights of a convolution as int8 has them, in steps.
Tensor rounded_steps(const Tensor& weight, std::int64_t groups = 1) {
  const Tensor bytes = deploy::round_weights(weight, zeros({weight.size(0)}), groups, 1,
                                             zeros({groups * weight.size(1)}))
                           .weight;
  EXPECT_FALSE(deploy::can_saturate(bytes, groups));
  return bytes.to(DType::Float32) - deploy::kWeightZero;
}

TEST_F(QuantizeTest, PairsOfProductsFitSixteenBits) {
  // Sums of neighbours along the last axis, the first of each being at an even position.
  const auto largest_pair = [](const Tensor& steps) {
    const Tensor pairs = slice(steps, -1, 0, -1, 2) + slice(steps, -1, 1, steps.size(-1), 2);
    return max(abs(pairs)).item<double>();
  };
  for (const std::int64_t channels : {1, 3, 8}) {
    const Tensor by_tap = permute(rounded_steps(randn({200, channels, 3, 3})), {0, 2, 3, 1});
    EXPECT_LE(255 * largest_pair(flatten(by_tap, 1)), 32767);
    EXPECT_LE(255 * (channels > 1 ? largest_pair(by_tap) : 0), 32767);
  }
}

TEST_F(QuantizeTest, WeightsThatCannotSaturateKeepAllEightBits) {
  const Tensor unpaired = floats({127, -127, -127, 0}, {1, 4, 1, 1});
  EXPECT_TRUE(matches(rounded_steps(unpaired), unpaired));
  EXPECT_TRUE(matches(rounded_steps(ones({4, 1, 3, 3}), 4), full({4, 1, 3, 3}, 127)));
}

TEST_F(QuantizeTest, ByteProductsDoNotSaturate) {
  for (const std::int64_t groups : {1, 32}) {
    const Tensor weight = full({32, 32 / groups, 3, 3}, 127);
    const Tensor x = full({1, 32, 3, 3}, 255);
    const deploy::Graph graph = integer_convolution(x, weight, {}, {.groups = groups});
    ASSERT_TRUE(graph.is_quantized());
    const auto terms = static_cast<double>(weight.numel()) / 32;
    for_each_setting([&](Layout) {
      EXPECT_TRUE(matches(Session(graph)(x), full({1, 32, 1, 1}, 32385 * terms)));
    });
  }
}

TEST_F(QuantizeTest, IntegerConvolutionsAreExact) {
  Generator generator(1);
  for (int trial = 0; trial < 40; ++trial) {
    const auto any = [&](const Shape& choices) { return pick(generator, choices); };
    const bool depthwise = trial % 2 == 0;
    const std::int64_t groups = depthwise ? any({3, 8, 16, 21}) : any({1, 1, 2});
    const Shape kernel = {groups * (depthwise ? 1 : any({1, 7, 16, 33, 70})),
                          depthwise ? 1 : any({1, 3, 8, 18}), any({1, 1, 3, 5}),
                          any({1, 1, 2, 3, 5})};
    const Conv2dFuncOptions options = {{any({1, 1, 2}), any({1, 1, 2, 3})},
                                       {any({0, 1}), any({0, 2}), any({0, 1, 4}), any({0, 1})},
                                       {any({1, 2}), any({1, 1, 2})},
                                       groups};
    // No pair of the smaller ones can saturate 16 bits, and AVX2 has a faster product for those.
    const Tensor weight =
        trial % 4 == 1 ? randint(-64, 65, kernel, DType::Float32) : full_range(kernel);
    const Tensor bias = 100 * small_integers({kernel[0]});
    const Tensor x =
        randint(-100, 156, {1, groups * kernel[1], any({9, 16}), any({9, 17, 30})}, DType::Float32);
    slice(flatten(x), 0, 0, 2).copy_(floats({-100, 155}));
    const deploy::Graph graph = integer_convolution(x, weight, bias, options);
    const Tensor expected = conv2d(x, weight, bias, options);
    SCOPED_TRACE(trial);
    for_each_setting(
        [&](Layout layout) { EXPECT_TRUE(matches(Session(graph, {layout})(x), expected)); });
  }
}

TEST_F(QuantizeTest, OnePairOfWeightsJustPastSixteenBitsStaysExact) {
  const Tensor x = full({1, 8, 1, 1}, 255);
  for (const double sign : {1, -1}) {
    const Tensor weight =
        sign * floats({0, 0, 0, 0, 0, 0, 64, 64, 0, 0, 0, 0, 0, 0, 64, 65}, {2, 8, 1, 1});
    const deploy::Graph graph = integer_convolution(x, weight, {}, {});
    for_each_setting([&](Layout) { EXPECT_TRUE(matches(Session(graph)(x), conv2d(x, weight))); });
  }
}

// Vector kernels round whole blocks in their registers, and the baseline rounds value by value.
TEST_F(QuantizeTest, LayersOfAnyWidthGiveTheSameBytesEverywhere) {
  for (const std::int64_t width : {5, 16, 24, 47, 64, 100, 150}) {
    nn::Conv2d wide(3, width, 1);
    nn::Conv2d depthwise(width, width, width % 2 == 0 ? 3 : 5,
                         {.stride = width % 3 + 1, .padding = 1, .groups = width});
    nn::Conv2d narrow(width, 4, 1);
    Lambda block([&](const Tensor& x) { return narrow(depthwise(relu6(wide(x)))); });
    const Tensor x = 4 * randn({1, 3, 15, 33});
    const deploy::Graph graph = all_int8(block, x);
    EXPECT_LT(relative_error(Session(graph)(x), block(x)), 0.04) << width;
    // Twice the input passes both ends of each quantised range.
    const Tensor expected = Session(graph)(2 * x);
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(matches(Session(graph, {layout})(2 * x), expected)) << width;
    });
  }
}

TEST_F(QuantizeTest, DepthwiseChannelsOfUnlikeScaleEachKeepTheirPrecision) {
  const Tensor weight = expand(floats({100, 0.01}, {2, 1, 1, 1}), {2, 1, 3, 3});
  Lambda layer([&](const Tensor& x) { return conv2d(x, weight, {}, {.groups = 2}); });
  const Tensor x = rand({8, 2, 5, 5});
  EXPECT_TRUE(matches(Session(all_int8(layer, x))(x) / layer(x), ones({8, 2, 3, 3}), 0.01));
}

TEST_F(QuantizeTest, ActivationChannelsOfUnlikeScaleEachKeepTheirPrecision) {
  const Tensor x = rand({8, 1, 5, 5});
  for (const auto activation : {relu, hardswish}) {
    Lambda block([&](const Tensor& input) {
      const Tensor wide = activation(conv2d(input, floats({200, 2}, {2, 1, 1, 1})));
      return conv2d(wide, floats({0.005, 0.5}, {2, 1, 1, 1}), {}, {.groups = 2});
    });
    EXPECT_TRUE(matches(Session(all_int8(block, x))(x), block(x), 0.015));
    const deploy::Graph graph = deploy::capture(block, x);
    EXPECT_TRUE(deploy::quantize(graph, x).float_layers.empty());
  }
}

TEST_F(QuantizeTest, AFloatLayerScalesAndRoundsForTheInt8LayerAfterIt) {
  for (const std::int64_t groups : {1, 21}) {
    nn::Sequential model(nn::Conv2d(4, 21, 1), nn::ReLU(),
                         nn::Conv2d(21, 21, 3, {.groups = groups}));
    const Tensor x = randn({1, 4, 23, 19});
    const deploy::Graph graph =
        deploy::quantize(deploy::capture(model, x), x, {.tolerance = kInf, .float_layers = {"0"}})
            .graph;
    const auto ops_and_result = [&](int threads) {
      const Session session(graph, {.layout = Layout::ChannelsLast, .threads = threads});
      const Profiler profiler;
      const Tensor result = session(2 * x);
      std::set<std::string> ops;
      for (const ProfileRow& row : profiler.rows()) ops.insert(row.op);
      return std::pair(ops, result);
    };
    // With so few lines for each thread, scaling and rounding are passes of their own.
    const auto apart = ops_and_result(7);
    EXPECT_TRUE(apart.first.contains("identity"));
    for (const int threads : {1, 3}) {
      const auto together = ops_and_result(threads);
      EXPECT_FALSE(together.first.contains("identity"));
      EXPECT_TRUE(matches(together.second, apart.second));
    }
  }
}

TEST_F(QuantizeTest, ADeadChannelKeepsItsBias) {
  Lambda layer([](const Tensor& x) {
    return linear(x, floats({1e-30, 0}, {2, 1}), floats({3, 0}));
  });
  const Tensor x = rand({8, 1});
  EXPECT_TRUE(matches(Session(all_int8(layer, x))(x), layer(x), 1e-6));
}

TEST_F(QuantizeTest, WhatLiesBetweenLayersRunsOnBytesAndGivesTheSameBitsEverywhere) {
  const Tensor first = randn({4, 4, 1, 1});
  const fixtures::Scratch scratch;
  for (const Case& each : layer_cases()) {
    if (each.sample != Shape{4, 7, 8}) continue;
    SCOPED_TRACE(each.name);
    const Tensor last = randn({5, each.function(each.batch(1)).size(1), 1, 1});
    Lambda module([&](const Tensor& x) { return conv2d(each.function(conv2d(x, first)), last); });
    const Tensor x = each.batch(3);
    deploy::save_graph(scratch / "graph", all_int8(module, x));
    const deploy::Graph graph = deploy::load_graph(scratch / "graph");
    const Tensor expected = Session(graph)(x);
    EXPECT_LT(relative_error(expected, module(x)), 0.04);
    if (each.name.ends_with("pool") || each.name == "depthwise") {
      std::ostringstream text;
      text << graph;
      EXPECT_THAT(text.str(), testing::ContainsRegex("(pool|add) +uint8"));
    }
    for_each_setting(
        [&](Layout layout) { EXPECT_TRUE(matches(Session(graph, {layout})(x), expected)); });
  }
}

TEST_F(QuantizeTest, MobileNetV3IsAllBytesAndGivesTheSameBitsEverywhere) {
  const Tensor x = randn({3, 3, 48, 48});
  const deploy::Graph graph = all_int8(*settled_model("mobilenetv3_small_100", 48), x);
  std::stringstream text;
  text << graph;
  int float_lines = 0;
  for (std::string line; std::getline(text, line);)
    float_lines += line.find("float32") != std::string::npos ? 1 : 0;
  EXPECT_EQ(float_lines, 2);  // The input and the logits.
  const Tensor expected = Session(graph)(x);
  for (const Isa isa : supported_isas()) {
    set_isa(isa);
    for (const int threads : {2, 64}) {
      set_num_threads(threads);
      EXPECT_TRUE(matches(Session(graph)(x), expected)) << to_string(isa) << ", " << threads;
    }
  }
}

TEST_F(QuantizeTest, APercentileIgnoresAnOutlier) {
  nn::Linear layer(64, 1);
  const Tensor usual = randn({200, 64});
  const Tensor samples = usual.clone();
  slice(flatten(samples), 0, 0, 1).fill_(300);
  const auto error = [&](Calibration calibration) {
    const deploy::Quantized result =
        deploy::quantize(deploy::capture(layer, usual), samples, {calibration, 99.99, kInf});
    EXPECT_EQ(result.calibration, calibration);
    return relative_error(Session(result.graph)(usual), layer(usual));
  };
  EXPECT_LT(error(Calibration::Percentile), 0.02);
  EXPECT_GT(error(Calibration::MinMax), 0.2);
}

TEST_F(QuantizeTest, ASensitiveLayerStaysInFloat) {
  // Layer 1 reads channels whose sizes differ by a factor of 1,000, and needs both.
  nn::Sequential model(nn::Linear(100, 2, {.bias = false}), nn::Linear(2, 2), nn::Linear(2, 100));
  const NoGrad no_grad;
  select(model.parameters()[0], 0, 0).mul_(1000);
  model.parameters()[1].copy_(floats({0.001, 0, 0, 5}, {2, 2}));
  const Tensor x = randn({64, 100});
  const deploy::Graph graph = deploy::capture(model, x);
  const deploy::Quantized mixed = deploy::quantize(graph, x);
  EXPECT_EQ(mixed.float_layers, std::vector<std::string>{"1"});
  EXPECT_EQ(mixed.layers, 3);
  EXPECT_LT(mixed.divergence, 0.005);
  EXPECT_GT(deploy::quantize(graph, x, {.max_float_share = 0}).divergence, 0.1);
  EXPECT_THAT(deploy::quantize(graph, x, {.float_layers = {"2", "1"}}).float_layers,
              testing::ElementsAre("1", "2"));

  EXPECT_REFUSED(deploy::quantize(graph, x, {.float_layers = {"9"}}), "quantize", "\"9\"");
  EXPECT_REFUSED(deploy::quantize(mixed.graph, x), "quantize", "already");
  EXPECT_REFUSED(deploy::quantize(graph, x * kNan), "quantize", "NaN");
  EXPECT_REFUSED(deploy::quantize(graph, x, {.percentile = 5}), "quantize", "percentile is 5");
}

}  // namespace
}  // namespace linnet::test
