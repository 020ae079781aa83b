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
