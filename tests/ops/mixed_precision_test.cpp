#include <linnet/activation.h>
#include <linnet/autograd.h>
#include <linnet/conv.h>
#include <linnet/matmul.h>
#include <linnet/mixed_precision.h>
#include <linnet/norm.h>
#include <linnet/pooling.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include "core/internal/bfloat16.h"
#include "core/src/pass_counter.h"
#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using MixedPrecisionTest = OpTest;

Function mixed(const Function& function) {
  return [=](const Tensors& inputs) {
    const MixedPrecision scope(Precision::BFloat16);
    return function(inputs);
  };
}

/// Copies each channel, so that the result shows how it is stored.
Tensor copy_channels(const Tensor& x) {
  return conv2d(x, ones({x.size(1), 1, 1, 1}, x.dtype()), {}, {.groups = x.size(1)});
}

TEST_F(MixedPrecisionTest, StoresRoundToNearestEvenAndKeepSpecialValues) {
  const double step = 0x1p-7;
  const auto image = [](const Values& values) {
    return expand(floats(values, {1, 9, 1, 1}), {1, 9, 1, 2});
  };
  const Tensor x = image({1 + step / 2, 1 + 1.5 * step, 1 + 0.51 * step, -1 - 0.49 * step, 3.4e38,
                          kInf, -kInf, kNan, 0});
  const Tensor rounded = image({1, 1 + 2 * step, 1 + step, -1, kInf, kInf, -kInf, kNan, 0});
  for_each_setting([&](Layout layout) {
    const MixedPrecision scope(Precision::BFloat16);
    const Tensor y = copy_channels(x.contiguous(layout));
    EXPECT_EQ(y.dtype(), DType::Float32);
    EXPECT_TRUE(matches(y, rounded));
    EXPECT_TRUE(matches(copy_channels(x.to(DType::Float64)), x));
    const MixedPrecision off(false);
    EXPECT_TRUE(matches(copy_channels(x), x));
  });
  EXPECT_FALSE(mixed_precision_enabled());
}

// Each operand is a small whole number and a little more, which bfloat16 rounds away.
TEST_F(MixedPrecisionTest, LinearAndMatmulRoundTheirOperandsWhereTheCpuCan) {
  const Function layer = [](const Tensors& in) { return linear(in[0], in[1]); };
  const Function product = [](const Tensors& in) {
    return matmul(in[0], transpose(in[1], -1, -2));
  };
  for (const auto& [function, right] :
       {std::pair(layer, Shape{70, 34}), std::pair(product, Shape{70, 34}),
        std::pair(product, Shape{3, 37, 21})}) {
    const Tensors whole = {small_integers({3, 101, right.back()}), small_integers(right)};
    const Tensor grad = small_integers(function(whole).shape());
    const double more = 1 + 0x1p-10;
    const Tensors inputs = {whole[0] * more, whole[1] * more};
    const Tensors rounded = output_and_gradients(function, whole, grad);
    for_each_setting([&, &function = function](Layout) {
      const bool in_bfloat16 = kCpuHasBFloat16 && active_isa() >= Isa::Avx512;
      EXPECT_TRUE(
          all_match(output_and_gradients(mixed(function), inputs, grad * more),
                    in_bfloat16 ? rounded : output_and_gradients(function, inputs, grad * more)));
    });
  }
}

// Whole numbers up to 256 are exact in bfloat16, and sparse operands keep every sum below that.
TEST_F(MixedPrecisionTest, ConvolutionsAndTheirGradientsAreExactOnSmallIntegers) {
  Generator generator(2);
  const auto sparse = [](const Shape& shape) {
    return randint(-1, 2, shape, DType::Float32) * randint(0, 2, shape);
  };
  for (int trial = 0; trial < 40; ++trial) {
    const auto any = [&](const Shape& choices) { return pick(generator, choices); };
    const bool depthwise = trial % 4 == 0;
    const std::int64_t groups = depthwise ? any({8, 21}) : any({1, 1, 2});
    const std::int64_t side = any({1, 1, 3});
    const Shape kernel = {groups * (depthwise ? 1 : any({3, 8, 17, 70})),
                          depthwise ? 1 : any({3, 8, 9, 34}), side, side};
    const Conv2dFuncOptions options = {any({1, 1, 2}), any({0, side / 2}), 1, groups};
    const Function function = [&](const Tensors& in) {
      return copy_channels(conv2d(copy_channels(in[0]), in[1], in[2], options));
    };
    const Tensors inputs = {sparse({any({1, 3}), groups * kernel[1], any({5, 15}), any({3, 7})}),
                            sparse(kernel), sparse({kernel[0]})};
    const Tensor grad = sparse(function(inputs).shape());
    const Tensors expected = output_and_gradients(function, inputs, grad);
    SCOPED_TRACE(trial);
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(all_match(output_and_gradients(mixed(function), inputs, grad, layout), expected));
    });
  }
}

TEST_F(MixedPrecisionTest, StatisticsDescribeTheValuesAsStored) {
  const Tensor x =
      100 + randn({4, 19, 5, 5});  // Rounding moves these by a quarter of their spread.
  for_each_setting([&](Layout) {
    const MixedPrecision scope(Precision::BFloat16);
    const Tensor y = batch_norm(copy_channels(x), {}, {}, {}, {}, {.training = true, .eps = 0});
    EXPECT_TRUE(matches(mean(y, {0, 2, 3}), zeros({19}), 1e-4));
    EXPECT_TRUE(matches(var(y, {0, 2, 3}, {.correction = 0}), ones({19}), 1e-4));
  });
}

Tensor normalised(const Tensor& x) { return batch_norm(x, {}, {}, {}, {}, {.training = true}); }

TEST_F(MixedPrecisionTest, ABlockStaysCloseToFloat32) {
  const Function block = [](const Tensors& in) {
    const Tensor x = normalised(conv2d(in[0], in[1], {}, {.padding = 1}));
    Tensor y = hardswish(normalised(conv2d(x, in[2])));
    y = hardswish(normalised(conv2d(y, in[3], {}, {.padding = 1, .groups = 40})));
    y = y * sigmoid(reshape(global_avg_pool(y), {-1, 40, 1, 1}));
    return avg_pool2d(normalised(conv2d(y, in[4])) + x, 2);
  };
  const Tensors inputs = {randn({4, 3, 8, 8}), randn({12, 3, 3, 3}), randn({40, 12, 1, 1}),
                          randn({40, 1, 3, 3}), randn({12, 40, 1, 1})};
  const Tensor grad = randn({4, 12, 4, 4});
  const Tensors expected = output_and_gradients(block, inputs, grad);
  for (const bool fusion : {true, false}) {
    set_fusion(fusion);
    for_each_setting([&](Layout layout) {
      const Tensors results = output_and_gradients(mixed(block), inputs, grad, layout);
      for (std::size_t i = 0; i < results.size(); ++i) {
        const auto error = sqrt(var(results[i] - expected[i]) / var(expected[i])).item<double>();
        EXPECT_THAT(error, testing::AllOf(testing::Gt(1e-4), testing::Lt(0.04))) << i;
      }
    });
  }
}

TEST_F(MixedPrecisionTest, AChainOfLayersIsNeverWrittenOutInFloat32) {
  const Tensor first = randn({16, 3, 3, 3}).set_requires_grad();
  const Tensor second = randn({16, 16, 1, 1}).set_requires_grad();
  const Tensor bias = randn({16}).set_requires_grad();
  const PassCounter counter;
  const MixedPrecision scope(Precision::BFloat16);
  const Tensor x = relu6(normalised(conv2d(randn({2, 3, 8, 8}), first)));
  const Tensor y = relu(conv2d(relu6(normalised(copy_channels(x))), second, bias));
  sum(global_avg_pool(y)).backward();
  EXPECT_EQ(counter.passes().materialised, 0);
}

TEST_F(MixedPrecisionTest, AWriteToAStoredTensorReachesLaterReadersOnly) {
  const MixedPrecision scope(Precision::BFloat16);
  const Tensor x = small_integers({1, 8, 2, 2});
  const Tensor y = copy_channels(x);
  const Tensor earlier = relu(y);
  y.add_(ones({}));
  EXPECT_TRUE(matches(earlier, relu(x)));
  EXPECT_TRUE(matches(copy_channels(y), x + 1));
}

}  // namespace
}  // namespace linnet::test
