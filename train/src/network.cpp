#include "train/src/network.h"

#include <linnet/autograd.h>
#include <linnet/layers.h>
#include <linnet/models.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <cmath>

#include "core/src/check.h"
#include "train/src/inference.h"

namespace linnet::training {
namespace {

std::vector<Tensor> backbone_of(nn::Module& network) {
  std::vector<Tensor> parameters = network.parameters();
  for (const Tensor& head : nn::find_classifier(network).parameters()) {
    std::erase_if(parameters, [&](const Tensor& parameter) { return parameter.is_same(head); });
  }
  return parameters;
}

/// While it lives, the batch norms with running statistics train, and nothing else does.
class TrainingNorms {
 public:
  explicit TrainingNorms(nn::Module& network) {
    network.eval();
    for (const auto& [name, layer] : network.named_modules()) {
      auto* const norm = dynamic_cast<nn::BatchNorm*>(layer);
      if (norm == nullptr || !norm->running_mean().defined()) continue;
      own_momenta_.emplace_back(norm, norm->momentum());
      norm->train();
    }
  }
  ~TrainingNorms() {
    for (const auto& [norm, momentum] : own_momenta_) {
      norm->set_momentum(momentum);
      norm->eval();
    }
  }
  TrainingNorms(const TrainingNorms&) = delete;
  TrainingNorms& operator=(const TrainingNorms&) = delete;

  bool empty() const { return own_momenta_.empty(); }
  void set_momentum(double momentum) const {
    for (const auto& entry : own_momenta_) entry.first->set_momentum(momentum);
  }

 private:
  std::vector<std::pair<nn::BatchNorm*, double>> own_momenta_;
};

}  // namespace

std::vector<nn::ParameterGroup> parameter_groups(nn::Module& network, const Recipe& recipe) {
  if (!recipe.freeze_backbone && recipe.classifier_lr_scale == 1) {
    return nn::weight_decay_groups(network.parameters());
  }
  std::vector groups = nn::weight_decay_groups(nn::find_classifier(network).parameters());
  for (nn::ParameterGroup& group : groups) group.lr_scale = recipe.classifier_lr_scale;
  if (!recipe.freeze_backbone) {
    for (const auto& group : nn::weight_decay_groups(backbone_of(network))) groups.push_back(group);
  }
  return groups;
}

TrainingMode::TrainingMode(nn::Module& network, bool freeze_backbone) : network_(network) {
  if (!freeze_backbone) {
    network.train();
    return;
  }
  frozen_ = backbone_of(network);
  std::erase_if(frozen_, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  for (const Tensor& parameter : frozen_) parameter.set_requires_grad(false);
  network.eval();
}

TrainingMode::~TrainingMode() {
  for (const Tensor& parameter : frozen_) parameter.set_requires_grad();
  network_.eval();
}

// nn::BatchNormAverage would weigh each batch by this rank's shard, and refuse an empty one.
void measure_batch_statistics(distributed::Replica& replica, data::Loader& loader,
                              std::int64_t batches) {
  nn::Module& network = replica.model();
  const TrainingNorms norms(network);
  if (norms.empty()) return;
  const NoGrad no_grad;
  std::int64_t seen = 0;
  for (const data::Batch& batch : loader) {
    const BatchShare share = replica.begin_batch(batch.images.size(0), /*force_sync=*/true);
    seen += share.total;
    norms.set_momentum(static_cast<double>(share.total) / static_cast<double>(seen));
    const ScopedBatchShare scope(share);
    network(as_input_of(network, batch.images));
    if (--batches == 0) break;
  }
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
