#include <linnet/arithmetic.h>
#include <linnet/norm.h>
#include <linnet/reduction.h>

#include "tests/support/reference.h"

namespace linnet::test {
namespace {

using BatchNorm = OpTest;

Tensor train_norm(const Tensors& in) {
  return batch_norm(in[0], in[1], in[2], {}, {}, {.training = true});
}

TEST_F(BatchNorm, MatchesTheDefinition) {
  const Shape shapes[] = {{5, 1},         {9, 7},         {10, 10, 1, 1}, {4, 16, 3},
                          {3, 17, 5, 2},  {2, 8, 1, 19},  {2, 1, 33, 31}, {1, 15, 4, 4},
                          {3, 9, 41, 37}, {12, 300, 3, 3}};
  for (const Shape& shape : shapes) {
    SCOPED_TRACE(fmt::format("{}", shape));
    const Tensors inputs = {randn(shape) * 2 + 3, randn({shape[1]}), randn({shape[1]})};
    const Tensors running = {randn({shape[1]}), rand({shape[1]}) + 0.5};
    const Tensor grad = randn(shape);
    const Tensors trained = reference_batch_norm(inputs, grad, {});
    const Tensors evaluated = reference_batch_norm(inputs, grad, running);
    const Function evaluate = [&](auto& in) {
      return batch_norm(in[0], in[1], in[2], running[0], running[1]);
    };
    for_each_setting([&](Layout layout) {
      const Tensors results = output_and_gradients(train_norm, inputs, grad, layout);
      EXPECT_TRUE(results[0].is_contiguous(layout));
      EXPECT_TRUE(all_match(results, trained, 1e-4));
      EXPECT_TRUE(all_match(output_and_gradients(train_norm, inputs, grad, layout), results));
      EXPECT_TRUE(all_match(output_and_gradients(evaluate, inputs, grad, layout), evaluated, 1e-4));
    });
  }
}

TEST_F(BatchNorm, GradientsHoldForEverySubset) {
  const Tensors running = {normal({3}), rand({3}, DType::Float64) + 0.5};
  for (const Tensor& x :
       {normal({5, 3}), normal({4, 3, 1, 1}), normal({2, 3, 4}), normal({2, 3, 2, 3}),
        normal({2, 3, 2, 3}).contiguous(Layout::ChannelsLast), with_gaps(normal({2, 3, 2, 2}))}) {
    const Tensors inputs = {x, normal({3}), normal({3})};
    EXPECT_TRUE(gradients_hold(train_norm, inputs));
    EXPECT_TRUE(gradients_hold([](auto& in) { return train_norm({in[0], {}, {}}); }, {x}));
    EXPECT_TRUE(gradients_hold(
        [&](auto& in) { return batch_norm(in[0], in[1], in[2], running[0], running[1]); }, inputs));
  }
}

TEST_F(BatchNorm, LargeMeanDoesNotCancelTheVariance) {
  for_each_setting([](Layout layout) {
    for (const Shape& shape : {Shape{4, 1}, {1, 1, 2, 2}}) {
      EXPECT_TRUE(matches(train_norm({floats({10000, 10001, 10002, 10003}, shape), {}, {}}),
                          floats({-1.34164, -0.44721, 0.44721, 1.34164}, shape), 1e-5));
    }
    const Tensor constant = full({7, 3, 13, 11}, 1e10).contiguous(layout);
    EXPECT_TRUE(
        matches(train_norm({constant, full({3}, 2), full({3}, 0.5)}), full(constant.shape(), 0.5)));
  });
}

TEST_F(BatchNorm, LongSumsStayExact) {
  const Tensor x = ones({1 << 25});
  for (const Shape& shape : {Shape{2, 1, 4096, 4096}, {1 << 21, 16}}) {
    const Tensor running_mean = zeros({shape[1]});
    batch_norm(reshape(x, shape), {}, {}, running_mean, ones({shape[1]}),
               {.training = true, .momentum = 1});
    EXPECT_TRUE(matches(running_mean, ones({shape[1]})));
  }
  EXPECT_EQ(mean(x).item<float>(), 1);
}

TEST_F(BatchNorm, RunningVarianceIsUnbiased) {
  for (const Shape& shape : {Shape{4, 1}, {4, 1, 1, 1}, {1, 1, 4}}) {
    const Tensors running = {zeros({1}), ones({1})};
    batch_norm(floats({1, 2, 3, 4}, shape), {}, {}, running[0], running[1], {.training = true});
    EXPECT_TRUE(all_match(running, {floats({0.25}), floats({1.066667})}, 1e-6));
  }
}

TEST_F(BatchNorm, PerChannelTensorsMayBeColumnsOfOne) {
  const Tensor table = floats({2, 10, 0, 1, 3, 20, 4, 5}, {2, 4});
  const auto column = [&](int index) { return select(table, 1, index); };
  const Tensor y = batch_norm(floats({1, 2, 3, 6}, {2, 2}), column(0), column(1), column(2),
                              column(3), {.training = true, .momentum = 0.5, .eps = 0});
  EXPECT_TRUE(matches(y, floats({8, 17, 12, 23}, {2, 2})));
  EXPECT_TRUE(matches(table, floats({2, 10, 1, 1.5, 3, 20, 4, 6.5}, {2, 4})));
}

TEST_F(BatchNorm, EmptyBatchLeavesTheStatistics) {
  const Tensors running = {zeros({3}), ones({3})};
  const Tensor none = ones({0, 3, 2, 2});
  const Function train = [&](auto& in) {
    return batch_norm(in[0], in[1], in[2], running[0], running[1], {.training = true});
  };
  EXPECT_TRUE(all_match(output_and_gradients(train, {none, ones({3}), ones({3})}, none),
                        {none, none, zeros({3}), zeros({3})}));
  EXPECT_TRUE(all_match(running, {zeros({3}), ones({3})}));
}

TEST_F(BatchNorm, RefusesBeforeTouchingTheStatistics) {
  const Tensors running = {zeros({3}), ones({3})};
  const auto train = [&](const Tensor& x, const Tensor& bias = {}, double momentum = 0.1) {
    return batch_norm(x, {}, bias, running[0], running[1],
                      {.training = true, .momentum = momentum});
  };
  const Tensor single = full({1, 3, 1, 1}, 2);
  EXPECT_REFUSED(train(single), "batch_norm", "[1, 3, 1, 1]");
  EXPECT_REFUSED(train(ones({3})), "batch_norm", "[3]");
  EXPECT_REFUSED(train(ones({2, 4})), "batch_norm", "running_mean", "[3]", "[4]");
  EXPECT_REFUSED(train(ones({2, 3}), normal({3})), "batch_norm", "bias", "float64");
  EXPECT_REFUSED(train(ones({2, 3}), {}, 1.5), "batch_norm", "momentum", "1.5");
  EXPECT_REFUSED(batch_norm(single, {}, {}, {}, {}), "batch_norm", "running_mean");
  EXPECT_REFUSED(
      batch_norm(ones({2, 3}), {}, {}, running[0], expand(ones({1}), {3}), {.training = true}),
      "batch_norm", "broadcast");
  EXPECT_TRUE(all_match(running, {zeros({3}), ones({3})}));
  EXPECT_TRUE(matches(batch_norm(single, {}, {}, running[0], running[1]), single, 1e-5));
}

}  // namespace
}  // namespace linnet::test
