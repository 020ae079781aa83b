// What a program builds on: hooks, an optimizer of its own, and initialisation.
#include <linnet/init.h>
#include <linnet/layers.h>
#include <linnet/optimizer.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Extension = OpTest;

TEST_F(Extension, AHookSeesALayersInputAndOutputUntilItIsRemoved) {
  nn::Sequential model(nn::Linear(3, 4), nn::ReLU(), nn::Linear(4, 1));
  Tensors seen;
  model.submodule("1").on_forward([&](const Tensor& input, const Tensor& output) {
    seen.insert(seen.end(), {input, output});
    output.retain_grad();
  });
  const Tensor x = randn({1, 3});
  model(x).backward();
  model.submodule("1").on_forward({});
  model(x);
  ASSERT_TRUE(all_match(seen, {model[0](x), relu(model[0](x))}));
  EXPECT_TRUE(matches(seen[1].grad(), model[2].parameters()[0]));
  EXPECT_REFUSED(model.submodule("3"), "submodule", "\"3\"");
}

TEST_F(Extension, AHandleRemovesOnlyItsOwnHook) {
  std::string calls;
  nn::ReLU layer;
  HookHandle first = layer.on_forward([&](const Tensor&, const Tensor&) { calls += 'a'; });
  HookHandle once;
  once = layer.on_forward_all([&](const Tensors&, const Tensors&) {
    once.remove();
    calls += 'b';
  });
  HookHandle last = layer.on_forward([&](const Tensor&, const Tensor&) { calls += 'c'; });
  {
    nn::Sequential model(std::move(layer));
    model(ones({1}));
    first.remove();
    first.remove();
    model(ones({1}));
  }
  last.remove();  // Its module is gone.
  EXPECT_EQ(calls, "abcc");
}

TEST_F(Extension, ListsTakeNamesAndModulesAreFoundByClass) {
  nn::Sequential model;
  model.add("stem", nn::Linear(2, 3));
  model.add(nn::ReLU());
  const nn::Linear& head = model.add("head", nn::Linear(3, 1));
  EXPECT_THAT(model.modules<nn::Linear>(), testing::ElementsAre(&model[0], &head));
  EXPECT_EQ(model.modules().size(), 4);
  const auto copy = nn::clone(model);
  EXPECT_EQ(&copy->submodule("head"), &(*copy)[2]);
  EXPECT_TRUE(matches((*copy)(ones({2})), model(ones({2}))));
}

TEST_F(Extension, ALenientLoadSkipsNamesButNotShapes) {
  nn::Sequential model(nn::Linear(1, 1, {.bias = false}), nn::Linear(1, 1));
  const auto [missing, unexpected] = model.load_state(
      {{"0.weight", full({1, 1}, 7)}, {"1.bias", ones({1})}, {"aux", ones({})}}, {.strict = false});
  EXPECT_THAT(missing, testing::ElementsAre("1.weight"));
  EXPECT_THAT(unexpected, testing::ElementsAre("aux"));
  EXPECT_EQ(model.parameters()[0].item<double>(), 7);
  EXPECT_TRUE(model[0].is_loaded());
  EXPECT_FALSE(model[1].is_loaded() || model.is_loaded());
  EXPECT_REFUSED(model.load_state({{"1.bias", ones({2})}}, {.strict = false}), "load_state",
                 "1.bias is [2]");
  EXPECT_REFUSED(model.load_state({}, {.strict = true}), "load_state", "3 missing");
}

struct Adagrad : nn::Optimizer {
  explicit Adagrad(const Tensors& parameters)
      : Optimizer("Adagrad", {{parameters}}, 0.5, 0, {"sum"}) {}

  void update(const std::vector<nn::ParameterUpdate>& updates) override {
    for (const nn::ParameterUpdate& each : updates) {
      each.moments[0] += each.gradient * each.gradient;
      each.values -= each.lr * each.gradient / sqrt(each.moments[0]);
    }
  }
};

TEST_F(Extension, AnOptimizerOfOnesOwnStepsAndResumes) {
  const Tensor weight = with_gaps(floats({1, 1})).set_requires_grad();
  Adagrad first({weight});
  weight.set_grad(floats({3, -5}));
  first.step();
  Adagrad second({weight});
  second.load_state(first.state());
  weight.set_grad(floats({4, 12}));
  second.step();
  EXPECT_TRUE(matches(weight, floats({0.5 - 0.5 * 4 / 5, 1.5 - 0.5 * 12 / 13}), 1e-6));
}

TEST_F(Extension, KaimingKeepsTheVarianceOfEitherFan) {
  const Tensor weight = empty({200, 50, 2, 2}).set_requires_grad();
  for (const auto fill : {nn::kaiming_normal_, nn::kaiming_uniform_}) {
    fill(weight, {});
    EXPECT_NEAR(var(weight).item<double>() * 200, 2, 0.05);
    fill(weight, {nn::FanMode::Out, 1});
    EXPECT_NEAR(var(weight).item<double>() * 800, 1, 0.03);
  }
  EXPECT_LE(max(abs(weight)).item<double>(), std::sqrt(3.0 / 800) + 1e-7);
  EXPECT_REFUSED(nn::kaiming_normal_(empty({3})), "kaiming_normal_", "[3]");
}

}  // namespace
}  // namespace linnet::test
