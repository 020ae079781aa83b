#include "core/internal/precision.h"
#include "tests/deploy/cases.h"
#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using deploy::DynamicQuantization;
using deploy::Session;
using DynamicQuantizationTest = OpTest;

constexpr DynamicQuantization kBothWidths[] = {DynamicQuantization::Int16,
                                               DynamicQuantization::Int8};

bool has_vnni() { return has_int16_products() && active_isa() != Isa::Avx2; }

/// Runs a linear layer on [N, tokens, channels], and returns each token's error against float64,
/// relative to the length of its result.
Tensor token_errors(const Tensor& x, const Tensor& weight, DynamicQuantization width) {
  Lambda layer([&](const Tensor& input) { return linear(input, weight); });
  const Session session(deploy::capture(layer, zeros_like(x)), {.dynamic_quantization = width});
  const Tensor exact = linear(x.to(DType::Float64), weight.to(DType::Float64));
  const Tensor error = session(x).to(DType::Float64) - exact;
  return sqrt(sum(error * error, -1) / sum(exact * exact, -1));
}

TEST_F(DynamicQuantizationTest, EachWidthErrsByWhatItsBitsAllow) {
  for (const Shape& size : {Shape{107, 129}, Shape{64, 64}, Shape{50, 1100}}) {
    const Tensor weight = randn(size);
    const Tensor x = randn({1, size[1] > 1000 ? 7 : 140, size[1]}) + 0.5;
    for (const Isa isa : supported_isas()) {
      set_isa(isa);
      SCOPED_TRACE(fmt::format("{} on {}", size, to_string(isa)));
      const Tensor words = token_errors(x, weight, DynamicQuantization::Int16);
      const Tensor bytes = token_errors(x, weight, DynamicQuantization::Int8);
      EXPECT_LT(max(words).item<double>(), 1e-3);
      EXPECT_EQ(min(words).item<double>() > 1e-5, has_int16_products());
      EXPECT_LT(max(bytes).item<double>(), 0.02);
      EXPECT_EQ(min(bytes).item<double>() > 1e-3, has_vnni());
    }
  }
}

TEST_F(DynamicQuantizationTest, OutliersAndTinyOrHugeTokensTakeSixteenBits) {
  const Tensor weight = randn({80, 200});
  const Tensor x = randn({1, 4, 200}) * floats({1e-30, 1e-18, 1e30, 1}, {4, 1});
  select(select(x, 1, 3), 1, 17).fill_(300);
  for_each_setting([&](Layout) {
    EXPECT_LT(max(token_errors(x, weight, DynamicQuantization::Int8)).item<double>(), 1e-3);
  });
}

TEST_F(DynamicQuantizationTest, ConvolutionsAndTokensAfterAReluTakeSixteenBits) {
  const Tensor tokens = relu(randn({1, 4, 200}));
  EXPECT_LT(max(token_errors(tokens, randn({80, 200}), DynamicQuantization::Int8)).item<double>(),
            1e-3);
  nn::Conv2d layer(96, 80, 1);
  const Tensor x = randn({1, 96, 3, 3});
  const Session session(deploy::capture(layer, x),
                        {.dynamic_quantization = DynamicQuantization::Int8});
  EXPECT_TRUE(matches(session(x), layer(x).detach(), 1e-3));
}

TEST_F(DynamicQuantizationTest, ChannelsThatDifferAThousandfoldEachKeepTheirPrecision) {
  const Tensor gains = cat({full({48}, 1000), ones({48})});
  const Tensor outputs = cat({full({40, 1}, 1000), ones({40, 1})});
  const Tensor weight = randn({80, 96}) / gains;
  const Tensor x = randn({1, 9, 96}) * gains;
  Lambda layer([&](const Tensor& input) { return linear(input, weight * outputs); });
  for (const DynamicQuantization width : kBothWidths) {
    const Session session(deploy::capture(layer, x), {.dynamic_quantization = width});
    // The results are about 10.
    EXPECT_LT(max(abs(session(x) / flatten(outputs) - linear(x, weight))).item<double>(),
              width == DynamicQuantization::Int8 ? 0.5 : 0.01);
  }
}

TEST_F(DynamicQuantizationTest, ZeroGivesTheBiasAndNanAndInfinityStayInTheirTokens) {
  const Tensor weight = randn({70, 90});
  const Tensor bias = randn({70});
  Lambda layer([&](const Tensor& input) { return relu(linear(input, weight, bias)); });
  const Tensor clean = randn({1, 5, 90});
  const Tensor x = clean.clone();
  select(x, 1, 0).fill_(0);
  select(select(x, 1, 1), 1, 89).fill_(kNan);
  select(select(x, 1, 2), 1, 3).fill_(kInf);
  const deploy::Graph graph = deploy::capture(layer, clean);
  for (const DynamicQuantization width : kBothWidths) {
    for_each_setting([&](Layout) {
      const Session session(graph, {.dynamic_quantization = width});
      const Tensor y = select(session(x), 0, 0);
      EXPECT_TRUE(matches(select(y, 0, 0), relu(bias)));
      EXPECT_TRUE(matches(select(y, 0, 1), full({70}, kNan)));
      EXPECT_FALSE(std::isfinite(sum(select(y, 0, 2)).item<double>()));
      EXPECT_TRUE(matches(slice(y, 0, 3, 5), slice(select(session(clean), 0, 0), 0, 3, 5)));
    });
  }
}

TEST_F(DynamicQuantizationTest, ANanWeightReachesTheOutput) {
  const Tensor weight = randn({64, 64});
  select(select(weight, 0, 5), 0, 9).fill_(kNan);
  Lambda layer([&](const Tensor& input) { return linear(input, weight); });
  const Tensor x = randn({1, 3, 64});
  for (const DynamicQuantization width : kBothWidths) {
    const Session session(deploy::capture(layer, x), {.dynamic_quantization = width});
    EXPECT_TRUE(matches(select(session(x), 2, 5), full({1, 3}, kNan)));
  }
}

TEST_F(DynamicQuantizationTest, ASampleDependsNeitherOnItsBatchNorOnTheThreads) {
  nn::Conv2d patches(16, 64, 2, {.stride = 2});
  nn::Conv2d depthwise(64, 64, 3, {.padding = 1, .groups = 64});
  nn::Conv2d pointwise(64, 64, 1);
  nn::Linear wide(64, 260);
  Lambda network([&](const Tensor& images) {
    const Tensor tokens = transpose(flatten(pointwise(depthwise(patches(images))), 2), 1, 2);
    return gelu(wide(scaled_dot_product_attention(tokens, tokens, tokens) + pow(3 * tokens, 3)));
  });
  const Tensor x = randn({3, 16, 28, 10});
  const deploy::Graph graph = deploy::capture(network, x);
  for (const DynamicQuantization width : kBothWidths) {
    const Tensor expected = Session(graph, {.threads = 1, .dynamic_quantization = width})(x);
    EXPECT_TRUE(matches(expected, network(x), width == DynamicQuantization::Int8 ? 0.2 : 0.01));
    for (const int threads : {2, 3}) {
      const Session session(graph, {.threads = threads, .dynamic_quantization = width});
      EXPECT_TRUE(matches(session(slice(x, 0, 1, 2)), slice(expected, 0, 1, 2))) << threads;
    }
  }
}

}  // namespace
}  // namespace linnet::test
