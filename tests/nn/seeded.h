#pragma once

#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/reduction.h>
#include <linnet/safetensors.h>

#include "tests/support/noise.h"
#include "tests/support/tensors.h"

// Weights from a formula, and digests of results, for comparing networks with PyTorch's without
// storing their weights. tests/golden/seeded.py is the other side, name for name.
namespace linnet::test {

inline Tensor start_value(const std::string& name, const Shape& shape) {
  const Tensor values = noise(name, shape);
  if (values.dim() == 1) return values + (name.ends_with("bias") ? 0.5 : 1.5);
  const std::int64_t fan_in = values.numel() / shape[0];
  return values * std::sqrt(3 / static_cast<double>(fan_in));
}

inline Tensor digests(const nn::TensorMap& tensors) {
  Tensors projections;
  for (const auto& [name, value] : tensors) {
    projections.push_back(sum(value.to(DType::Float64) * noise("digest." + name, value.shape())));
  }
  return stack(projections);
}

inline void seed_state(nn::Module& model) {
  model.to(DType::Float64);
  for (const auto& [name, value] : model.state()) {
    if (is_floating(value.dtype())) value.copy_(start_value(name, value.shape()));
  }
}

inline nn::TensorMap record_step(const nn::Module& model, const Tensors& outputs,
                                 const Tensors& inputs = {}) {
  nn::TensorMap numbered;
  for (const Tensor& output : outputs) numbered.emplace(std::to_string(numbered.size()), output);
  const Tensor projected = digests(numbered);
  sum(projected).backward();
  nn::TensorMap gradients;
  for (const auto& [name, parameter] : model.named_parameters()) gradients[name] = parameter.grad();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    gradients[fmt::format("input.{}", i)] = inputs[i].grad();
  }
  nn::TensorMap values = {{"outputs", projected.detach()}, {"gradients", digests(gradients)}};
  if (!model.state().empty()) values["state"] = digests(model.state());
  return values;
}

/// Compares each value with the tensor "NAME/KEY" in a file of tests/golden, which the script of
/// the same name writes. The tolerance is a share of the largest stored value.
inline void expect_golden(const std::string& file, const std::string& name,
                          const nn::TensorMap& values, double tolerance = 1e-11) {
  const nn::TensorMap golden = nn::load_tensors(LINNET_TEST_GOLDEN "/" + file + ".safetensors");
  for (const auto& [key, actual] : values) {
    const auto stored = golden.find(fmt::format("{}/{}", name, key));
    ASSERT_TRUE(stored != golden.end()) << "add " << name << " to golden/" << file << ".py";
    const auto scale = max(abs(stored->second)).item<double>();
    EXPECT_TRUE(matches(actual.detach() / scale, stored->second / scale, tolerance))
        << name << ", " << key;
  }
}

}  // namespace linnet::test
