#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/models.h>
#include <linnet/random.h>
#include <linnet/reduction.h>

#include "tests/nn/checks.h"
#include "tests/nn/tested_models.h"

namespace linnet::nn {
namespace {

TEST(Models, TrainOnImagesSmallerThanTheirStride) {
  for (const char* name :
       {"mobilenet_small", "mobilenetv3_small_100", "mobilenetv4_conv_small", "resnet18"}) {
    const auto model = create_model(name, {.classes = 10});
    const Tensor logits = (*model)(randn({2, 3, 11, 9}));
    EXPECT_EQ(logits.shape(), (Shape{2, 10}));
    sum(logits).backward();
    for (const Tensor& parameter : model->parameters())
      EXPECT_TRUE(parameter.grad().defined()) << name;
  }
}

class Backbones : public testing::TestWithParam<std::string> {};

TEST_P(Backbones, DescribeTheirMapsAndLoadWithoutAClassifier) {
  const NoGrad no_grad;
  const auto whole = create_backbone(GetParam(), {.classes = 10});
  const auto headless = create_backbone(GetParam());
  EXPECT_EQ(infer_model_options(GetParam(), whole->state()).classes, 10);
  EXPECT_EQ(infer_model_options(GetParam(), headless->state()).classes, 0);
  EXPECT_FALSE(load_pretrained(*headless, whole->state()));
  EXPECT_THAT(error_of([&] { find_classifier(*headless); }), HasSubstr("headless"));

  const Tensor images = randn({2, 3, 32, 64});
  const Tensor pooled = (*headless)(images);
  EXPECT_EQ(pooled.shape(), (Shape{2, whole->embedding_size()}));
  EXPECT_EQ(values_of(pooled), values_of(whole->embed(images)));
  const std::vector<Tensor> maps = headless->features(images);
  ASSERT_EQ(maps.size(), headless->feature_info().size());
  for (std::size_t i = 0; i < maps.size(); ++i) {
    const auto [stride, channels] = headless->feature_info()[i];
    EXPECT_EQ(maps[i].shape(), (Shape{2, channels, 32 / stride, 64 / stride}));
  }
}

TEST_P(Backbones, TakeAColourStemForAnyNumberOfChannels) {
  const auto model = create_backbone(GetParam(), {.classes = 0, .in_channels = 5});
  TensorMap weights = model->state();
  const auto stem = std::ranges::find_if(weights, [](const auto& entry) {
    return entry.second.dim() == 4 && entry.second.size(1) == 5;
  });
  const Tensor adapted = stem->second;
  const Tensor colour = stem->second =
      randn({adapted.size(0), 3, adapted.size(2), adapted.size(3)});
  load_pretrained(*model, weights);
  const Tensor repeated = index_select(colour, 1, from_vector(Shape{0, 1, 2, 0, 1}));
  EXPECT_EQ(values_of(adapted), values_of(repeated * 0.6));
}

INSTANTIATE_TEST_SUITE_P(Models, Backbones, testing::ValuesIn(test::tested_models()),
                         [](const auto& info) { return info.param; });

// An exact sixth puts MobileNetV3's float64 gradients 1e-7 away from timm's.
TEST(Models, TheGateHasPyTorchsSlope) {
  const Tensor x = zeros({}, DType::Float64).set_requires_grad();
  hardsigmoid(x).backward();
  EXPECT_EQ(x.grad().item<double>(), 0.1666666716337204);
}

TEST(Models, RefuseBadInput) {
  EXPECT_THAT(error_of([] { create_model("vgg"); }),
              AllOf(HasSubstr("vgg"), HasSubstr("resnet18")));
  EXPECT_THAT(error_of([] { create_model("resnet18", {.classes = -1}); }),
              HasSubstr("classes is -1"));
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
