#include <linnet/arithmetic.h>
#include <linnet/reduction.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Reductions = OpTest;

Tensor reference_sum(const Tensor& input, const Shape& kept) {
  const Tensor slots = reshape(arange(empty(kept).numel()), kept);
  const Shape slot = expand(slots, input.shape()).to_vector<std::int64_t>();
  const Values values = input.to_vector<double>();
  Values totals(slots.numel());
  for (std::size_t i = 0; i < values.size(); ++i) totals[slot[i]] += values[i];
  return doubles(totals, kept);
}

TEST_F(Reductions, SumOverEverySetOfAxes) {
  for (const Shape& shape : {Shape{2, 17, 1, 5}, {0, 3, 2, 2}, {3, 9, 41, 67}, {2, 1100, 3, 2}}) {
    const Tensor x = small_integers(shape);
    for (unsigned subset = 1; subset<16; subset += x.numel()> 1000 ? 3 : 1) {
      std::vector<int> axes;
      Shape kept = shape;
      for (int axis = 0; axis < 4; ++axis) {
        if ((subset >> axis & 1U) == 0) continue;
        axes.push_back(axis);
        kept[axis] = 1;
      }
      SCOPED_TRACE(fmt::format("{} over {}", shape, axes));
      const Tensor expected = reference_sum(x, kept);
      EXPECT_TRUE(matches(sum(x.to(DType::Int64), axes, true), expected));
      EXPECT_TRUE(matches(sum(with_gaps(x), axes, true), expected));
      for_each_setting([&](Layout layout) {
        EXPECT_TRUE(matches(sum(x.contiguous(layout), axes, true), expected));
      });
    }
  }
}

TEST_F(Reductions, BroadcastProductSumsItsGradient) {
  const Tensor x = small_integers({3, 19, 33, 31});
  const Tensor grad = small_integers(x.shape());
  for (const Shape& kept : {Shape{3, 19, 1, 1}, {1, 19, 1, 1}, {3, 1, 33, 31}}) {
    const Tensor gate = small_integers(kept);
    const Tensors expected = {x * gate, grad * gate, reference_sum(grad * x, kept)};
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(all_match(
          output_and_gradients([](auto& in) { return in[0] * in[1]; }, {x, gate}, grad, layout),
          expected));
    });
  }
}

TEST_F(Reductions, LongSumsStayAccurateAndIgnoreTheThreadCount) {
  const Tensor tenths = full({1 << 19, 3}, 0.1);
  const Tensor noise = randn({1 << 16, 3});
  for_each_setting([&](Layout) {
    EXPECT_NEAR(mean(tenths).item<double>(), 0.1, 3e-8);
    EXPECT_TRUE(matches(mean(tenths, {0}), full({3}, 0.1), 3e-8));
    const Tensors threaded = {sum(noise), sum(noise, {0})};
    set_num_threads(1);
    EXPECT_TRUE(all_match({sum(noise), sum(noise, {0})}, threaded));
  });
}

TEST_F(Reductions, ShapesAndTypes) {
  EXPECT_EQ(sum(ones({2, 3, 4}), {-1, 0}).shape(), Shape{3});
  EXPECT_EQ(sum(full({300}, 255, DType::UInt8)).item<int>(), 76500);
  EXPECT_EQ(sum(ones({3}, DType::Bool)).dtype(), DType::Int64);
  EXPECT_TRUE(matches(mean(ones({0})), full({}, kNan)));
  const Tensor single = ones({1});
  sum(single).zero_();
  EXPECT_EQ(single.item<int>(), 1);
}

TEST_F(Reductions, GradientsHold) {
  const Tensor x = permute(normal({2, 3, 4}), {2, 0, 1});
  for (const auto reduce : {sum, mean}) {
    EXPECT_TRUE(gradients_hold([&](auto& in) { return reduce(in[0], {}, false); }, {x}));
    EXPECT_TRUE(gradients_hold([&](auto& in) { return reduce(in[0], {0, -1}, false); }, {x}));
    EXPECT_TRUE(gradients_hold([&](auto& in) { return reduce(in[0], {1}, true); }, {x}));
  }
  for (const int axis : {0, 1, -1}) {
    EXPECT_TRUE(gradients_hold([&](auto& in) { return softmax(in[0], axis); }, {x}));
    EXPECT_TRUE(gradients_hold([&](auto& in) { return log_softmax(in[0], axis); }, {x}));
  }
}

TEST_F(Reductions, ArgmaxTakesTheFirstAndPrefersNan) {
  const Tensor x = floats({1, 5, 5, 2, kNan, kNan, -kInf, -kInf, -kInf}, {3, 3});
  EXPECT_TRUE(matches(argmax(x, 1), labels({1, 1, 0})));
  EXPECT_TRUE(matches(argmax(x, 0, true), floats({1, 1, 1}, {1, 3})));
}

TEST_F(Reductions, SoftmaxSurvivesExtremeLogits) {
  const Tensor x = floats({0, std::log(3), 1e30, 1e30, -kInf, 0}, {3, 2});
  const Tensor expected = floats({0.25, 0.75, 0.5, 0.5, 0, 1}, {3, 2});
  EXPECT_TRUE(matches(softmax(x, 1), expected, 1e-6));
  EXPECT_TRUE(matches(log_softmax(x, 1), log(expected), 1e-6));
}

TEST_F(Reductions, RefusesBadArguments) {
  EXPECT_REFUSED(sum(ones({2, 3}), {2}), "sum", "axis 2");
  EXPECT_REFUSED(sum(ones({2, 3}), {1, -1}), "sum", "[1, -1]", "twice");
  EXPECT_REFUSED(mean(arange(3)), "mean", "int64");
  EXPECT_REFUSED(argmax(ones({2, 0}), 1), "argmax", "[2, 0]");
  EXPECT_REFUSED(softmax(ones({2}), -2), "softmax", "axis -2");
}

}  // namespace
}  // namespace linnet::test
