#include <linnet/pooling.h>
#include <linnet/reduction.h>

#include "tests/support/reference.h"

namespace linnet::test {
namespace {

using Pooling = OpTest;

Function pool_function(bool maximum, Size2d kernel, const AvgPool2dOptions& options) {
  return [=](const Tensors& in) {
    return maximum ? max_pool2d(in[0], kernel, {options.stride, options.padding, options.ceil_mode})
                   : avg_pool2d(in[0], kernel, options);
  };
}

std::int64_t window_count(std::int64_t size, std::int64_t kernel, std::int64_t stride,
                          std::int64_t before, std::int64_t after, bool ceil_mode) {
  const std::int64_t count =
      (size + before + after - kernel + (ceil_mode ? stride - 1 : 0)) / stride + 1;
  return ceil_mode && (count - 1) * stride >= size + before ? count - 1 : count;
}

// Small integers make many ties, which go to the first maximum.
TEST_F(Pooling, RandomGeometriesMatchTheDefinition) {
  Generator generator(3);
  const auto upto = [&](std::int64_t most) { return generator.below(most + 1); };
  for (int i = 0; i < 60; ++i) {
    const Size2d kernel = {1 + upto(3), 1 + upto(3)};
    const Padding pad = {upto(kernel.height / 2), upto(kernel.height / 2), upto(kernel.width / 2),
                         upto(kernel.width / 2)};
    const AvgPool2dOptions options = {{1 + upto(2), 1 + upto(2)}, pad, upto(1) == 1, upto(1) == 1};
    const Shape shape = i < 2 ? Shape{2, 9, 45, 43}
                              : Shape{upto(3), pick(generator, {1, 3, 8, 15, 16, 17, 35}),
                                      kernel.height + upto(5), kernel.width + upto(5)};
    SCOPED_TRACE(fmt::format("case {}, input {}", i, shape));
    const Tensor x = small_integers(shape);
    const Tensor grad = small_integers({shape[0], shape[1],
                                        window_count(shape[2], kernel.height, options.stride.height,
                                                     pad.top, pad.bottom, options.ceil_mode),
                                        window_count(shape[3], kernel.width, options.stride.width,
                                                     pad.left, pad.right, options.ceil_mode)});
    const bool maximum = i % 2 == 0;
    const Tensors expected = reference_pool(maximum, x, grad, kernel, options);
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(all_match(
          output_and_gradients(pool_function(maximum, kernel, options), {x}, grad, layout),
          expected, maximum ? 0 : 1e-6));
    });
  }
}

TEST_F(Pooling, GlobalAverageIsTheMean) {
  for (const Shape& shape :
       {Shape{0, 3, 2, 2}, {3, 1, 1, 1}, {2, 16, 7, 7}, {1, 17, 50, 47}, {9, 300, 3, 2}}) {
    const Tensor x = small_integers(shape);
    const Tensor grad = small_integers({shape[0], shape[1]});
    const Tensors expected = output_and_gradients(
        [](auto& in) {
          return mean(in[0], {2, 3});
        },
        {x}, grad);
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(all_match(
          output_and_gradients([](auto& in) { return global_avg_pool(in[0]); }, {x}, grad, layout),
          expected, 1e-6));
    });
  }
}

TEST_F(Pooling, GradientsHold) {
  const Tensor x = with_gaps(normal({2, 3, 6, 5}));
  for (const bool maximum : {false, true}) {
    EXPECT_TRUE(gradients_hold(pool_function(maximum, 2, {}), {x}));
    EXPECT_TRUE(gradients_hold(pool_function(maximum, 3, {2, 1, true, false}), {x}));
  }
  EXPECT_TRUE(gradients_hold([](auto& in) { return global_avg_pool(in[0]); }, {x}));
}

TEST_F(Pooling, NoWindowStartsInThePadding) {
  EXPECT_TRUE(matches(max_pool2d(floats({1, 4, 3, 2}, {1, 1, 2, 2}), 3,
                                 {.stride = 3, .padding = 1, .ceil_mode = true}),
                      full({1, 1, 1, 1}, 4)));
}

TEST_F(Pooling, MaximumOfNonFiniteValues) {
  const Shape shape = {1, 1, 2, 2};
  const Tensor grad = ones({1, 1, 1, 1});
  const Function pool = pool_function(true, 3, {.stride = 3, .padding = 1});
  for_each_setting([&](Layout) {
    EXPECT_TRUE(all_match(output_and_gradients(pool, {full(shape, -kInf)}, grad),
                          {full(grad.shape(), -kInf), floats({1, 0, 0, 0}, shape)}));
    for (int at = 0; at < 4; ++at) {
      Values values = {1, kInf, 3, 2};
      Values expected(4);
      values[at] = kNan;
      expected[at] = 1;
      EXPECT_TRUE(all_match(output_and_gradients(pool, {floats(values, shape)}, grad),
                            {full(grad.shape(), kNan), floats(expected, shape)}));
    }
  });
}

TEST_F(Pooling, RefusesBadArguments) {
  const Tensor x = ones({1, 2, 4, 4});
  EXPECT_REFUSED(max_pool2d(x, 5), "max_pool2d", "5x5", "4x4");
  EXPECT_REFUSED(max_pool2d(x, 2, {.padding = 2}), "max_pool2d", "padding", "2x2");
  EXPECT_REFUSED(avg_pool2d(x, 2, {.stride = -1}), "avg_pool2d", "stride", "-1");
  EXPECT_REFUSED(avg_pool2d(x.to(DType::Int64), 2), "avg_pool2d", "int64");
  EXPECT_REFUSED(global_avg_pool(ones({4, 4})), "global_avg_pool", "[4, 4]");
}

}  // namespace
}  // namespace linnet::test
