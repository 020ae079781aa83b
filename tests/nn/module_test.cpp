#include <linnet/layers.h>
#include <linnet/random.h>

#include <algorithm>

#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

struct Tied : Module {
  explicit Tied(const std::string& second_name = "b") : head(child("head", Linear(2, 2))) {
    parameter(second_name, parameter("a", ones({2})));
  }
  Tensor forward(const Tensor& x) override { return head(x); }
  Linear& head;
};

TEST(Module, HasPyTorchsNames) {
  Sequential model(Conv2d(1, 2, 3, {.bias = false}), ReLU(), Sequential(BatchNorm(2)));
  std::vector<std::string> names;
  for (const auto& [name, value] : model.state()) names.push_back(name);
  EXPECT_THAT(names, ElementsAre("0.weight", "2.0.bias", "2.0.num_batches_tracked",
                                 "2.0.running_mean", "2.0.running_var", "2.0.weight"));
  EXPECT_EQ(model.parameters().size(), 3U);
  EXPECT_EQ(Sequential(std::move(model)).size(), 3U);
}

TEST(Module, ListsASharedParameterOnceAndRefusesBadNames) {
  EXPECT_EQ(Tied().parameters().size(), 3U);
  EXPECT_EQ(Tied().state().size(), 4U);
  EXPECT_THAT(error_of([] { Tied("head"); }), HasSubstr("already has"));
  EXPECT_THAT(error_of([] { Tied("x.y"); }), HasSubstr("dot"));
}

TEST(Module, AnErrorNamesTheLayerEvenAfterItIsReplaced) {
  Sequential model(Identity{});
  Tied& tied = model.add(Sequential()).add(Tied());
  model.eval();
  tied.head = Linear(5, 1);
  EXPECT_FALSE(tied.head.is_training());
  EXPECT_EQ(model.state().at("1.0.head.weight").shape(), (Shape{1, 5}));
  EXPECT_THAT(error_of([&] {
                model(ones({1, 2}));
              }),
              AllOf(testing::StartsWith("linear"), testing::EndsWith(" (in layer 1.0.head)")));
}

TEST(Module, LoadStateListsEveryProblemAndChangesNothing) {
  BatchNorm norm(2);
  const TensorMap before = snapshot(norm.state());
  TensorMap state = before;
  state.erase("bias");
  state["other"] = state["running_mean"] = ones({2});
  state["weight"] = ones({1});
  state["running_var"] = ones({2}, DType::UInt8);
  EXPECT_THAT(error_of([&] { norm.load_state(state); }),
              AllOf(HasSubstr("1 missing: bias"), HasSubstr("1 extra: other"),
                    HasSubstr("weight is [1] but must be [2]"), HasSubstr("running_var is uint8")));
  expect_same_state(norm.state(), before);
}

TEST(Module, ConvertsAndFreezesThroughExistingHandles) {
  BatchNorm norm(2);
  const Tensor weight = norm.weight();
  norm.to(DType::Float64);
  EXPECT_EQ(weight.dtype(), DType::Float64);
  EXPECT_TRUE(weight.requires_grad());
  EXPECT_EQ(norm.state().at("num_batches_tracked").dtype(), DType::Int64);
  norm.set_requires_grad(false);
  EXPECT_FALSE(norm(randn({3, 2}, DType::Float64)).requires_grad());
}

TEST(Layers, BatchNormCountsOnlyTheBatchesThatItTrainedOn) {
  BatchNorm norm(1);
  norm(from_vector<float>({1, 2, 3, 4}, {4, 1}));
  EXPECT_THROW(norm(ones({1, 1, 1, 1})), Error);
  norm.eval();
  norm(ones({1, 1, 1, 1}));
  EXPECT_EQ(norm.state().at("num_batches_tracked").item<int>(), 1);
  EXPECT_FLOAT_EQ(norm.running_mean().item<float>(), 0.25F);
}

TEST(Layers, InitialWeightsFillPyTorchsRange) {
  manual_seed(1);
  for (const Tensor& weight :
       {Conv2d(8, 64, 5, {.groups = 2}).weight(), Linear(100, 64).weight()}) {
    const std::vector<double> values = values_of(weight);
    EXPECT_NEAR(*std::min_element(values.begin(), values.end()), -0.1, 1e-3);
    EXPECT_NEAR(*std::max_element(values.begin(), values.end()), 0.1, 1e-3);
  }
}

TEST(Layers, DropoutFollowsTheMode) {
  Sequential model(Dropout(1), AvgPool2d(2), Hardsigmoid(), GlobalAvgPool());
  EXPECT_EQ(model(full({1, 1, 2, 2}, 4)).item<double>(), 0.5);
  model.eval();
  EXPECT_EQ(model(full({1, 1, 2, 2}, 4)).item<double>(), 1);
}

TEST(Layers, RefuseBadOptions) {
  EXPECT_THAT(error_of([] { Conv2d(3, 4, 1, {.groups = 2}); }), HasSubstr("groups=2"));
  EXPECT_THAT(error_of([] { Linear(0, 4); }), HasSubstr("in_features is 0"));
  EXPECT_THAT(error_of([] { Dropout(1.5); }), HasSubstr("1.5"));
}

}  // namespace
}  // namespace linnet::nn
