#include <linnet/layers.h>
#include <linnet/loss.h>
#include <linnet/optimizer.h>
#include <linnet/random.h>
#include <linnet/safetensors.h>
#include <linnet/view.h>

#include <algorithm>
#include <array>

#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

/// Repeats the runs of make_steps_fixture.py.
class PyTorchSteps : public testing::TestWithParam<std::string> {
 protected:
  TensorMap stored(const std::string& run) const {
    TensorMap state;
    for (const auto& [name, tensor] : fixture_) {
      if (name.starts_with(run + "/")) state[name.substr(run.size() + 1)] = tensor;
    }
    return state;
  }

  static Sequential network(DType dtype, const TensorMap& state) {
    Sequential model(Conv2d(2, 6, 3, {.padding = 1, .bias = false}), BatchNorm(6), ReLU6(),
                     Conv2d(6, 6, 3, {.stride = 2, .padding = 1, .groups = 6, .bias = false}),
                     BatchNorm(6), Hardswish(), MaxPool2d(2), Flatten(), Linear(24, 3));
    model.to(dtype);
    model.load_state(state);
    return model;
  }

  static std::unique_ptr<Optimizer> optimizer_for(const Module& model) {
    if (GetParam() == "adam") {
      return std::make_unique<Adam>(
          model.parameters(),
          AdamOptions{.lr = 0.1, .beta1 = 0.8, .beta2 = 0.99, .weight_decay = 0.05});
    }
    if (GetParam() == "adamw") {
      auto groups = weight_decay_groups(model.parameters());
      groups[1].lr_scale = 0.5;
      return std::make_unique<AdamW>(groups, AdamWOptions{.lr = 0.1, .weight_decay = 0.05});
    }
    const std::map<std::string, SGDOptions> options = {
        {"plain", {.lr = 0.1, .weight_decay = 0.01}},
        {"damped", {.lr = 0.1, .momentum = 0.9, .dampening = 0.2, .weight_decay = 0.01}},
        {"nesterov", {.lr = 0.1, .momentum = 0.9, .nesterov = true}}};
    return std::make_unique<SGD>(model.parameters(), options.at(GetParam()));
  }

  void run(Module& model, Optimizer& optimizer, int begin, int end) const {
    const Tensor images = fixture_.at("images").to(model.parameters()[0].dtype());
    for (int step = begin; step < end; ++step) {
      optimizer.zero_grad();
      cross_entropy(model(flatten(slice(images, 0, step, step + 1), 0, 1)),
                    flatten(slice(fixture_.at("labels"), 0, step, step + 1)))
          .backward();
      optimizer.step();
    }
  }

 private:
  TensorMap fixture_ = load_tensors(LINNET_TEST_STEPS);
};

TEST_P(PyTorchSteps, EndAtTheSameState) {
  for (const DType dtype : {DType::Float64, DType::Float32}) {
    Sequential model = network(dtype, stored("start"));
    run(model, *optimizer_for(model), 0, 5);
    const TensorMap expected = stored(GetParam());
    const auto near = testing::DoubleNear(dtype == DType::Float64 ? 1e-11 : 1e-4);
    for (const auto& [name, tensor] : model.state()) {
      EXPECT_THAT(values_of(tensor), testing::Pointwise(near, values_of(expected.at(name))))
          << name;
    }
  }
}

TEST_P(PyTorchSteps, ResumeWithTheSameBits) {
  Sequential model = network(DType::Float32, stored("start"));
  const auto optimizer = optimizer_for(model);
  run(model, *optimizer, 0, 2);
  optimizer->set_lr(0.03);
  Sequential resumed = network(DType::Float32, model.state());
  const auto resumed_optimizer = optimizer_for(resumed);
  resumed_optimizer->load_state(optimizer->state());
  run(model, *optimizer, 2, 5);
  run(resumed, *resumed_optimizer, 2, 5);
  expect_same_state(resumed.state(), model.state());
  expect_same_state(resumed_optimizer->state(), optimizer->state());
}

INSTANTIATE_TEST_SUITE_P(Optimizer, PyTorchSteps,
                         testing::Values("plain", "damped", "nesterov", "adam", "adamw"));

TEST(Optimizer, AdamCountsStepsForEachParameter) {
  const std::vector<Tensor> parameters = {zeros({1}), zeros({40000}), zeros({1})};
  AdamW optimizer(parameters, {.lr = 0.1});
  for (const int i : {0, 1}) parameters[i].set_requires_grad().set_grad(ones_like(parameters[i]));
  optimizer.step();
  optimizer.zero_grad();
  parameters[2].set_requires_grad().set_grad(ones({1}));
  optimizer.step();
  for (const Tensor& parameter : parameters) {
    EXPECT_THAT(parameter.to_vector<float>(), testing::Each(testing::FloatEq(-0.1F)));
  }
}

TEST(Optimizer, TakesAnyStrides) {
  const Tensor whole = zeros({2, 4});
  const std::vector<Tensor> parameters = {slice(whole, 1, 0, 4, 2), transpose(zeros({2, 2}), 0, 1)};
  for (const Tensor& parameter : parameters) {
    parameter.set_requires_grad().set_grad(from_vector<float>({1, 2, 3, 4}, {2, 2}));
  }
  SGD(parameters, {.lr = 1, .momentum = 0.5}).step();
  EXPECT_THAT(values_of(whole), ElementsAre(-1, 0, -2, 0, -3, 0, -4, 0));
  EXPECT_THAT(values_of(parameters[1]), ElementsAre(-1, -2, -3, -4));
}

TEST(Optimizer, EveryWayOfChangingAWeightReachesTheConvolution) {
  for (const auto& [kernel, groups, side] :
       {std::array{1, 1, 4}, {3, 1, 3}, {3, 2, 4}, {3, 1, 8}}) {
    Conv2d conv(2, 2, kernel, {.groups = groups, .bias = false});
    const Tensor& weight = conv.weight();
    const Tensor input = ones({1, 2, side, side});
    const auto output = [&] { return values_of(conv(input))[0]; };
    conv.load_state({{"weight", ones_like(weight)}});
    const double first = output();
    weight.set_grad(full(weight.shape(), -1));
    SGD(conv.parameters(), {.lr = 1}).step();
    EXPECT_EQ(output(), 2 * first);
    conv.load_state({{"weight", full(weight.shape(), 4)}});
    auto* const raw = weight.mutable_data<float>();
    EXPECT_EQ(output(), 4 * first);
    std::fill_n(raw, weight.numel(), 8.0F);
    EXPECT_EQ(output(), 8 * first);
  }
}

TEST(Optimizer, RefusesBadInput) {
  const Tensor weight = ones({2}).set_requires_grad();
  EXPECT_THAT(error_of([&] { SGD({weight, weight}); }), HasSubstr("repeats parameter 0"));
  EXPECT_THAT(error_of([&] { SGD({weight}, {.lr = -1}); }), HasSubstr("SGD: lr is -1"));
  EXPECT_THAT(error_of([&] { AdamW({weight}, {.beta2 = 1}); }), HasSubstr("beta2 is 1"));
  AdamW optimizer({weight});
  const TensorMap before = optimizer.state();
  const TensorMap bad = {{"lr", ones({})}, {"0.step", ones({}, DType::Int64)}};
  EXPECT_THAT(error_of([&] { optimizer.load_state(bad); }), HasSubstr("0.exp_avg, 0.exp_avg_sq"));
  expect_same_state(optimizer.state(), before);
}

TEST(ClipGradNorm, TakesGradientsWhoseSquaresAreOutOfRange) {
  const auto expect_clipped = [](double value, DType dtype, double max_norm, double expected) {
    const std::vector parameters = {zeros({100}, dtype), zeros({28}, dtype), zeros({0}, dtype)};
    for (const Tensor& parameter : parameters) {
      parameter.set_grad(full(parameter.shape(), value, dtype));
    }
    EXPECT_NEAR(clip_grad_norm(parameters, max_norm) / value, std::sqrt(128), 1e-5) << value;
    for (const double clipped : parameters[1].grad().to_vector<double>()) {
      ASSERT_NEAR(clipped / expected, 1, 1e-6) << value;
    }
  };
  expect_clipped(2e19, DType::Float32, 1, 1 / std::sqrt(128));
  expect_clipped(3e38, DType::Float32, 1e-6, 1e-6 / std::sqrt(128));
  expect_clipped(1e200, DType::Float64, 1, 1 / std::sqrt(128));
  expect_clipped(1e-30, DType::Float32, 1, 1e-30);
}

}  // namespace
}  // namespace linnet::nn
