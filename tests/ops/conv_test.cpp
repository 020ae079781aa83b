#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/conv.h>
#include <linnet/reduction.h>
#include <unistd.h>

#include <fstream>

#include "ops/conv/conv_plan.h"
#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Conv = OpTest;

Tensor counting(const Shape& shape) {
  return reshape(arange(empty(shape).numel(), DType::Float32), shape);
}

/// Runs the convolution by `expected_algorithm`, which `Auto` must choose, and by im2col.
void expect_conv(const Tensor& input, const Tensor& weight, Conv2dFuncOptions options,
                 ConvAlgorithm expected_algorithm, const Tensor& expected) {
  EXPECT_EQ(conv2d_algorithm(input, weight, options), expected_algorithm);
  for_each_setting([&](Layout layout) {
    for (const ConvAlgorithm algorithm : {expected_algorithm, ConvAlgorithm::Im2col}) {
      options.algorithm = algorithm;
      EXPECT_TRUE(matches(conv2d(input.contiguous(layout), weight, {}, options), expected));
    }
  });
}

TEST_F(Conv, OneByOneKeepsItsPadding) {
  expect_conv(ones({16, 1, 1, 1}), ones({1, 1, 1, 1}), {.padding = 1}, ConvAlgorithm::Im2col,
              expand(floats({0, 0, 0, 0, 1, 0, 0, 0, 0}, {3, 3}), {16, 1, 3, 3}));
}

TEST_F(Conv, OneByOneKeepsItsGroups) {
  expect_conv(floats({0, 0, 0, 1}, {1, 4, 1, 1}), ones({16, 2, 1, 1}), {.groups = 2},
              ConvAlgorithm::Pointwise, ge(counting({1, 16, 1, 1}), 8));
}

TEST_F(Conv, OneByOneWithAGroupForEachChannelIsDepthwise) {
  expect_conv(ones({1, 2, 3, 3}), floats({2, 3}, {2, 1, 1, 1}), {.stride = 2, .groups = 2},
              ConvAlgorithm::Depthwise, floats({2, 2, 2, 2, 3, 3, 3, 3}, {1, 2, 2, 2}));
}

TEST_F(Conv, TapsThatReadOnlyPaddingAreDropped) {
  EXPECT_EQ(conv2d_algorithm(ones({1, 2, 4, 4}), ones({3, 2, 3, 3}), {.padding = 4, .dilation = 4}),
            ConvAlgorithm::Pointwise);
  const Tensor x = small_integers({2, 3, 2, 4});
  const Tensor w = small_integers({5, 3, 5, 3});
  const auto results = [&](const Conv2dFuncOptions& options) {
    const Tensor input = x.clone().set_requires_grad();
    const Tensor weight = w.clone().set_requires_grad();
    const Tensor output = conv2d(input, weight, {}, options);
    output.backward(counting(output.shape()));
    return Tensors{output, input.grad(), weight.grad()};
  };
  for (const std::int64_t stride : {1, 2, 5}) {
    for (const std::int64_t gap : {1, 3, 4}) {
      for (const Padding& padding : {Padding(2 * gap, gap), Padding(4 * gap, 1, 0, 2 * gap + 1)}) {
        EXPECT_TRUE(all_match(results({stride, padding, gap}),
                              results({stride, padding, gap, 1, ConvAlgorithm::Im2col})));
      }
    }
  }
}

TEST_F(Conv, InputPastTheLastWindowGetsZeroGradient) {
  for_each_setting([](Layout layout) {
    const Tensor x = ones({1, 9, 32, 32}).contiguous(layout).set_requires_grad();
    sum(conv2d(x, ones({3, 9, 5, 5}), {}, {.stride = 3, .padding = 1})).backward();
    EXPECT_TRUE(matches(slice(flatten(x.grad()), 0, 27, 32), floats({6, 3, 3, 3, 0})));
  });
}

TEST_F(Conv, DepthwiseKeepsItsDilation) {
  expect_conv(expand(counting({5, 5}), {1, 2, 5, 5}), ones({2, 1, 3, 3}),
              {.dilation = 2, .groups = 2}, ConvAlgorithm::Depthwise, full({1, 2, 1, 1}, 108));
}

TEST_F(Conv, OneSidedPadding) {
  expect_conv(ones({1, 1, 4, 4}), ones({1, 1, 3, 3}), {.stride = 2, .padding = {0, 1, 0, 1}},
              ConvAlgorithm::Im2col, floats({9, 6, 6, 4}, {1, 1, 2, 2}));
}

TEST_F(Conv, SamePadding) {
  expect_conv(counting({1, 1, 1, 4}), ones({1, 1, 1, 1}), {.stride = 2, .padding = Padding::same()},
              ConvAlgorithm::Pointwise, floats({0, 2}, {1, 1, 1, 2}));
  const Tensor x = small_integers({1, 2, 22, 22});
  const Tensor w = small_integers({3, 2, 3, 3});
  EXPECT_TRUE(matches(conv2d(x, w, {}, {.padding = Padding::same(), .dilation = 2}),
                      conv2d(x, w, {}, {.padding = 2, .dilation = 2})));
  EXPECT_TRUE(matches(conv2d(x, w, {}, {.stride = 2, .padding = Padding::same()}),
                      conv2d(x, w, {}, {.stride = 2, .padding = {0, 1, 0, 1}})));
}

TEST_F(Conv, KernelAsWideAsTheInput) {
  for (const std::int64_t batch : {1, 2}) {
    expect_conv(expand(counting({2, 3, 2}), {batch, 2, 3, 2}), ones({1, 2, 2, 2}), {},
                ConvAlgorithm::Flattened, expand(floats({36, 52}, {2, 1}), {batch, 1, 2, 1}));
  }
}

TEST_F(Conv, WeightsAreNeverStale) {
  const Tensor x = small_integers({1, 4, 5, 5});
  for (const Shape& shape : {Shape{4, 4, 1, 1}, {4, 4, 2, 5}, {4, 1, 3, 3}, {4, 2, 3, 3}}) {
    const Tensor w = ones(shape);
    const auto run = [&] { return conv2d(x, w, {}, {.groups = 4 / shape[1]}); };
    const Tensor first = run();
    w.add_(ones(shape));
    EXPECT_TRUE(matches(run(), first * 2));
    w.copy_(full(shape, 4));
    EXPECT_TRUE(matches(run(), first * 4));
    auto* raw = w.mutable_data<float>();
    EXPECT_TRUE(matches(run(), first * 4));
    std::fill_n(raw, w.numel(), 8.0F);
    EXPECT_TRUE(matches(run(), first * 8));
  }
}

TEST_F(Conv, PlansAreReusedAndBounded) {
  set_num_threads(1);
  clear_plan_cache();
  for (int i = 0; i < 3; ++i) conv2d(randn({1, 1, 4, 4}), randn({1, 1, 1, 1}));
  EXPECT_EQ(cached_plan_count(), 1U);
  const Tensor weight = ones({1, 1, 1, 1});
  for (int i = 0; i < 5000; ++i)
    conv2d(zeros({1, 1, 1 + i / 71, 1 + i % 71}), weight, {}, {.stride = 2});
  EXPECT_EQ(cached_plan_count(), kPlanCacheCapacity);
}

TEST_F(Conv, MemoryLevelsOffOverManySizes) {
#if defined(LINNET_SANITIZE) || !defined(__linux__)
  GTEST_SKIP() << "needs /proc, and an allocator that reuses memory";
#endif
  const auto resident_pages = [] {
    std::int64_t total = 0;
    std::int64_t resident = 0;
    std::ifstream("/proc/self/statm") >> total >> resident;
    return resident;
  };
  set_num_threads(1);
  const Tensor weight = ones({2, 1, 3, 3});
  std::int64_t settled = 0;
  for (int i = 0; i < 5000; ++i) {
    if (i == 1000) settled = resident_pages();
    const int mixed = i * 1999 % 5000;
    conv2d(zeros({1, 2, 3 + mixed / 71, 3 + mixed % 71}), weight, {}, {.groups = 2});
  }
  ASSERT_GT(settled, 0);
  EXPECT_LT((resident_pages() - settled) * sysconf(_SC_PAGESIZE), 3 << 20);
}

TEST_F(Conv, RefusesBadArguments) {
  const Tensor x = ones({8, 3, 32, 32});
  const Tensor w = ones({16, 3, 3, 3});
  EXPECT_REFUSED(
      conv2d(x, ones({16, 4, 3, 3})), "conv2d",
      "input [8, 3, 32, 32] has 3 channels, but weight [16, 4, 3, 3] with groups=1 expects 4");
  EXPECT_REFUSED(conv2d(ones({3, 32, 32}), w), "conv2d", "[3, 32, 32]");
  EXPECT_REFUSED(conv2d({}, w), "conv2d", "input");
  EXPECT_REFUSED(conv2d(x.to(DType::UInt8), w), "conv2d", "uint8");
  EXPECT_REFUSED(conv2d(x, w.to(DType::Float64)), "conv2d", "float32", "float64");
  EXPECT_REFUSED(conv2d(x, w, ones({15})), "conv2d", "bias", "[15]", "[16]");
  EXPECT_REFUSED(conv2d(x, w, {}, {.stride = 0}), "conv2d", "stride", "[0, 0]");
  EXPECT_REFUSED(conv2d(x, w, {}, {.padding = -1}), "conv2d", "padding", "-1");
  EXPECT_REFUSED(conv2d(x, w, {}, {.dilation = 16}), "conv2d", "16x16", "32x32");
  EXPECT_REFUSED(conv2d(x, w, {}, {.groups = 0}), "conv2d", "groups=0");
  for (const auto algorithm : {ConvAlgorithm::Pointwise, ConvAlgorithm::Flattened,
                               ConvAlgorithm::Depthwise, ConvAlgorithm::Winograd}) {
    EXPECT_REFUSED(conv2d(x, w, {}, {.stride = 2, .algorithm = algorithm}), "conv2d",
                   std::string(to_string(algorithm)));
  }
}

TEST_F(Conv, ContextWindowOverASequence) {
  const Tensor columns = im2col(floats({1, 2, 3}, {1, 1, 3, 1}), {3, 1},
                                {.padding = {2, 0, 0, 0}, .order = ColumnOrder::Sequence});
  EXPECT_TRUE(matches(columns, floats({0, 0, 1, 0, 1, 2, 1, 2, 3}, {1, 3, 1, 1, 3, 1})));
}

TEST_F(Conv, ColumnsTimesWeightIsTheConvolution) {
  const Tensor x = small_integers({2, 3, 7, 6});
  const Tensor w = small_integers({1, 3, 3, 2});
  Im2colOptions options = {.stride = {2, 1}, .padding = {0, 3, 2, 1}, .dilation = {1, 2}};
  const Tensor y = conv2d(x, w, {}, {options.stride, options.padding, options.dilation});
  const Tensor columns = im2col(with_gaps(x), {3, 2}, options);
  EXPECT_TRUE(matches(sum(columns * reshape(w, {3, 3, 2, 1, 1}), {1, 2, 3}), flatten(y, 0, 1)));
  options.order = ColumnOrder::Sequence;
  const Tensor sequence = im2col(x, {3, 2}, options);
  EXPECT_TRUE(sequence.is_contiguous());
  EXPECT_TRUE(matches(sequence, permute(columns, {0, 4, 5, 1, 2, 3})));
}

TEST_F(Conv, NarrowGroupsGiveTheSameWhenJoined) {
  for (const std::int64_t channels : {2, 4}) {
    const Tensor x = normal({2, 8 * channels, 24, 24}), seed = normal({2, 24, 24, 24});
    const Tensor weight = normal({24, channels, 3, 3}).set_requires_grad();
    std::vector<Tensor> results;
    for (const ConvAlgorithm algorithm : {ConvAlgorithm::Auto, ConvAlgorithm::Im2col}) {
      const Tensor y = conv2d(x, weight, {}, {.padding = 1, .groups = 8, .algorithm = algorithm});
      y.backward(seed);
      results.insert(results.end(), {y.detach(), weight.grad()});
      weight.set_grad({});
    }
    EXPECT_TRUE(allclose(results[0], results[2], {.rtol = 0, .atol = 1e-10}));
    EXPECT_TRUE(allclose(results[1], results[3], {.rtol = 0, .atol = 1e-10}));
  }
}

TEST_F(Conv, Im2colAndCol2imAreAdjoint) {
  for (const ColumnOrder order : {ColumnOrder::Convolution, ColumnOrder::Sequence}) {
    const Im2colOptions options = {
        .stride = {1, 2}, .padding = {4, 0, 1, 2}, .dilation = {2, 1}, .order = order};
    const Tensor x = normal({2, 2, 3, 4});
    EXPECT_TRUE(gradients_hold([&](auto& in) { return im2col(in[0], {3, 2}, options); }, {x}));
    EXPECT_TRUE(gradients_hold(
        [&](auto& in) {
          return col2im(in[0], {3, 4}, options);
        },
        {normal(im2col(x, {3, 2}, options).shape())}));
  }
  EXPECT_EQ(im2col(ones({0, 2, 3, 3}), 2).shape(), (Shape{0, 2, 2, 2, 2, 2}));
  EXPECT_REFUSED(im2col(ones({1, 1, 2, 2}), 3), "im2col", "3x3", "2x2");
  EXPECT_REFUSED(col2im(ones({1, 1, 2, 2, 3, 3}), 5), "col2im", "3x3", "4x4");
}

}  // namespace
}  // namespace linnet::test
