#include <linnet/models.h>
#include <linnet/random.h>
#include <linnet/reduction.h>

#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

TEST(Models, HaveTimmsSizesAndTrainAtAnOddImageSize) {
  // Parameter elements and state entries, from timm with 10 classes.
  const std::map<std::string, std::pair<std::int64_t, std::size_t>> sizes = {
      {"mobilenet_small", {823722, 164}},        {"mobilenetv1_100", {3217226, 164}},
      {"mobilenetv2_100", {2236682, 314}},       {"mobilenetv3_small_100", {1528106, 244}},
      {"mobilenetv3_large_100", {4214842, 312}}, {"resnet18", {11181642, 122}}};
  for (const std::string& name : model_names()) {
    const auto model = create_model(name, {.classes = 10});
    const Tensor logits = (*model)(randn({2, 3, 11, 9}));
    EXPECT_EQ(logits.shape(), (Shape{2, 10}));
    sum(logits).backward();
    std::int64_t elements = 0;
    for (const Tensor& parameter : model->parameters()) elements += parameter.grad().numel();
    EXPECT_EQ(std::pair(elements, model->state().size()), sizes.at(name)) << name;
    EXPECT_EQ(infer_model_options(name, model->state()).classes, 10);
  }
}

// An exact sixth puts MobileNetV3's float64 gradients 1e-7 away from timm's.
TEST(Models, TheGateHasPyTorchsSlope) {
  const Tensor x = zeros({}, DType::Float64).set_requires_grad();
  hardsigmoid(x).backward();
  EXPECT_EQ(x.grad().item<double>(), 0.1666666716337204);
}

TEST(Models, RefuseBadInput) {
  EXPECT_THAT(error_of([] { create_model("vgg"); }),
              AllOf(HasSubstr("vgg"), HasSubstr("resnet18")));
  EXPECT_THAT(error_of([] { create_model("resnet18", {.classes = 0}); }),
              HasSubstr("classes is 0"));
  EXPECT_THAT(error_of([] {
                mobilenet_v1(0.25)->forward(ones({2, 1, 8, 8}));
              }),
              HasSubstr("(in layer conv_stem)"));
}

TEST(Pretrained, KeepsTheClassifierOnlyForTheSameClasses) {
  Sequential source(BatchNorm(4), Linear(4, 5));
  source(randn({3, 4}));
  TensorMap weights = source.state();
  Sequential same(BatchNorm(4), Linear(4, 5));
  EXPECT_TRUE(load_pretrained(same, weights));
  expect_same_state(same.state(), weights);
  EXPECT_FALSE(load_pretrained(same, weights, {.new_classifier = true}));
  EXPECT_NE(values_of(find_classifier(same).weight()), values_of(weights.at("1.weight")));

  Sequential other(BatchNorm(4), Linear(4, 2));
  EXPECT_FALSE(load_pretrained(other, weights));
  expect_same_state(other[0].state(), source[0].state());
  for (const char* name : {"1.weight", "1.bias", "0.num_batches_tracked"}) weights.erase(name);
  EXPECT_FALSE(load_pretrained(same, weights));
}

TEST(Pretrained, ListsEveryProblemAndChangesNothing) {
  Sequential model(Conv2d(1, 4, 1), Linear(4, 2));
  const TensorMap before = snapshot(model.state());
  TensorMap weights = Sequential(Conv2d(3, 4, 1, {.bias = false}), Linear(4, 9)).state();
  weights["aux"] = ones({1});
  EXPECT_THAT(error_of([&] { load_pretrained(model, weights); }),
              AllOf(HasSubstr("1 missing: 0.bias"), HasSubstr("1 extra: aux"),
                    HasSubstr("1 mis-shaped: 0.weight")));
  expect_same_state(model.state(), before);
}

}  // namespace
}  // namespace linnet::nn
