#include <linnet/arithmetic.h>
#include <linnet/layers.h>
#include <linnet/loss.h>
#include <linnet/optimizer.h>
#include <linnet/random.h>
#include <linnet/view.h>

#include <cmath>

#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

using testing::DoubleNear;
using testing::IsNan;
using testing::Pointwise;

Tensor with_gradient(const Tensor& gradient) {
  Tensor parameter = zeros_like(gradient).set_requires_grad();
  parameter.set_grad(gradient);
  return parameter;
}

TEST(ClipGradNorm, ScalesAllGradientsAsPyTorchDoes) {
  const Tensor first = with_gradient(from_vector<double>({3, -4}));
  const Tensor second = with_gradient(full({}, 12));
  const std::vector parameters = {first, ones({2}).set_requires_grad(), second,
                                  with_gradient(ones({0}))};
  EXPECT_EQ(clip_grad_norm(parameters, 14), 13);
  EXPECT_THAT(values_of(first.grad()), ElementsAre(3, -4));

  EXPECT_EQ(clip_grad_norm(parameters, 6.5), 13);
  EXPECT_THAT(values_of(first.grad()), ElementsAre(testing::DoubleEq(1.4999998846153937),
                                                   testing::DoubleEq(-1.9999998461538582)));
  EXPECT_FLOAT_EQ(second.grad().item<float>(), 5.9999995F);
  EXPECT_EQ(clip_grad_norm({}, 1), 0);
}

TEST(ClipGradNorm, DoesNotHideADivergence) {
  const Tensor infinite = with_gradient(from_vector<double>({INFINITY, 1}));
  EXPECT_EQ(clip_grad_norm({infinite}, 1), INFINITY);
  EXPECT_THAT(values_of(infinite.grad()), ElementsAre(IsNan(), 0));
  EXPECT_THAT(clip_grad_norm({infinite}, 1), IsNan());
  EXPECT_THAT(values_of(infinite.grad()), ElementsAre(IsNan(), IsNan()));
}

TEST(ClipGradValue, ClampsInAnyLayoutAndKeepsNaN) {
  const Tensor parameter =
      with_gradient(transpose(from_vector<float>({-3, 0.5, NAN, INFINITY}, {2, 2}), 0, 1));
  clip_grad_value({parameter, ones({1})}, 2);
  EXPECT_THAT(values_of(parameter.grad()), ElementsAre(-2, IsNan(), 0.5, 2));
  EXPECT_THAT(error_of([&] { clip_grad_value({parameter}, -1); }), HasSubstr("limit is -1"));
}

TEST(Accumulation, MicroBatchesEqualOneBatch) {
  Sequential model(Conv2d(2, 4, 3), BatchNorm(4), ReLU(), GlobalAvgPool(), Linear(4, 3));
  model.to(DType::Float64);
  model[1].eval();  // In training, its statistics would depend on the batch.
  const Tensor images = randn({6, 2, 5, 5}, DType::Float64);
  const Tensor labels = randint(0, 3, {6});
  const auto gradients = [&](int parts) {
    SGD(model.parameters()).zero_grad();
    for (int begin = 0, size = 6 / parts; begin < 6; begin += size) {
      const Tensor logits = model(slice(images, 0, begin, begin + size));
      (cross_entropy(logits, slice(labels, 0, begin, begin + size)) / parts).backward();
    }
    std::vector<double> all;
    for (const Tensor& parameter : model.parameters()) {
      for (const double value : values_of(parameter.grad())) all.push_back(value);
    }
    return all;
  };
  EXPECT_THAT(gradients(3), Pointwise(DoubleNear(1e-14), gradients(1)));
}

TEST(Freezing, KeepsALayerStillThroughAStepWithWeightDecay) {
  Sequential model(Linear(2, 2), Linear(2, 2), Linear(2, 2));
  AdamW optimizer(model.parameters(), {.lr = 0.1, .weight_decay = 0.5});
  model[1].set_requires_grad(false);
  const TensorMap before = snapshot(model.state());
  cross_entropy(model(randn({3, 2})), randint(0, 2, {3})).backward();
  optimizer.step();
  for (const auto& [name, value] : model.state()) {
    EXPECT_EQ(values_of(value) == values_of(before.at(name)), name.starts_with("1.")) << name;
  }
}

}  // namespace
}  // namespace linnet::nn
