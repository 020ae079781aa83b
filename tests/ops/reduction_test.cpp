#include <linnet/arithmetic.h>
#include <linnet/reduction.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Reductions = OpTest;

template <typename Join>
Tensor reference_fold(const Tensor& input, const Shape& kept, double start, Join join) {
  const Tensor slots = reshape(arange(empty(kept).numel()), kept);
  const Shape slot = expand(slots, input.shape()).to_vector<std::int64_t>();
  const Values values = input.to_vector<double>();
  Values totals(slots.numel(), start);
  for (std::size_t i = 0; i < values.size(); ++i) {
    totals[slot[i]] = join(totals[slot[i]], values[i]);
  }
  return doubles(totals, kept);
}

Tensor reference_sum(const Tensor& input, const Shape& kept) {
  return reference_fold(input, kept, 0, std::plus());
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

TEST_F(Reductions, ExtremesAndTheirIndicesAlongEachAxis) {
  for (const Shape& shape : {Shape{2, 17, 5}, {70, 1, 1030}}) {
    const Tensor x = randint(1, 2000, shape, DType::Float32);
    for (int axis = 0; axis < 3; ++axis) {
      Shape kept = shape;
      kept[axis] = 1;
      Shape along(3, 1);
      along[axis] = shape[axis];
      const auto lowest = [&](const Tensor& values) {
        return reference_fold(values, kept, kInf,
                              [](double a, double b) { return std::min(a, b); });
      };
      const Tensor least = lowest(x);
      const Tensor first = lowest(where(eq(x, least), reshape(arange(shape[axis]), along), 9999));
      const auto check = [&](const Tensor& y) {
        EXPECT_TRUE(all_match({min(y, {axis}, true), -max(-y, {axis}, true), argmin(y, axis, true),
                               argmax(-y, axis, true)},
                              {least, least, first, first}));
      };
      check(x.to(DType::Int64));
      check(with_gaps(x));
      for_each_setting([&](Layout layout) { check(x.contiguous(layout)); });
    }
  }
}

TEST_F(Reductions, ExtremesKeepNanWhereverItIs) {
  for (const std::int64_t at : {0, 17, 69'999, 70'002}) {
    const Tensor x = zeros({70'003});
    slice(x, 0, at, at + 1).fill_(kNan);
    for_each_setting([&](Layout) {
      EXPECT_TRUE(all_match({max(x), min(x), argmax(x), argmin(x)},
                            {full({}, kNan), full({}, kNan), full({}, at), full({}, at)}));
    });
  }
}

TEST_F(Reductions, TiesShareTheGradientOfAnExtreme) {
  EXPECT_TRUE(all_match(output_and_gradients([](auto& in) { return max(in[0], {1}); },
                                             {floats({1, 3, 3, 1, kNan, 2}, {2, 3})}, ones({2})),
                        {floats({3, kNan}), floats({0, 0.5, 0.5, kNan, kNan, kNan}, {2, 3})}));
}

TEST_F(Reductions, Variance) {
  const Tensor x = floats({1, 2, 3, 4, 10000, 10001, 10002, 10003}, {2, 4});
  EXPECT_TRUE(matches(var(x, {1}), full({2}, 5.0 / 3), 1e-6));
  EXPECT_TRUE(matches(var(x, {-1}, {.correction = 0, .keepdim = true}), full({2, 1}, 1.25)));
  EXPECT_TRUE(matches(var(floats({0x1p23, 0x1p23 + 1})), full({}, 0.5)));
  EXPECT_TRUE(matches(var(full({1001}, 1e10)), zeros({})));
  EXPECT_TRUE(matches(var(ones({1})), full({}, kNan)));
  EXPECT_TRUE(matches(var(ones({0})), full({}, kNan)));
  EXPECT_TRUE(matches(var(floats({1, 2}), {}, {.correction = 3}), full({}, kInf)));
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
  EXPECT_EQ(max(ones({3}, DType::UInt8)).dtype(), DType::UInt8);
  EXPECT_EQ(max(ones({0, 3}), {1}).shape(), Shape{0});
  EXPECT_EQ(argmax(ones({0, 3}), 1).shape(), Shape{0});
  EXPECT_EQ(softmax(ones({3, 0}), 1).shape(), (Shape{3, 0}));
  const Tensor single = ones({1});
  sum(single).zero_();
  max(single).zero_();
  EXPECT_EQ(single.item<int>(), 1);
}

TEST_F(Reductions, TakeOneAxisUnderTheirFullNamesToo) {
  const Tensor x = ones({2, 3});
  EXPECT_EQ(linnet::sum(x, 1).to_vector<float>(), (std::vector<float>{3, 3}));
  EXPECT_EQ(linnet::max(x, 0, true).shape(), (Shape{1, 3}));
  EXPECT_EQ(linnet::sum(x, {}).item<int>(), 6);
}

TEST_F(Reductions, GradientsHold) {
  const Tensor x = permute(normal({2, 3, 4}), {2, 0, 1});
  using Reduce = Tensor (*)(const Tensor&, const std::vector<int>&, bool);
  for (const Reduce reduce : std::initializer_list<Reduce>{sum, mean, max, min}) {
    EXPECT_TRUE(gradients_hold([&](auto& in) { return reduce(in[0], {}, false); }, {x}));
    EXPECT_TRUE(gradients_hold([&](auto& in) { return reduce(in[0], {0, -1}, false); }, {x}));
    EXPECT_TRUE(gradients_hold([&](auto& in) { return reduce(in[0], {1}, true); }, {x}));
  }
  for (const int axis : {0, 1, -1}) {
    EXPECT_TRUE(gradients_hold([&](auto& in) { return var(in[0], {axis}); }, {x}));
    EXPECT_TRUE(gradients_hold([&](auto& in) { return softmax(in[0], axis); }, {x}));
    EXPECT_TRUE(gradients_hold([&](auto& in) { return log_softmax(in[0], axis); }, {x}));
  }
}

TEST_F(Reductions, ArgmaxTakesTheFirstAndPrefersNan) {
  const Tensor x = floats({1, 5, 5, 2, kNan, kNan, -kInf, -kInf, -kInf}, {3, 3});
  EXPECT_TRUE(matches(argmax(x, 1), labels({1, 1, 0})));
  EXPECT_TRUE(matches(argmax(x, 0, true), floats({1, 1, 1}, {1, 3})));
  EXPECT_EQ(argmax(transpose(x, 0, 1)).item<int>(), 4);
  EXPECT_EQ(argmin(transpose(floats({1, 0, 2, 3}, {2, 2}), 0, 1)).item<int>(), 2);
}

TEST_F(Reductions, SoftmaxSurvivesExtremeLogits) {
  const Tensor x = floats({0, std::log(3), 1e30, 1e30, -kInf, 0}, {3, 2});
  const Tensor expected = floats({0.25, 0.75, 0.5, 0.5, 0, 1}, {3, 2});
  EXPECT_TRUE(matches(softmax(x, 1), expected, 1e-6));
  EXPECT_TRUE(matches(log_softmax(x, 1), log(expected), 1e-6));
  EXPECT_TRUE(
      matches(softmax(floats({-kInf, -kInf, kInf, 0, kNan, 0}, {3, 2}), 1), full({3, 2}, kNan)));
}

TEST_F(Reductions, RefusesBadArguments) {
  EXPECT_REFUSED(sum(ones({2, 3}), {2}), "sum", "axis 2");
  EXPECT_REFUSED(sum(ones({2, 3}), {1, -1}), "sum", "[1, -1]", "twice");
  EXPECT_REFUSED(mean(arange(3)), "mean", "int64");
  EXPECT_REFUSED(var(arange(3)), "var", "int64");
  EXPECT_REFUSED(max(ones({2, 0})), "max", "[2, 0]");
  EXPECT_REFUSED(argmax(ones({2, 0}), 1), "argmax", "[2, 0]");
  EXPECT_REFUSED(softmax(ones({2}), -2), "softmax", "axis -2");
}

}  // namespace
}  // namespace linnet::test
