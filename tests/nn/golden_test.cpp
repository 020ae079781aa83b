// Each built-in model against the values of timm, or for DINOv2 of transformers. golden/models.py
// is the other side, name for name.
#include <linnet/loss.h>
#include <linnet/models.h>
#include <linnet/optimizer.h>

#include <set>

#include "tests/nn/seeded.h"
#include "tests/nn/tested_models.h"

namespace linnet::test {
namespace {

constexpr std::int64_t kGoldenClasses = 10;
constexpr std::int64_t kGoldenBatch = 3;
constexpr int kGoldenSteps = 10;

std::unique_ptr<nn::Backbone> seeded_model(const std::string& name, DType dtype) {
  auto model = nn::create_backbone(name, {.classes = kGoldenClasses});
  model->to(dtype);
  for (const auto& [key, parameter] : model->named_parameters()) {
    parameter.detach().copy_(start_value(key, parameter.shape()));
  }
  return model;
}

Tensor seeded_images(int step) {
  const auto [height, width] = step % 2 == 0 ? Size2d{67, 45} : Size2d{40, 40};
  return noise(fmt::format("images.{}", step), {kGoldenBatch, 3, height, width});
}

/// Returns the output of each layer that has parameters of its own.
nn::TensorMap layer_outputs(nn::Module& model, const Tensor& images) {
  std::set<std::string> names;
  for (const auto& [key, parameter] : model.named_parameters())
    names.insert(key.substr(0, key.rfind('.')));
  nn::TensorMap outputs;
  for (const std::string& name : names) {
    model.submodule(name).on_forward(
        [&, name](const Tensor&, const Tensor& output) { outputs[name] = output; });
  }
  model(images);
  return outputs;
}

nn::TensorMap record(const std::string& name) {
  const auto model = seeded_model(name, DType::Float64);
  nn::SGD optimizer(model->parameters(), {.lr = 1e-5, .momentum = 0.9});
  nn::TensorMap values;
  Tensors losses;
  for (int step = 0; step < kGoldenSteps; ++step) {
    optimizer.zero_grad();
    const Tensor logits = (*model)(seeded_images(step));
    Shape classes(kGoldenBatch);
    for (int i = 0; i < kGoldenBatch; ++i) classes[i] = (step + i) % kGoldenClasses;
    const Tensor loss = cross_entropy(logits, labels(classes), {.label_smoothing = 0.1});
    loss.backward();
    losses.push_back(loss.detach());
    if (step == 0) {
      nn::TensorMap gradients;
      for (const auto& [key, parameter] : model->named_parameters()) {
        gradients[key] = parameter.grad();
      }
      values = {{"logits", logits.detach()}, {"gradients", digests(gradients)}};
    }
    optimizer.step();
  }
  values["losses"] = stack(losses);
  values["state"] = digests(model->state());
  model->eval();
  values["eval_logits"] = (*model)(seeded_images(kGoldenSteps)).detach();
  nn::TensorMap maps;
  for (const Tensor& map : model->features(seeded_images(kGoldenSteps)))
    maps.emplace(std::to_string(maps.size()), map);
  values["features"] = digests(maps);
  values["layers"] = digests(layer_outputs(*model, seeded_images(kGoldenSteps)));
  return values;
}

using Golden = testing::TestWithParam<std::string>;

TEST_P(Golden, TrainsAsTimmDoesInFloat64) {
  expect_golden("models", GetParam(), record(GetParam()), 1e-11);
}

// Only the logits: one value that rounds across a ReLU's kink moves the gradients by percents.
TEST_P(Golden, GivesTimmsLogitsInFloat32) {
  const auto model = seeded_model(GetParam(), DType::Float32);
  expect_golden("models", GetParam(), {{"logits", (*model)(seeded_images(0).to(DType::Float32))}},
                5e-5);
}

INSTANTIATE_TEST_SUITE_P(Models, Golden, testing::ValuesIn(tested_models()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace linnet::test
