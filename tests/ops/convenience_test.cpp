// Assignment, indexing, printing, and the aids to debugging.
#include <linnet/activation.h>
#include <linnet/conv.h>
#include <linnet/indexing.h>
#include <linnet/loss.h>
#include <linnet/norm.h>
#include <linnet/upsample.h>
#include <linnet/view.h>

#include <sstream>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Convenience = OpTest;

TEST_F(Convenience, AShapePrints) {
  std::ostringstream text;
  text << zeros({8, 3}).shape() << zeros({}).shape();
  EXPECT_EQ(text.str(), "[8, 3][]");
}

TEST_F(Convenience, NoAxesStillMeansAll) {
  EXPECT_EQ(sum(ones({2, 3}), {}).item<int>(), 6);
  EXPECT_TRUE(matches(sum(ones({2, 3}), 0), full({3}, 2)));
}

TEST_F(Convenience, AnAssignmentReachesEveryHandle) {
  const Tensor weight = floats({1, 2}).set_requires_grad();
  const Tensor loss = zeros({});
  const Tensors handles = {loss};
  loss += sum(weight * weight);
  loss *= 3;
  handles[0].backward();
  EXPECT_TRUE(matches(weight.grad(), floats({6, 12})));
  EXPECT_REFUSED(weight -= 1, "-=", "NoGrad");
  EXPECT_REFUSED(ones({2, 2})[0] += weight, "+=", "view");
  EXPECT_REFUSED(ones({1}) += ones({2}), "+=", "does not fit");
  EXPECT_REFUSED(arange(2) /= 2, "/=", "does not fit");

  const NoGrad no_grad;
  weight[1] -= 5;
  EXPECT_TRUE(matches(weight, floats({1, -3})));
  EXPECT_TRUE(weight.is_leaf() && weight.requires_grad());
  static_assert(!std::is_assignable_v<decltype(weight[0]), Tensor>);
}

TEST_F(Convenience, SigmoidLeavesItsInputFreeToChange) {
  const Tensor weight = zeros({1}).set_requires_grad();
  const Tensor gate = sigmoid(weight);
  weight.detach() += 9;
  gate.backward();
  EXPECT_EQ(weight.grad().item<float>(), 0.25);
}

TEST_F(Convenience, SortingIsStableAndPutsNanLast) {
  const Tensor x = floats({2, kNan, 1, 2, -kInf, kNan});
  EXPECT_TRUE(matches(argsort(x), labels({4, 2, 0, 3, 1, 5})));
  EXPECT_TRUE(matches(topk(x, 4).indices, labels({1, 5, 0, 3})));
  EXPECT_EQ(topk(x, 0).values.shape(), Shape{0});
  EXPECT_TRUE(matches(isnan(x), floats({0, 1, 0, 0, 0, 1})));
}

TEST_F(Convenience, EdgeValuesAreThoseOfPyTorch) {
  EXPECT_TRUE(matches(round(floats({0.5, 1.5, -2.5, kNan, 3e9})), floats({0, 2, -2, kNan, 3e9})));
  EXPECT_TRUE(matches(sign(floats({-3, 0, kNan, kInf})), floats({-1, 0, 0, 1})));
  EXPECT_TRUE(
      matches(logsumexp(floats({-kInf, -kInf, kInf, 1}, {2, 2}), 1), floats({-kInf, kInf})));
  EXPECT_TRUE(matches(softplus(floats({-kInf, 200, kInf})), floats({0, 200, kInf})));
  EXPECT_EQ(cumsum(ones({3}, DType::Bool), 0).to_vector<std::int64_t>(), (Shape{1, 2, 3}));
  EXPECT_TRUE(matches(output_and_gradients([](const Tensors& in) { return normalize(in[0]); },
                                           {zeros({1, 2})}, zeros({1, 2}))[1],
                      zeros({1, 2})));
  EXPECT_EQ(kl_div(floats({-kInf, 0}), floats({0, 1})).item<float>(), 0);
  EXPECT_TRUE(matches(linspace(3, 9, 1), floats({3})));
  EXPECT_TRUE(allclose(floats({kInf, 1}), floats({kInf, 1.000001})));
  EXPECT_FALSE(allclose(floats({1}), floats({kInf})));
  EXPECT_FALSE(allclose(floats({kNan}), floats({kNan})));
  EXPECT_TRUE(allclose(floats({kNan}), floats({kNan}), {.equal_nan = true}));
}

TEST_F(Convenience, RandpermDrawsEachOrderAlike) {
  EXPECT_TRUE(matches(sort(randperm(50)).values, arange(50)));
  const Tensor counts = zeros({3, 3});
  for (int trial = 0; trial < 900; ++trial) counts += one_hot(randperm(3)).to(DType::Float32);
  EXPECT_TRUE(matches(counts / 300, ones({3, 3}), 0.15));
}

TEST_F(Convenience, BadIndicesAreRefused) {
  const Tensor x = ones({2, 3});
  EXPECT_REFUSED(x[2], "select", "index 2");
  EXPECT_REFUSED(x[ones({3}, DType::Bool)], "operator[]", "[3]", "[2, 3]");
  EXPECT_REFUSED(gather(x, 1, full({2, 1}, 3, DType::Int64)), "gather", "index 3");
  EXPECT_REFUSED(gather(x, 1, zeros({3, 1}, DType::Int64)), "gather", "axis 0");
  EXPECT_REFUSED(scatter(x, 1, zeros({2, 2}, DType::Int64), ones({2, 1})), "scatter", "cover");
  EXPECT_REFUSED(one_hot(labels({4}), 4), "one_hot", "index 4");
  EXPECT_REFUSED(topk(x, 4), "topk", "k is 4");
  EXPECT_REFUSED(x & x, "and", "float32");
  EXPECT_REFUSED(pixel_shuffle(ones({1, 6, 2, 2}), 2), "pixel_shuffle", "[1, 6, 2, 2]");
}

// The convolution would otherwise hand back a gradient that has been through the activation.
TEST_F(Convenience, ARetainedGradientIsWholeEvenWhereBackwardFuses) {
  const Tensor x = randn({2, 8, 3, 3}).contiguous(Layout::ChannelsLast).set_requires_grad();
  const Tensor hidden = relu(batch_norm(x, {}, {}, {}, {}, {.training = true}));
  hidden.retain_grad();
  const Tensor loss = sum(conv2d(hidden, full({1, 8, 1, 1}, 2)));
  loss.backward({}, {.retain_graph = true});
  EXPECT_TRUE(matches(hidden.grad(), full(x.shape(), 2)));
  loss.backward();
  EXPECT_TRUE(matches(hidden.grad(), full(x.shape(), 4)));
  EXPECT_REFUSED(ones({1}).retain_grad(), "retain_grad");
}

TEST_F(Convenience, TheFirstOpToGiveNanIsNamed) {
  const Tensor x = floats({0, 4}).set_requires_grad();
  EXPECT_NO_THROW(log(x - 1));
  const DetectNan detect;
  EXPECT_REFUSED(exp(log(x - 1)), "log", "forward is the first", "[2]", "finite");
  EXPECT_REFUSED(log(x) * 0, "mul", "an infinity");
  EXPECT_REFUSED(sum(sqrt(x) * 0).backward(), "sqrt", "backward is the first");
  EXPECT_NO_THROW(
      cross_entropy(floats({-kInf, 1}, {1, 2}).set_requires_grad(), labels({1})).backward());
}

}  // namespace
}  // namespace linnet::test
