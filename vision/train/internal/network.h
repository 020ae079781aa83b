#pragma once

#include <linnet/loader.h>
#include <linnet/module.h>

#include <cstdint>
#include <vector>

#include "vision/train/internal/distributed/replica.h"
#include "vision/train/internal/stored.h"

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
/// Those that neither hold the head nor are within it.
FrozenLayers layers_outside(nn::Module& network, nn::Module& head);

/// While it lives the network trains but for its frozen layers and a whitening one, or with a
/// frozen backbone only its head does. Afterwards the network is thawed and in evaluation
/// mode.
class TrainingMode {
 public:
  TrainingMode(nn::Module& network, nn::Module* head, const FrozenLayers& frozen,
               const Recipe& recipe);
  ~TrainingMode();
  TrainingMode(const TrainingMode&) = delete;
  TrainingMode& operator=(const TrainingMode&) = delete;

 private:
  nn::Module& network_;
  std::vector<Tensor> frozen_;
};

/// Sets the running statistics of batch norm to their plain average over the loader's next
/// batches. The moving average describes the weights of some ten steps ago and, early on, mostly
/// its own starting value: enough to put a good network at chance. All ranks get those of the
/// whole batches.
void measure_batch_statistics(distributed::Replica& replica, const FrozenLayers& frozen,
                              data::Loader& loader, std::int64_t batches);

/// Throws if a weight or statistic is NaN or infinite.
void check_finite(const nn::TensorMap& state);

}  // namespace linnet::training
