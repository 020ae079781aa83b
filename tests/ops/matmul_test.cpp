#include <linnet/arithmetic.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>

#include "tests/support/reference.h"

namespace linnet::test {
namespace {

using Matmul = OpTest;

TEST_F(Matmul, MatchesTheDefinition) {
  for (const Shape& sizes :
       {Shape{1, 1, 1}, {0, 3, 2}, {7, 15, 17}, {9, 16, 8}, {2, 600, 130}, {1001, 9, 33}}) {
    const std::int64_t m = sizes[0], k = sizes[1], n = sizes[2];
    const Tensors inputs = {small_integers({m, k}), small_integers({n, k}), small_integers({n})};
    const Tensor grad = small_integers({m, n});
    Tensors expected = reference_conv2d(
        {reshape(inputs[0], {m, k, 1, 1}), reshape(inputs[1], {n, k, 1, 1}), inputs[2]},
        reshape(grad, {m, n, 1, 1}), {});
    for (int i = 0; i < 3; ++i) expected[i] = flatten(expected[i], 1);
    for_each_setting([&](Layout) {
      EXPECT_TRUE(all_match(
          output_and_gradients([](auto& in) { return linear(in[0], in[1], in[2]); }, inputs, grad),
          expected));
      EXPECT_TRUE(matches(matmul(grad, inputs[1]), expected[1]));
      EXPECT_TRUE(matches(matmul(transpose(grad, 0, 1), inputs[0]), expected[2]));
    });
  }
}

TEST_F(Matmul, BatchesBroadcast) {
  const Function by_sums = [](auto& in) {
    return sum(unsqueeze(in[0], -1) * unsqueeze(in[1], -3), {-2});
  };
  const std::pair<Shape, Shape> cases[] = {
      {{300, 2, 3}, {300, 3, 2}}, {{2, 1, 5, 7}, {3, 7, 17}}, {{4, 6}, {3, 6, 16}},
      {{2, 3, 4, 6}, {6, 5}},     {{2, 101, 9}, {2, 9, 70}},  {{2, 3, 520}, {1, 520, 5}},
      {{0, 2, 3}, {1, 3, 4}},     {{2, 3, 0}, {2, 0, 4}},     {{2, 3, 0}, {0, 4}}};
  for (const auto& [left, right] : cases) {
    const Tensors inputs = {small_integers(left), small_integers(right)};
    const Tensor grad = small_integers(by_sums(inputs).shape());
    const Tensors expected = output_and_gradients(by_sums, inputs, grad);
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(all_match(
          output_and_gradients([](auto& in) { return matmul(in[0], in[1]); }, inputs, grad, layout),
          expected));
    });
  }
}

TEST_F(Matmul, AVectorLeavesNoAxis) {
  const Tensor vector = floats({1, 10});
  const Tensor matrices = floats({1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2});
  EXPECT_TRUE(matches(matmul(vector, vector), floats({101}, {})));
  EXPECT_TRUE(matches(matmul(matrices, vector), floats({21, 43, 65, 87}, {2, 2})));
  EXPECT_TRUE(matches(matmul(vector, matrices), floats({31, 42, 75, 86}, {2, 2})));
}

TEST_F(Matmul, GradientsHoldForEverySubset) {
  for (const Shape& left : {Shape{3}, {2, 3}, {2, 1, 2, 3}}) {
    for (const Shape& right : {Shape{3}, {3, 4}, {2, 3, 4}}) {
      EXPECT_TRUE(gradients_hold([](auto& in) { return matmul(in[0], in[1]); },
                                 {with_gaps(normal(left)), with_gaps(normal(right))}));
    }
  }
  EXPECT_TRUE(gradients_hold([](auto& in) { return matmul(in[0], in[1]); },
                             {transpose(normal({4, 3}), 0, 1), with_gaps(normal({4, 5}))}));
  EXPECT_TRUE(gradients_hold([](auto& in) { return matmul(in[0], in[0]); }, {normal({3, 3})}));
  for (const Shape& shape : {Shape{4}, {3, 4}, {2, 3, 4}}) {
    EXPECT_TRUE(gradients_hold([](auto& in) { return linear(in[0], in[1], in[2]); },
                               {normal(shape), normal({5, 4}), normal({5})}));
  }
}

TEST_F(Matmul, RefusesBadArguments) {
  EXPECT_REFUSED(matmul(ones({2, 3}), ones({4, 5})), "matmul", "[2, 3]", "[4, 5]");
  EXPECT_REFUSED(matmul(ones({2, 3}), normal({3, 5})), "matmul", "float32", "float64");
  EXPECT_REFUSED(matmul(ones({2, 1, 3}), ones({4, 3, 1})), "matmul", "[4, 3, 1]", "broadcast");
  EXPECT_REFUSED(matmul(ones({}), ones({1})), "matmul", "one axis");
  EXPECT_REFUSED(linear(ones({2, 3}), ones({5, 4})), "linear", "[2, 3]", "[5, 4]");
  EXPECT_REFUSED(linear(ones({2, 3}), ones({5, 3}), ones({4})), "linear", "bias", "[4]", "[5]");
}

}  // namespace
}  // namespace linnet::test
