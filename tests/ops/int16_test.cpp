// Products in int16, against float64.
#include <linnet/activation.h>
#include <linnet/arithmetic.h>
#include <linnet/attention.h>
#include <linnet/conv.h>
#include <linnet/matmul.h>
#include <linnet/mixed_precision.h>
#include <linnet/norm.h>
#include <linnet/reduction.h>

#include "core/internal/precision.h"
#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Int16Test = OpTest;

/// The backward then runs outside the scope.
Function in_int16(const Function& function) {
  return [=](const Tensors& inputs) {
    const MixedPrecision scope(Precision::Int16);
    return function(inputs);
  };
}

Tensor layer(const Tensors& in) { return linear(in[0], in[1]); }

Tensors in_float64(const Function& function, Tensors inputs, const Tensor& grad) {
  for (Tensor& input : inputs) input = input.to(DType::Float64);
  return output_and_gradients(function, inputs, grad.to(DType::Float64));
}

/// The largest relative error of any of the vectors along `axis`. Zeros have to be exact.
double worst_error(const Tensor& actual, const Tensor& expected, int axis) {
  const Tensor gap = actual.detach().to(DType::Float64) - expected.detach();
  const Tensor errors = sum(gap * gap, {axis}) / (sum(pow(expected.detach(), 2), {axis}) + 1e-300);
  return std::sqrt(max(errors).item<double>());
}

double error_of(const Tensor& actual, const Tensor& expected) {
  return worst_error(reshape(actual.detach(), {1, -1}), reshape(expected.detach(), {1, -1}), 1);
}

/// Each result has to be close, and where the CPU has the products, has to show their rounding.
void expect_rounded(const Function& function, const Tensors& inputs, double most) {
  const Tensor grad = randn(function(inputs).shape());
  const Tensors expected = in_float64(function, inputs, grad);
  for_each_setting([&](Layout layout) {
    const Tensors results = output_and_gradients(in_int16(function), inputs, grad, layout);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const double error = error_of(results[i], expected[i]);
      EXPECT_LT(error, most) << "tensor " << i;
      EXPECT_EQ(error > 1e-5, has_int16_products()) << error << " in tensor " << i;
    }
    EXPECT_TRUE(all_match(output_and_gradients(in_int16(function), inputs, grad, layout), results));
  });
}

TEST_F(Int16Test, LinearAndMatmulOfOddSizesAreClose) {
  expect_rounded(layer, {randn({3, 67, 131}), randn({99, 131})}, 3e-4);
  expect_rounded(layer, {randn({70, 1101}), randn({73, 1101})}, 6e-4);
  const Function product = [](const Tensors& in) { return matmul(in[0], in[1]); };
  expect_rounded(product, {randn({2, 103, 97}), randn({2, 97, 109})}, 3e-4);
}

TEST_F(Int16Test, ConvolutionsAreClose) {
  const auto check = [](const Shape& input, const Shape& weight, const Conv2dFuncOptions& options,
                        double most) {
    SCOPED_TRACE(fmt::format("{} {}", input, weight));
    expect_rounded([=](const Tensors& in) { return conv2d(in[0], in[1], {}, options); },
                   {randn(input), randn(weight)}, most);
  };
  check({2, 194, 7, 5}, {210, 97, 1, 1}, {.groups = 2}, 3e-4);
  check({2, 97, 13, 11}, {101, 97, 1, 1}, {.stride = 2}, 3e-4);
  check({2, 51, 13, 11}, {49, 51, 3, 3}, {.stride = 2, .padding = 1}, 5e-4);
  check({2, 67, 35, 3}, {71, 67, 3, 3}, {.padding = {1, 0}}, 5e-4);
  expect_rounded(
      [](const Tensors& in) { return conv_transpose2d(in[0], in[1], {}, {.stride = 2}); },
      {randn({2, 67, 7, 6}), randn({67, 53, 3, 3})}, 5e-4);
}

TEST_F(Int16Test, WinogradsTransformsWidenTheErrorLessThanTenfold) {
  const Function conv = [](const Tensors& in) {
    return conv2d(in[0], in[1], {}, {.padding = 1, .algorithm = ConvAlgorithm::Winograd});
  };
  expect_rounded(conv, {randn({4, 97, 15, 18}), randn({99, 97, 3, 3})}, 5e-4);
  expect_rounded(conv, {randn({5, 97, 23, 24}), randn({99, 97, 3, 3})}, 1.5e-3);
}

TEST_F(Int16Test, AttentionIsClose) {
  const Shape shape = {1, 2, 131, 64};
  expect_rounded(
      [](const Tensors& in) {
        return scaled_dot_product_attention(in[0], in[1], in[2], {.is_causal = true});
      },
      {randn(shape), randn(shape), randn(shape)}, 6e-4);
}

TEST_F(Int16Test, FusedBatchNormIsClose) {
  const auto normalised = [](const Tensor& x) {
    return batch_norm(x, {}, {}, {}, {}, {.training = true});
  };
  expect_rounded(
      [=](const Tensors& in) {
        return normalised(conv2d(silu(normalised(conv2d(in[0], in[1]))), in[2])) + in[0];
      },
      {randn({3, 100, 7, 7}), randn({136, 100, 1, 1}), randn({100, 136, 1, 1})}, 6e-4);
}

TEST_F(Int16Test, SmallLayersAndFloat64AreNotRounded) {
  for (const Tensors& inputs :
       {Tensors{randn({200, 8}), randn({8, 8})}, Tensors{randn({4, 128}), randn({128, 128})},
        Tensors{normal({70, 128}), normal({128, 128})}}) {
    EXPECT_TRUE(matches(in_int16(layer)(inputs), layer(inputs)));
  }
}

TEST_F(Int16Test, ZeroTinyAndHugeRowsAndColumnsKeepTheirOwnDigits) {
  const Values sizes = {0, 1e-38, 1e-30, 1e-21, 1e-12, 1, 1e12, 1e19, 1e30, 1e35};
  const Tensor factors = reshape(expand(floats(sizes), {10, 10}), {100, 1});
  const Tensor x = randn({100, 100});
  const Tensor weight = randn({100, 100});
  const Tensor grad = randn({100, 100});
  const Tensor columns = transpose(factors, 0, 1);
  const auto check = [&](const Tensors& inputs, const Tensor& gradient, int result, int axis) {
    const Tensor expected = in_float64(layer, inputs, gradient)[result];
    for_each_setting([&](Layout) {
      const Tensor actual = output_and_gradients(in_int16(layer), inputs, gradient)[result];
      EXPECT_LT(worst_error(actual, expected, axis), 3e-3) << result << ", along " << axis;
    });
  };
  check({x * factors, weight}, grad, 0, 1);
  check({x, weight * factors}, grad, 0, 0);
  check({x, weight}, grad * factors, 1, 1);
  check({x * columns, weight}, grad, 2, 0);
  check({x, weight}, grad * columns, 2, 1);
  check({x * 1e-41, weight * 1e30}, grad, 0, 1);
  check({x * 1e36, weight * 1e-30}, grad, 0, 1);
}

// Every channel counts as much as any other, since its weights make up for its size.
TEST_F(Int16Test, ChannelsThatDifferAThousandfoldAllCount) {
  const Tensor sizes = reshape(expand(floats({1, 1000}), {64, 2}), {1, 128});
  const Tensors inputs = {randn({90, 128}) * sizes,
                          randn({128, 128}) / sizes / transpose(sizes, 0, 1)};
  const Tensor grad = randn({90, 128}) * sizes;
  const Tensors expected = in_float64(layer, inputs, grad);
  for_each_setting([&](Layout) {
    const Tensors results = output_and_gradients(in_int16(layer), inputs, grad);
    for (std::size_t i = 0; i < results.size(); ++i)
      EXPECT_LT(worst_error(results[i], expected[i], 0), 5e-4) << i;
  });
}

// Its weights must not set the balance, least of all where some of them are 0.
TEST_F(Int16Test, OneLargeChannelLeavesTheOthersTheirDigits) {
  const Tensor sizes = where(arange(256) == 7, full({}, 1000), 1);
  const Tensor x = randn({64, 256});
  const Tensor weight = relu(randn({256, 256}));
  for (const Tensors& inputs :
       {Tensors{x, weight * unsqueeze(sizes, 1)}, Tensors{x / sizes, weight * sizes}}) {
    const Tensor expected = layer({inputs[0].to(DType::Float64), inputs[1].to(DType::Float64)});
    for_each_setting(
        [&](Layout) { EXPECT_LT(worst_error(in_int16(layer)(inputs), expected, 0), 1e-3); });
  }
}

// Parallel vectors give the largest sum. At some of these depths, every value is rounded up.
TEST_F(Int16Test, EqualValuesDoNotOverflow) {
  for (const std::int64_t depth : {127, 128, 1023, 1024, 1025, 4097, 16320, 16384, 16385}) {
    const Tensor x = full({64, depth}, 3);
    const Tensor weight = full({65, depth}, -0.5);
    const Tensor expected = full({64, 65}, -1.5 * static_cast<double>(depth));
    for (const Isa isa : supported_isas()) {
      set_isa(isa);
      EXPECT_TRUE(matches(in_int16(layer)({x, weight}), expected, 4.1e-3)) << depth;
    }
  }
  const Tensors equal = {ones({3001, 128}), ones({128, 128})};
  const Tensors single = {eye(128) * -7, eye(128) * -3};
  for (const Tensors& inputs : {equal, single}) {
    const Tensors expected = in_float64(layer, inputs, inputs[0]);
    for_each_setting([&](Layout) {
      EXPECT_TRUE(
          all_match(output_and_gradients(in_int16(layer), inputs, inputs[0]), expected, 1e-3));
    });
  }
}

TEST_F(Int16Test, NanAndInfinityReachTheSameResultsAsInFloat64) {
  const auto is_finite = [](const Tensor& x) { return abs(x.detach()) < kInf; };
  for (const double bad : {kNan, kInf, -kInf}) {
    for (int operand = 0; operand < 3; ++operand) {
      const Tensors all = {randn({70, 101}), randn({99, 101}), randn({70, 99})};
      slice(slice(all[operand], 0, 69, 70), 1, 98, 99).copy_(full({}, bad));
      const Tensors inputs = {all[0], all[1]};
      const Tensors expected = in_float64(layer, inputs, all[2]);
      for_each_setting([&](Layout) {
        const Tensors results = output_and_gradients(in_int16(layer), inputs, all[2]);
        for (std::size_t i = 0; i < results.size(); ++i) {
          const Tensor finite = is_finite(expected[i]);
          EXPECT_TRUE(matches(is_finite(results[i]), finite)) << bad << " in " << operand;
          EXPECT_LT(error_of(where(finite, results[i], 0), where(finite, expected[i], 0)), 5e-4);
        }
        EXPECT_EQ(std::isfinite(sum(relu(results[0])).item<double>()), operand == 2);
      });
    }
  }
}

TEST_F(Int16Test, WithBFloat16EachLayerTakesOneOfTheTwo) {
  const Tensor x = randn({4, 64, 16, 16});
  const Tensor wide = randn({64, 64, 3, 3});
  const Tensor narrow = randn({64, 64, 1, 1});
  const Tensor tokens = randn({2, 70, 64});
  const auto results = [&](Precision precision) {
    const MixedPrecision scope(precision);
    return Tensors{conv2d(x, narrow), scaled_dot_product_attention(tokens, tokens, tokens),
                   conv2d(x, wide, {}, {.padding = 1})};
  };
  for_each_setting([&](Layout) {
    const Tensors both = results(Precision::BFloat16AndInt16);
    const Tensors bfloat16 = results(Precision::BFloat16);
    const Tensors int16 = results(Precision::Int16);
    EXPECT_TRUE(matches(both[0], bfloat16[0]));
    EXPECT_TRUE(matches(both[1], int16[1]));
    EXPECT_TRUE(matches(both[2], int16[2], 0x1p-8));
    EXPECT_EQ(static_cast<bool>(matches(both[2], bfloat16[2])), !has_int16_products());
  });
}

TEST_F(Int16Test, AScopeTakesTheFastestPrecisionOrTheOneThatItNames) {
  for (const Isa isa : supported_isas()) {
    set_isa(isa);
    const MixedPrecision fastest;
    EXPECT_EQ(current_precision(), mixed_precision_is_faster() ? Precision::BFloat16AndInt16
                                   : has_int16_products()      ? Precision::Int16
                                                               : Precision::Float32);
    for (const char* name : {"fp32", "bf16", "int16", "bf16+int16"}) {
      const MixedPrecision named(parse_precision(name));
      EXPECT_EQ(to_string(current_precision()), name);
    }
    EXPECT_EQ(current_precision(), fastest_precision());
  }
  EXPECT_FALSE(mixed_precision_enabled());
  EXPECT_TRUE(refuses([] { parse_precision("int8"); }, {"parse_precision", "'int8'"}));
}

}  // namespace
}  // namespace linnet::test
