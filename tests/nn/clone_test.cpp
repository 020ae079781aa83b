#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/averaging.h>
#include <linnet/detector.h>
#include <linnet/matmul.h>
#include <linnet/models.h>
#include <linnet/random.h>
#include <linnet/segmenter.h>
#include <linnet/view.h>

#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

/// Checks that a clone, and a clone of that, compute the same from memory of their own.
template <typename Layer>
void expect_cloned(Layer&& original, const Tensor& input) {
  const auto copy = clone(*clone(original));
  const TensorMap before = snapshot(original.state());
  expect_same_state(copy->state(), before);
  for (const auto& [name, tensor] : copy->state()) {
    const Tensor values = tensor.clone();
    tensor.fill_(9);
    EXPECT_EQ(values_of(original.state().at(name)), values_of(before.at(name))) << name;
    tensor.copy_(values);
  }
  manual_seed(1);
  const Tensor expected = original(input);
  manual_seed(1);
  EXPECT_EQ(values_of((*copy)(input)), values_of(expected));
}

template <typename... Layers>
Sequential without_types(Layers... layers) {
  return Sequential(std::unique_ptr<Module>(std::make_unique<Layers>(std::move(layers)))...);
}

TEST(Clone, KeepsTheSettingsOfEveryLayer) {
  expect_cloned(
      without_types(Conv2d(2, 4, 3, {.stride = 2, .padding = 1}), BatchNorm(4, {.eps = 0.5}),
                    LeakyReLU(0.3), ConvTranspose2d(4, 4, 2, {.stride = 2}),
                    GroupNorm(2, 4, {.eps = 0.5}), GELU(GeluApproximation::Tanh),
                    MaxPool2d(2, {.stride = 1}), Upsample({.size = 9}), AvgPool2d(2),
                    AdaptiveAvgPool2d(3), Softmax(2), Flatten(2), Conv1d(4, 3, 2, {.dilation = 2}),
                    LayerNorm(7, {.eps = 0.5}), Dropout(0.2), Linear(7, 2, {.bias = false}),
                    LogSoftmax(1)),
      randn({2, 2, 8, 8}));
  expect_cloned(
      without_types(Embedding(3, 2, {.padding_idx = 1}), SiLU(), Tanh(), Hardswish(), ReLU(),
                    ReLU6(), Sigmoid(), Hardsigmoid(), Identity(), GlobalAvgPool()),
      randint(0, 3, {2, 2, 2}));
}

TEST(Clone, WorksForTheBuiltInModels) {
  const Tensor images = randn({2, 3, 8, 8});
  const auto model = create_model("mobilenet_tiny", {.classes = 4, .dropout = 0.5});
  (*model)(images);
  find_classifier(*model) = Linear(256, 2, {.bias = false});
  expect_cloned(*model, images);
  expect_cloned(AveragedModel(*model, {.decay = 0.5}), images);
  expect_cloned(Segmenter(create_backbone("mobilenet_tiny"), 2, 8), images);
  expect_cloned(Detector(create_backbone("mobilenet_tiny"), 2, 8), images);
  const auto narrow = mobilenet_v1(0.1, {.classes = 2});
  expect_same_state(clone(*narrow)->state(), narrow->state());
}

struct ScaledBlock : Module {
  explicit ScaledBlock(double gain = 1, bool is_cloneable = true) : gain(gain) {
    if (is_cloneable) clone_with<ScaledBlock>(gain);
  }
  Tensor forward(const Tensor& x) override { return gain * norm(layer(x)); }
  double gain;
  Linear& layer = child("layer", Linear(2, 2));
  BatchNorm& norm = child("norm", BatchNorm(2));
};

struct WithoutArguments : Module {
  Tensor forward(const Tensor& x) override { return matmul(blocks[0](x), turned); }
  ModuleList& blocks = child("blocks", ModuleList(ScaledBlock(3, /*is_cloneable=*/false)));
  Tensor turned = transpose(buffer("mix", randn({2, 2})), 0, 1);
};

TEST(Clone, WorksForAModuleOfOnesOwn) {
  const Tensor x = randn({3, 2});
  expect_cloned(ScaledBlock(2), x);
  expect_cloned(WithoutArguments(), x);
  expect_cloned(Sequential(WithoutArguments(), ScaledBlock(2)), x);
}

TEST(Clone, FollowsALayerThatWasReplaced) {
  struct Gain : Module {
    Gain() = default;
    explicit Gain(double factor) : factor(factor) { clone_with<Gain>(factor); }
    Tensor forward(const Tensor& x) override { return factor * x; }
    double factor = 1;
  };
  struct Pair : Module {
    Tensor forward(const Tensor& x) override { return tail(gain(x)); }
    Gain& gain = child("gain", Gain(2));
    Sequential& tail = child("tail", Sequential(Linear(1, 1), ReLU()));
  } model;
  model.gain = Gain(3);
  model.tail = Sequential(Identity{});
  EXPECT_EQ((*clone(model))(ones({1})).item<int>(), 3);
  model.gain = Gain();
  EXPECT_THAT(error_of([&] { clone(model); }), HasSubstr("Gain (layer gain) replaced a layer"));
}

TEST(Clone, KeepsModesFrozenParametersAndDtypeAndDrawsNothing) {
  ScaledBlock block;
  block.to(DType::Float64);
  block.norm.eval();
  block.norm.set_momentum(0.7);
  block.layer.set_requires_grad(false);
  const std::uint64_t draws = random_state().step;
  const std::unique_ptr<ScaledBlock> copy = clone(block);
  EXPECT_EQ(random_state().step, draws);
  expect_same_state(copy->state(), block.state());
  EXPECT_TRUE(copy->is_training());
  EXPECT_FALSE(copy->norm.is_training());
  EXPECT_EQ(copy->norm.momentum(), 0.7);
  sum((*copy)(ones({1, 2}, DType::Float64))).backward();
  EXPECT_FALSE(copy->layer.weight().requires_grad());
  EXPECT_TRUE(copy->norm.weight().grad().defined());
  EXPECT_FALSE(block.norm.weight().grad().defined());
}

struct TiedDecoder : Module {
  explicit TiedDecoder(const Tensor& table) : weight(parameter("weight", table)) {
    clone_with<TiedDecoder>(table);
  }
  Tensor forward(const Tensor& x) override { return matmul(x, weight); }
  Tensor weight;
};

TEST(Clone, KeepsWeightsTied) {
  Sequential model;
  const Linear& encoder = model.add(Linear(2, 2, {.bias = false}));
  model.add(TiedDecoder(encoder.weight()));
  model.add(Linear(2, 2, {.bias = false})).weight().set_data(transpose(encoder.weight(), 0, 1));
  expect_cloned(model, ones({1, 2}));
  const auto copy = clone(model);
  EXPECT_EQ(copy->parameters().size(), 2U);
  copy->state().at("0.weight").copy_(from_vector<float>({1, 2, 3, 4}, {2, 2}));
  EXPECT_THAT(values_of(copy->state().at("2.weight")), ElementsAre(1, 3, 2, 4));
  expect_cloned(TiedDecoder(randn({2, 2})), ones({1, 2}));
}

TEST(Clone, SaysWhatToWriteWhereItWouldHaveToGuess) {
  EXPECT_THAT(error_of([] { clone(Sequential(ReLU(), ScaledBlock(2, /*is_cloneable=*/false))); }),
              AllOf(HasSubstr("ScaledBlock (layer 1)"), HasSubstr("clone_with<ScaledBlock>(")));
  struct Wider : Linear {
    explicit Wider(int features) : Linear(features, 2 * std::int64_t{features}) {}
  };
  EXPECT_THAT(error_of([] { clone<Linear>(Wider(2)); }), HasSubstr("clone_with<Wider>("));
  static const Tensor shared = ones({1});
  struct Borrower : Module {
    Borrower() { parameter("weight", shared); }
  };
  EXPECT_THAT(error_of([] { clone(Borrower()); }),
              HasSubstr("weight is a tensor that its layer got"));
}

TEST(AveragedModel, StartsFromTheModelItselfAndLoadsAsPretrained) {
  Sequential model(Linear(1, 1));
  AveragedModel average(model);
  expect_same_state(average.module().state(), model.state());
  for (const double value : {2, 4}) {
    model.state().at("0.weight").fill_(value);
    average.update(model);
  }
  EXPECT_TRUE(load_pretrained(model, average.state()));
  EXPECT_EQ(model.state().at("0.weight").item<double>(), 3);
}

}  // namespace
}  // namespace linnet::nn
