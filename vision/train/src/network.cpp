#include "vision/train/internal/network.h"

#include <linnet/autograd.h>
#include <linnet/layers.h>
#include <linnet/models.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "core/internal/check.h"
#include "nn/internal/measuring_mode.h"
#include "vision/model/internal/inference.h"

namespace linnet::training {

namespace {

bool is_among(const std::vector<Tensor>& tensors, const Tensor& tensor) {
  return std::ranges::any_of(tensors, [&](const Tensor& each) { return each.is_same(tensor); });
}

/// Returns the layers that neither hold the head nor are within it.
FrozenLayers layers_outside(nn::Module& network, nn::Module& head) {
  const std::vector<Tensor> own = head.parameters();
  FrozenLayers outside;
  for (const auto& [name, layer] : network.named_modules()) {
    const auto is_own = [&](const Tensor& parameter) { return is_among(own, parameter); };
    if (!layer->state().empty() && std::ranges::none_of(layer->parameters(), is_own))
      outside.push_back(layer);
  }
  return outside;
}

}  // namespace

std::vector<Tensor> all_but(const nn::Module& network, const std::vector<Tensor>& head) {
  std::vector<Tensor> parameters = network.parameters();
  std::erase_if(parameters, [&](const Tensor& parameter) { return is_among(head, parameter); });
  return parameters;
}

nn::TensorMap loaded_parameters(nn::Module& network) {
  nn::TensorMap loaded;
  for (const auto& [name, parameter] : network.named_parameters()) {
    const std::size_t dot = name.rfind('.');
    if ((dot == name.npos ? network : network.submodule(name.substr(0, dot))).is_loaded()) {
      loaded[name] = parameter;
    }
  }
  return loaded;
}

std::vector<std::string> head_names(nn::Module& network, const nn::Module* head, bool with_new) {
  const nn::TensorMap loaded = with_new ? loaded_parameters(network) : nn::TensorMap();
  const std::vector<Tensor> own = head != nullptr ? head->parameters() : std::vector<Tensor>();
  std::vector<std::string> names;
  for (const auto& [name, parameter] : network.named_parameters()) {
    if (is_among(own, parameter) || (with_new && !loaded.contains(name))) names.push_back(name);
  }
  return names;
}

FrozenLayers frozen_layers(nn::Module& network) {
  FrozenLayers frozen;
  for (const auto& [name, layer] : network.named_modules()) {
    const std::vector<Tensor> parameters = layer->parameters();
    if (!layer->is_training() && !parameters.empty() &&
        std::ranges::none_of(parameters, &Tensor::requires_grad)) {
      frozen.push_back(layer);
    }
  }
  return frozen;
}

TrainingMode::TrainingMode(nn::Module& network, const EpochPlan& plan)
    : network_(network), frozen_(plan.frozen_parameters) {
  if (plan.trained_part != nullptr)
    std::ranges::copy(all_but(network, plan.trained_part->parameters()),
                      std::back_inserter(frozen_));
  for (const nn::Module* const layer : plan.frozen_layers)
    std::ranges::copy(layer->parameters(), std::back_inserter(frozen_));
  std::erase_if(frozen_, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  for (const Tensor& parameter : frozen_) parameter.set_requires_grad(false);
  network.train(plan.trained_part == nullptr);
  if (plan.trained_part != nullptr) plan.trained_part->train();
  for (nn::Module* layer : plan.frozen_layers) layer->eval();
}

TrainingMode::~TrainingMode() {
  for (const Tensor& parameter : frozen_) parameter.set_requires_grad();
  network_.eval();
}

// nn::BatchNormAverage would weigh each batch by this rank's shard, and refuse an empty one.
void measure_batch_statistics(distributed::Replica& replica, const EpochPlan& plan,
                              const BatchFunction& batches, std::int64_t count) {
  nn::Module& network = replica.model();
  network.eval();
  FrozenLayers frozen = plan.frozen_layers;
  if (plan.trained_part != nullptr)
    std::ranges::copy(layers_outside(network, *plan.trained_part), std::back_inserter(frozen));
  const nn::MeasuringMode norms(network, frozen);
  if (!norms.measures_anything()) return;
  const NoGrad no_grad;
  std::int64_t seen = 0;
  for (std::int64_t number = 0; number < count; ++number) {
    data::Batch batch = batches(number);
    const BatchShare share = replica.begin_batch(batch.images.size(0), /*force_sync=*/true);
    seen += share.total;
    norms.set_momentum(static_cast<double>(share.total) / static_cast<double>(seen));
    const ScopedBatchShare scope(share);
    batch.inputs.insert(batch.inputs.begin(), batch.images);
    (*plan.layers)(as_inputs_of(*plan.layers, batch.inputs));
  }
}

nn::TensorMap snapshot(const nn::Module& network) {
  const NoGrad no_grad;
  nn::TensorMap state = network.state();
  for (auto& entry : state) entry.second = entry.second.clone();
  return state;
}

void put_back(nn::Module& network, const nn::TensorMap& state) {
  const NoGrad no_grad;
  for (const auto& [name, value] : network.state()) value.copy_(state.at(name));
}

void check_finite(const nn::TensorMap& state) {
  const NoGrad no_grad;
  for (const auto& [name, tensor] : state) {
    if (is_floating(tensor.dtype()) && !std::isfinite(sum(tensor).item<double>())) {
      fail(
          "Trainer: {} holds NaN or infinite values, so training has diverged; try a lower "
          "learning rate",
          name);
    }
  }
}

}  // namespace linnet::training
