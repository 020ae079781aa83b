// The edge cases and errors of ops whose ordinary values are in the table of cases. The expected
// values are PyTorch's.
#include <linnet/arithmetic.h>
#include <linnet/distance.h>
#include <linnet/indexing.h>
#include <linnet/mixed_precision.h>
#include <linnet/reduction.h>
#include <linnet/upsample.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using EdgeCases = OpTest;

Tensor gradient_at(const Tensor& values, const std::function<Tensor(const Tensor&)>& function) {
  const Tensor x = values.detach().set_requires_grad();
  sum(function(x)).backward();
  return x.grad();
}

TEST_F(EdgeCases, MaskedFillKeepsTheDtypeAndTakesInfinity) {
  const Tensor mask = labels({0, 1, 0}) > 0;
  const auto weights = [&](const Tensor& x) { return softmax(masked_fill(x, mask, -kInf), 0); };
  EXPECT_TRUE(matches(weights(floats({1, kNan, 1})), floats({0.5, 0, 0.5})));
  EXPECT_TRUE(matches(gradient_at(zeros({3}), [&](auto& x) { return weights(x)[0]; }),
                      floats({0.25, 0, -0.25})));
  for (const DType dtype : {DType::Int64, DType::UInt8, DType::Bool}) {
    const Tensor filled = masked_fill(ones({3}, dtype), mask, 0.0);
    EXPECT_EQ(filled.dtype(), dtype);
    EXPECT_TRUE(matches(filled, labels({1, 0, 1})));
  }
  EXPECT_REFUSED(masked_fill(arange(3), mask, -kInf), "masked_fill", "-inf", "int64");
  EXPECT_REFUSED(masked_fill(ones({3}), ones({3}), 0), "masked_fill", "bool");
}

TEST_F(EdgeCases, AnyAllAndNotGiveBools) {
  const Tensor x = floats({0, 0, kNan, -1, 0.5, 0}, {3, 2});
  EXPECT_TRUE(matches(any(x, -1), labels({0, 1, 1})));
  EXPECT_TRUE(matches(all(x, 1, true), reshape(labels({0, 1, 0}), {3, 1})));
  EXPECT_TRUE(matches(!x[2], labels({0, 1})));
  EXPECT_TRUE(matches(0 < x[2], labels({1, 0})));
  EXPECT_TRUE(matches(0.5 >= floats({0, 0.5, 1}), labels({1, 1, 0})));
  for (const Tensor& result : {any(x), all(x), !x}) EXPECT_EQ(result.dtype(), DType::Bool);
  EXPECT_FALSE(any(zeros({0})).item<bool>());
  EXPECT_TRUE(all(zeros({0})).item<bool>());
  EXPECT_REFUSED(any(x, 2), "any", "axis");
}

TEST_F(EdgeCases, ARemainderHasTheDivisorsSign) {
  for (const DType dtype : {DType::Int64, DType::Float32}) {
    const Tensor x = labels({-7, -6, 0, 7}).to(dtype);
    EXPECT_EQ((x % 3).dtype(), dtype);
    EXPECT_TRUE(matches(x % 3, labels({2, 0, 0, 1})));
    EXPECT_TRUE(matches(x %= -3, labels({-1, 0, 0, -2})));
  }
  EXPECT_TRUE(matches(labels({INT64_MIN}) % -1, labels({0})));
  EXPECT_TRUE(
      matches(floats({1, 1, -1, 1e8}) % floats({0, kInf, kInf, 7}), floats({kNan, 1, kInf, 2})));
  EXPECT_TRUE(matches(7 % labels({2, -4}), labels({1, -1})));
  EXPECT_REFUSED(arange(3) % 0, "remainder", "by 0");
}

TEST_F(EdgeCases, TheGradientOfADistanceOfZeroIsZero) {
  const Tensor x = floats({0, 0, 0, 4}, {2, 2});
  for (const double p : {0.5, 1.0, 2.0, 3.0, kInf}) {
    EXPECT_TRUE(matches(gradient_at(x, [&](auto& in) { return norm(in, p, 1); }),
                        floats({0, 0, 0, 1}, {2, 2}), 1e-6))
        << p;
    EXPECT_TRUE(matches(gradient_at(x, [&](auto& in) { return cdist(in, in, p); }),
                        floats({0, -2, 0, 2}, {2, 2}), 1e-6))
        << p;
  }
  EXPECT_TRUE(
      matches(gradient_at(ones({3}), [](auto& in) { return linnet::std(in); }), zeros({3})));
  EXPECT_TRUE(
      matches(gradient_at(ones({30, 2}), [](auto& in) { return cdist(in, in); }), zeros({30, 2})));
  EXPECT_TRUE(matches(cosine_similarity(x, floats({3, 4})), floats({0, 0.8}), 1e-6));
  EXPECT_TRUE(matches(gradient_at(zeros({2}),
                                  [](auto& in) {
                                    return cosine_similarity(in, floats({3, 4}), 0);
                                  }),
                      floats({6e7, 8e7}), 1e-6));
}

TEST_F(EdgeCases, NormsTakeAnyExponent) {
  const Tensor x = floats({3, 0, -4});
  EXPECT_EQ(norm(x).item<float>(), 5);
  EXPECT_EQ(norm(x, 0).item<float>(), 2);
  EXPECT_EQ(norm(floats({kNan, 0}), 0).item<float>(), 1);
  EXPECT_EQ(norm(x, -1).item<float>(), 0);
  EXPECT_EQ(norm(x, -kInf).item<float>(), 0);
  EXPECT_TRUE(matches(norm(zeros({2, 0}), 2, -1), zeros({2})));
  EXPECT_REFUSED(norm(arange(3)), "norm", "int64");
  EXPECT_REFUSED(linnet::std(x, 1), "std", "axis");
  EXPECT_REFUSED(cdist(ones({2, 3}), ones({2, 4})), "cdist", "[2, 4]");
  EXPECT_REFUSED(cdist(ones({2, 3}), ones({2, 3}), -1), "cdist", "p is -1");
}

TEST_F(EdgeCases, MixedPrecisionRoundsNoDistance) {
  const Tensor a = randn({256, 128});
  const Tensor b = randn({256, 128});
  const Tensor exact = cdist(a, b);
  const MixedPrecision mixed(Precision::BFloat16AndInt16);
  EXPECT_TRUE(matches(cdist(a, b), exact));
}

TEST_F(EdgeCases, ChunksMayBeFewerThanAskedFor) {
  EXPECT_TRUE(all_match(chunk(arange(5), 4), {labels({0, 1}), labels({2, 3}), labels({4})}));
  EXPECT_EQ(chunk(zeros({2, 0}), 3, -1).size(), 3);
  EXPECT_TRUE(unbind(zeros({0, 2})).empty());
  EXPECT_REFUSED(chunk(arange(5), 0), "chunk", "at least 1");
}

TEST_F(EdgeCases, RepeatAndRollAlwaysCopy) {
  const Tensor x = reshape(arange(3), {1, 3});
  for (const Tensor& copy :
       {repeat(x, {1, 1}), repeat(x, {2, 1}), repeat(x, {2, 2}), roll(x, {3}, {1})}) {
    copy.fill_(9);
    EXPECT_TRUE(matches(x[0], arange(3)));
  }
  EXPECT_EQ(repeat(x, {2, 0, 1}).shape(), (Shape{2, 0, 3}));
  EXPECT_TRUE(matches(roll(reshape(arange(4), {2, 2}), -5), reshape(labels({1, 2, 3, 0}), {2, 2})));
  EXPECT_EQ(roll(zeros({2, 0}), 1, 1).shape(), (Shape{2, 0}));
  EXPECT_REFUSED(repeat(x, {2}), "repeat", "each axis");
  EXPECT_REFUSED(roll(x, {1, 2}, {0}), "roll", "equally long");
}

TEST_F(EdgeCases, LerpEndsExactly) {
  const Tensor start = floats({1e8, 0.1});
  const Tensor end = floats({0.1, 1e8});
  EXPECT_TRUE(matches(lerp(start, end, 1), end));
  EXPECT_TRUE(matches(lerp(start, end, floats({1, 0})), floats({0.1, 0.1})));
  EXPECT_REFUSED(lerp(arange(2), end, 0.5), "lerp", "int64");
}

TEST_F(EdgeCases, GridsCheckTheirArguments) {
  const Tensors grids = meshgrid({arange(2), arange(3), arange(4)}, "xy");
  EXPECT_TRUE(matches(grids[0], expand(reshape(arange(2), {2, 1}), {3, 2, 4})));
  EXPECT_REFUSED(meshgrid(arange(2), arange(3), "yx"), "meshgrid", "\"yx\"");
  EXPECT_REFUSED(meshgrid(eye(2), arange(3)), "meshgrid", "one axis");

  const Tensor identity = floats({1, 0, 0, 0, 1, 0}, {1, 2, 3});
  EXPECT_TRUE(
      matches(affine_grid(identity, {1, 3, 1, 2}, true), floats({-1, 0, 1, 0}, {1, 1, 2, 2})));
  EXPECT_REFUSED(affine_grid(identity, {2, 3, 4, 4}), "affine_grid", "[1, 2, 3]");
}

TEST_F(EdgeCases, ScatterAddCountsRepeatsOnAnyNumberOfThreads) {
  const Tensor bins = randint(0, 5, {300, 400});
  const Tensor expected = sum(one_hot(bins, 5), 1);
  for_each_setting([&](Layout) {
    EXPECT_TRUE(matches(scatter_add(zeros({300, 5}, DType::Int64), -1, bins, ones({})), expected));
  });
  EXPECT_TRUE(matches(scatter_add(ones({2}), 0, labels({}), ones({0})), ones({2})));
  EXPECT_REFUSED(scatter_add(ones({2}), 0, labels({-1}), ones({1})), "scatter_add", "index -1");
  EXPECT_REFUSED(scatter_add(ones({2}), 0, labels({0}), labels({1})), "scatter_add", "float32");
}

TEST_F(EdgeCases, LikeFactoriesKeepTheLayout) {
  const Tensor x = empty({2, 3, 4, 5}, DType::Float64, Layout::ChannelsLast).set_requires_grad();
  for (const Tensor& made : {full_like(x, 2), rand_like(x), randn_like(x), randint_like(x, 0, 9)}) {
    EXPECT_EQ(made.strides(), x.strides());
    EXPECT_EQ(made.dtype(), DType::Float64);
    EXPECT_FALSE(made.requires_grad());
  }
  EXPECT_TRUE(matches(full_like(x, 2), full(x.shape(), 2)));
  EXPECT_EQ(ones_like(x, DType::Bool).dtype(), DType::Bool);
  const RandomState state = random_state();
  const Tensors drawn = {rand_like(x), randn_like(x, DType::Float32), randint_like(x, 3, 9)};
  set_random_state(state);
  EXPECT_TRUE(
      all_match(drawn, {rand(x.shape(), x.dtype()), randn(x.shape()), randint(3, 9, x.shape())}));
}

}  // namespace
}  // namespace linnet::test
