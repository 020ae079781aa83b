#pragma once

#include <linnet/loader.h>
#include <linnet/module.h>
#include <linnet/train_hook.h>

#include <cstdint>
#include <vector>

#include "vision/train/internal/distributed/replica.h"

// What a run does to its network, apart from the steps themselves.
namespace linnet::training {

/// The parameters that are not among `head`.
std::vector<Tensor> all_but(const nn::Module& network, const std::vector<Tensor>& head);

/// The names of the head's parameters and, with `with_new`, of those in layers that were not
/// loaded.
std::vector<std::string> head_names(nn::Module& network, const nn::Module* head, bool with_new);

/// The parameters of the layers that were loaded.
nn::TensorMap loaded_parameters(nn::Module& network);

/// The layers that a program has frozen: in evaluation mode, and with no parameter to train.
using FrozenLayers = std::vector<nn::Module*>;
FrozenLayers frozen_layers(nn::Module& network);

/// While it lives, the network trains as an epoch's plan says. Afterwards it is thawed and in
/// evaluation mode.
class TrainingMode {
 public:
  TrainingMode(nn::Module& network, const EpochPlan& plan);
  ~TrainingMode();
  TrainingMode(const TrainingMode&) = delete;
  TrainingMode& operator=(const TrainingMode&) = delete;

 private:
  nn::Module& network_;
  std::vector<Tensor> frozen_;
};

/// Sets the running statistics of batch norm to their plain average over `count`
/// batches. The moving average describes the weights of some ten steps ago and, early on, mostly
/// its own starting value: enough to put a good network at chance. All ranks get those of the
/// whole batches.
void measure_batch_statistics(distributed::Replica& replica, const EpochPlan& plan,
                              const BatchFunction& batches, std::int64_t count);

/// Returns a copy of the network's state.
nn::TensorMap snapshot(const nn::Module& network);
/// Copies a state into the network. Unlike `load_state`, this does not make it count as pretrained.
void put_back(nn::Module& network, const nn::TensorMap& state);

/// Throws if a weight or statistic is NaN or infinite.
void check_finite(const nn::TensorMap& state);

}  // namespace linnet::training
