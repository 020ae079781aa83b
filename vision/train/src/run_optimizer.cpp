#include "vision/train/src/run_optimizer.h"

#include <linnet/layers.h>
#include <linnet/schedule.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "core/internal/check.h"
#include "vision/model/internal/model_file.h"
#include "vision/train/internal/network.h"

namespace linnet::training {
namespace {

constexpr std::string_view kMuonPrefix = "muon.";

std::vector<nn::ParameterGroup> parameter_groups(const RunSetup& run) {
  const Recipe& recipe = run.recipe;
  const nn::Module& network = *run.network;
  if (!recipe.freeze_backbone && recipe.head_lr_scale == 1) {
    return nn::weight_decay_groups(network.parameters());
  }
  std::vector<Tensor> head;
  for (const auto& [name, parameter] : network.named_parameters()) {
    if (std::ranges::count(run.head_parameters, name) > 0) head.push_back(parameter);
  }
  std::vector groups = nn::weight_decay_groups(head);
  for (nn::ParameterGroup& group : groups) group.lr_scale = recipe.head_lr_scale;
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

std::function<double(std::int64_t)> schedule_of(const Recipe& recipe, std::int64_t updates) {
  const std::int64_t warmup = recipe.warmup_steps;
  if (warmup >= updates && warmup > 0) {
    fail("Trainer: warmup_steps is {}, but the run has only {} updates", warmup, updates);
  }
  const nn::CosineSchedule cosine{recipe.lr, updates, warmup};
  if (recipe.schedule == "cosine") return cosine;
  if (recipe.schedule == "one_cycle") {
    return nn::OneCycleSchedule{recipe.lr, updates,
                                static_cast<double>(warmup) / static_cast<double>(updates)};
  }
  return [=, name = recipe.schedule](std::int64_t update) {
    if (update < warmup) return cosine(update);
    const double done =
        static_cast<double>(update - warmup) / static_cast<double>(updates - warmup);
    if (name == "linear") return cosine.lr * (1 - done);
    return name == "step" ? cosine.lr * std::pow(0.1, std::floor(3 * done)) : cosine.lr;
  };
}

}  // namespace

RunOptimizer::RunOptimizer(const RunSetup& run, std::int64_t updates)
    : schedule_(schedule_of(run.recipe, updates)),
      parameters_(run.network->parameters()),
      clip_(run.recipe.clip) {
  const Recipe& recipe = run.recipe;
  std::vector<nn::ParameterGroup> groups = parameter_groups(run);
  std::vector<Tensor> matrices;
  if (recipe.optimizer == "muon") {
    const std::vector<Tensor> hidden = hidden_weights(*run.network);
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
  main_ = recipe.make_optimizer ? recipe.make_optimizer(groups)
                                : std::make_unique<nn::AdamW>(groups, adamw);
  if (!main_) fail("Trainer: make_optimizer gave none");
  if (matrices.empty()) return;
  muon_.emplace(matrices, nn::MuonOptions{.lr = recipe.lr,
                                          .weight_decay = recipe.weight_decay,
                                          .momentum = 0.9,
                                          .match_rms_adamw = true});
}

void RunOptimizer::zero_grad() {
  main_->zero_grad();
  if (muon_) muon_->zero_grad();
}

void RunOptimizer::step(double lr) {
  if (clip_ > 0) nn::clip_grad_norm(parameters_, clip_);
  main_->set_lr(lr);
  main_->step();
  if (!muon_) return;
  muon_->set_lr(lr);
  muon_->step();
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
