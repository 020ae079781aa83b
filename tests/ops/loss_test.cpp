#include <linnet/arithmetic.h>
#include <linnet/loss.h>
#include <linnet/reduction.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using CrossEntropy = OpTest;

Tensors loss_and_gradient(const Tensor& logits, const Shape& targets,
                          const CrossEntropyOptions& options = {}) {
  return output_and_gradients(
      [&](auto& in) { return cross_entropy(in[0], labels(targets), options); }, {logits}, ones({}));
}

TEST_F(CrossEntropy, SmoothingSkipsIgnoredRows) {
  EXPECT_TRUE(all_match(loss_and_gradient(floats({0, std::log(3), 5, -5}, {2, 2}), {1, -100},
                                          {.label_smoothing = 0.2}),
                        {full({}, 0.397543), floats({0.15, -0.15, 0, 0}, {2, 2})}, 1e-6));
}

TEST_F(CrossEntropy, NonFiniteLogits) {
  EXPECT_TRUE(
      all_match(loss_and_gradient(floats({-kInf, 0}, {1, 2}), {1}), {zeros({}), zeros({1, 2})}));
  EXPECT_TRUE(matches(loss_and_gradient(floats({-kInf, 0}, {1, 2}), {0})[0], full({}, kInf)));
  EXPECT_TRUE(matches(loss_and_gradient(floats({kNan, 0}, {1, 2}), {1})[0], full({}, kNan)));
}

TEST_F(CrossEntropy, MeanOfNoRowsIsNan) {
  EXPECT_TRUE(all_match(loss_and_gradient(ones({1, 2}), {-100}), {full({}, kNan), zeros({1, 2})}));
  EXPECT_TRUE(all_match(loss_and_gradient(ones({0, 2}), {}), {full({}, kNan), zeros({0, 2})}));
}

TEST_F(CrossEntropy, MatchesItsDefinitionWithWeightsAndSmoothing) {
  const Tensor logits = transpose(normal({37, 500}), 0, 1);
  const Tensor targets = randint(0, 37, {500});
  const Tensor weight = rand({37}, DType::Float64);
  const Tensor chosen = eq(reshape(targets, {500, 1}), arange(37)).to(DType::Float64);
  const Tensor rows = -sum(log_softmax(logits, 1) * weight * (0.9 * chosen + 0.1 / 37), {1});
  const auto loss = [&](Reduction reduction) {
    return cross_entropy(logits, targets,
                         {.weight = weight, .reduction = reduction, .label_smoothing = 0.1});
  };
  set_num_threads(7);
  EXPECT_TRUE(all_match({loss(Reduction::None), loss(Reduction::Sum), loss(Reduction::Mean)},
                        {rows, sum(rows), sum(rows) / sum(chosen * weight)}, 1e-12));
}

TEST_F(CrossEntropy, GradientsHold) {
  for (const Reduction reduction : {Reduction::Mean, Reduction::Sum, Reduction::None}) {
    for (const double smoothing : {0.0, 0.3}) {
      const CrossEntropyOptions options = {rand({3}, DType::Float64), 1, reduction, smoothing};
      EXPECT_TRUE(gradients_hold(
          [&](auto& in) {
            return cross_entropy(in[0], labels({2, 1, 0, 2}), options);
          },
          {with_gaps(normal({4, 3}))}));
    }
  }
}

TEST_F(CrossEntropy, RefusesBadArguments) {
  const Tensor logits = ones({2, 3});
  const Tensor targets = labels({0, 1});
  EXPECT_REFUSED(cross_entropy(logits, labels({0, 3})), "cross_entropy", "target 3", "row 1",
                 "3 classes");
  EXPECT_REFUSED(cross_entropy(logits, labels({-1, 0})), "cross_entropy", "target -1");
  EXPECT_REFUSED(cross_entropy(logits, labels({0})), "cross_entropy", "[1]", "[2]");
  EXPECT_REFUSED(cross_entropy(logits, ones({2})), "cross_entropy", "float32", "int64");
  EXPECT_REFUSED(cross_entropy(logits, targets, {.weight = ones({2})}), "cross_entropy", "weight",
                 "[3]");
  EXPECT_REFUSED(cross_entropy(logits, targets, {.label_smoothing = 2}), "cross_entropy",
                 "label_smoothing is 2");
}

}  // namespace
}  // namespace linnet::test
