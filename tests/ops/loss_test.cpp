#include <linnet/arithmetic.h>
#include <linnet/loss.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using CrossEntropy = OpTest;
using ElementLosses = OpTest;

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

TEST_F(CrossEntropy, ThePixelLossesMatchTheirDefinitionsInEverySetting) {
  const Tensor logits = 3 * normal({3, 5, 41, 29});
  const Tensor targets = randint(-1, 4, {3, 41, 29});  // The last class has no pixel.
  const Tensor chosen = eq(unsqueeze(targets, 1), reshape(arange(5), {5, 1, 1})).to(DType::Float64);
  const Tensor counted = sum(chosen, {1}, /*keepdim=*/true);
  const Function plain = [&](auto& in) {
    const Tensor p = softmax(in[0], 1) * counted;
    const Tensor dice = (2 * sum(p * chosen, {0, 2, 3}) + 1) / (sum(p + chosen, {0, 2, 3}) + 1);
    return 3 * (1 - mean(dice)) - sum(log_softmax(in[0], 1) * chosen) / sum(counted);
  };
  const Function fused = [&](auto& in) {
    return 3 * dice_loss(in[0], targets, {.ignore_index = -1}) +
           cross_entropy(in[0], targets, {.ignore_index = -1});
  };
  const Tensors expected = output_and_gradients(plain, {logits}, ones({}, DType::Float64));
  for_each_setting([&](Layout layout) {
    EXPECT_TRUE(all_match(output_and_gradients(fused, {logits}, ones({}, DType::Float64), layout),
                          expected, 1e-12));
    const Tensors narrow =
        output_and_gradients(fused, {logits.to(DType::Float32)}, ones({}), layout);
    EXPECT_TRUE(
        all_match({narrow[0].to(DType::Float64), narrow[1].to(DType::Float64)}, expected, 1e-5));
  });
}

TEST_F(CrossEntropy, DiceHasItsGradientAndRefusesBadTargets) {
  const Tensor targets = reshape(labels({2, 0, -100, 2}), {2, 2});
  EXPECT_TRUE(gradients_hold([&](auto& in) { return dice_loss(in[0], targets, {.smooth = 0.1}); },
                             {with_gaps(normal({2, 3, 2}))}));
  EXPECT_EQ(dice_loss(ones({0, 3, 2}), zeros({0, 2}, DType::Int64)).item<double>(), 0);
  EXPECT_REFUSED(dice_loss(ones({2, 2, 2}), targets), "dice_loss", "target 2 in row 0");
  EXPECT_REFUSED(dice_loss(ones({2, 3, 3}), targets), "dice_loss", "[2, 3]");
}

TEST_F(CrossEntropy, SoftTargetsMatchPyTorch) {
  const CrossEntropyOptions options = {.weight = floats({2, 0.5, 1}), .label_smoothing = 0.1};
  EXPECT_TRUE(all_match(
      output_and_gradients(
          [&](auto& in) { return cross_entropy(in[0], in[1], options); },
          {floats({0.5, -1, 0, 2, 0, 1}, {2, 3}), floats({0.5, 0.3, 0.2, 0, 1, 0}, {2, 3})},
          ones({})),
      {full({}, 1.1681553),
       floats({-0.1194225, 0.0053661, 0.1140564, 0.1551516, -0.2078247, 0.0526731}, {2, 3}),
       floats({0.5437176, 0.4734294, 0.4968588, 0.3668454, 0.5417114, 0.6334227}, {2, 3})},
      1e-6));
  EXPECT_TRUE(
      matches(cross_entropy(floats({-kInf, 0}, {1, 2}), floats({0, 1}, {1, 2})), zeros({})));
}

TEST_F(CrossEntropy, EachPixelCountsAsARow) {
  const Tensor logits = normal({2, 3, 4, 2});
  const auto as_rows = [](const Tensor& images) {
    return reshape(permute(images, {0, 2, 3, 1}), {-1, 3});
  };
  const Tensor classes = randint(-1, 3, {2, 4, 2});
  const Tensor chances = softmax(normal(logits.shape()), 1);
  for (const Reduction reduction : {Reduction::Mean, Reduction::Sum, Reduction::None}) {
    const CrossEntropyOptions options = {rand({3}, DType::Float64), -1, reduction, 0.2};
    const Shape shape = reduction == Reduction::None ? classes.shape() : Shape{};
    for (const Layout layout : {Layout::RowMajor, Layout::ChannelsLast}) {
      const Tensor x = logits.contiguous(layout);
      EXPECT_TRUE(
          all_match({cross_entropy(x, classes, options), cross_entropy(x, chances, options)},
                    {reshape(cross_entropy(as_rows(x), flatten(classes), options), shape),
                     reshape(cross_entropy(as_rows(x), as_rows(chances), options), shape)},
                    1e-12));
    }
    EXPECT_TRUE(
        gradients_hold([&](auto& in) { return cross_entropy(in[0], classes, options); }, {logits}));
    EXPECT_TRUE(gradients_hold([&](auto& in) { return cross_entropy(in[0], in[1], options); },
                               {logits, chances}));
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
  EXPECT_REFUSED(cross_entropy(logits, logits, {.ignore_index = 0}), "cross_entropy",
                 "ignore_index");
  EXPECT_REFUSED(cross_entropy(ones({3}), targets), "cross_entropy", "[3]");
}

TEST_F(ElementLosses, Distances) {
  const Tensor x = floats({1, 2, 5, 0}, {2, 2});
  const Tensor y = floats({1, 4, 2, 1}, {2, 2});
  EXPECT_TRUE(
      all_match({mse_loss(x, y), mse_loss(x, y, {Reduction::Sum}), l1_loss(x, y),
                 l1_loss(x, y, {Reduction::None})},
                {full({}, 3.5), full({}, 14), full({}, 1.5), floats({0, 2, 3, 1}, {2, 2})}));
  EXPECT_TRUE(matches(mse_loss(ones({0}), ones({0})), full({}, kNan)));

  const Tensor narrow = x.clone().set_requires_grad();
  l1_loss(narrow, y.to(DType::Float64)).backward();
  EXPECT_TRUE(matches(narrow.grad(), floats({0, -0.25, 0.25, -0.25}, {2, 2})));
}

TEST_F(ElementLosses, BinaryCrossEntropyMatchesPyTorch) {
  const BinaryCrossEntropyOptions options = {.weight = floats({2, 0.5}),
                                             .pos_weight = floats({3, 0.25})};
  for_each_setting([&](Layout) {
    EXPECT_TRUE(all_match(
        output_and_gradients(
            [&](auto& in) { return binary_cross_entropy_with_logits(in[0], in[1], options); },
            {floats({0.5, -1, 2, 0}, {2, 2}), floats({1, 0.3, 0, 1}, {2, 2})}, ones({})),
        {full({}, 1.8359625), floats({-0.5663110, 0.0166787, 0.4403985, -0.015625}, {2, 2}),
         floats({0.2240770, 0.0018817, -0.8730720, -0.0649825}, {2, 2})},
        1e-6));
    const Tensor losses =
        binary_cross_entropy_with_logits(floats({30, -30, 1e4, -1e4, kNan}),
                                         floats({1, 0, 0, 1, 1}), {.reduction = Reduction::None});
    EXPECT_TRUE(matches(losses / floats({std::exp(-30), std::exp(-30), 1e4, 1e4, 1}),
                        floats({1, 1, 1, 1, kNan}), 1e-6));
  });
}

TEST_F(ElementLosses, GradientsHold) {
  const Tensors inputs = {with_gaps(normal({2, 3})), rand({2, 3}, DType::Float64)};
  for (const Reduction reduction : {Reduction::Mean, Reduction::Sum, Reduction::None}) {
    for (const auto loss : {mse_loss, l1_loss}) {
      EXPECT_TRUE(
          gradients_hold([&](auto& in) { return loss(in[0], in[1], {reduction}); }, inputs));
    }
    for (const BinaryCrossEntropyOptions& options :
         {BinaryCrossEntropyOptions{.reduction = reduction},
          {normal({2, 1}), rand({3}, DType::Float64), reduction}}) {
      EXPECT_TRUE(gradients_hold(
          [&](auto& in) { return binary_cross_entropy_with_logits(in[0], in[1], options); },
          inputs));
    }
  }
}

TEST_F(ElementLosses, RefusesBadArguments) {
  const Tensor x = ones({2, 1});
  EXPECT_REFUSED(mse_loss(x, ones({2})), "mse_loss", "[2, 1]", "[2]");
  EXPECT_REFUSED(l1_loss(x, ones({2, 1}, DType::Int64)), "l1_loss", "int64");
  EXPECT_REFUSED(binary_cross_entropy_with_logits(x, x, {.pos_weight = ones({2})}),
                 "binary_cross_entropy_with_logits", "pos_weight", "[2]", "[2, 1]");
  EXPECT_REFUSED(binary_cross_entropy_with_logits(x, x, {.weight = ones({1}).set_requires_grad()}),
                 "binary_cross_entropy_with_logits", "weight", "gradient");
}

}  // namespace
}  // namespace linnet::test
