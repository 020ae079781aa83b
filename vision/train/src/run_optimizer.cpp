#include "vision/train/internal/run_optimizer.h"

#include <linnet/layers.h>

#include <algorithm>
#include <string>

#include "core/internal/check.h"
#include "vision/train/internal/network.h"

namespace linnet::training {
namespace {

constexpr std::string_view kMuonPrefix = "muon.";

std::vector<nn::ParameterGroup> parameter_groups(nn::Module& network, const Recipe& recipe) {
  if (!recipe.freeze_backbone && recipe.classifier_lr_scale == 1) {
    return nn::weight_decay_groups(network.parameters());
  }
  std::vector<Tensor> head;
  for (const auto& [name, parameter] : network.named_parameters()) {
    if (std::ranges::count(recipe.head, name) > 0) head.push_back(parameter);
  }
  std::vector groups = nn::weight_decay_groups(head);
  for (nn::ParameterGroup& group : groups) group.lr_scale = recipe.classifier_lr_scale;
  if (!recipe.freeze_backbone) {
    for (const auto& group : nn::weight_decay_groups(all_but(network, head)))
      groups.push_back(group);
  }
  return groups;
}

/// Those of the convolutions and linear layers, but for the first, the last and depthwise ones.
std::vector<Tensor> hidden_weights(nn::Module& network) {
  std::vector<Tensor> weights;
  for (const auto& [name, layer] : network.named_modules()) {
    if (const auto* const conv = dynamic_cast<const nn::Conv2d*>(layer))
      weights.push_back(conv->weight());
    if (const auto* const linear = dynamic_cast<const nn::Linear*>(layer))
      weights.push_back(linear->weight());
  }
  if (weights.size() < 3) return {};
  weights = {weights.begin() + 1, weights.end() - 1};
  std::erase_if(weights, [](const Tensor& weight) { return weight.size(1) == 1; });
  return weights;
}

}  // namespace

RunOptimizer::RunOptimizer(nn::Module& network, const Recipe& recipe, const TrainOptions& options) {
  std::vector<nn::ParameterGroup> groups = parameter_groups(network, recipe);
  std::vector<Tensor> matrices;
  if (recipe.optimizer == "muon") {
    const std::vector<Tensor> hidden = hidden_weights(network);
    for (nn::ParameterGroup& group : groups) {
      std::erase_if(group.parameters, [&](const Tensor& parameter) {
        const bool is_hidden = std::ranges::any_of(
            hidden, [&](const Tensor& weight) { return weight.is_same(parameter); });
        if (is_hidden) matrices.push_back(parameter);
        return is_hidden;
      });
    }
    if (matrices.empty())
      fail("Trainer: muon is for the weights of hidden layers, but none of those train; use adamw");
  }
  const nn::AdamWOptions adamw = {.lr = recipe.lr, .weight_decay = recipe.weight_decay};
  main_ = options.make_optimizer ? options.make_optimizer(groups)
                                 : std::make_unique<nn::AdamW>(groups, adamw);
  if (!main_) fail("Trainer: make_optimizer gave none");
  if (matrices.empty()) return;
  muon_.emplace(matrices, nn::MuonOptions{.lr = recipe.lr,
                                          .weight_decay = recipe.weight_decay,
                                          .momentum = 0.9,
                                          .match_rms_adamw = true});
}

void RunOptimizer::begin_step(double lr) {
  main_->set_lr(lr);
  main_->zero_grad();
  if (!muon_) return;
  muon_->set_lr(lr);
  muon_->zero_grad();
}

void RunOptimizer::step() {
  main_->step();
  if (muon_) muon_->step();
}

nn::TensorMap RunOptimizer::state() const {
  nn::TensorMap state = main_->state();
  if (!muon_) return state;
  for (const auto& [name, tensor] : muon_->state()) state[std::string(kMuonPrefix) + name] = tensor;
  return state;
}

void RunOptimizer::load_state(nn::TensorMap state) {
  if (muon_) {
    muon_->load_state(tensors_under(kMuonPrefix, state));
    std::erase_if(state, [](const auto& entry) { return entry.first.starts_with(kMuonPrefix); });
  }
  main_->load_state(state);
}

}  // namespace linnet::training
