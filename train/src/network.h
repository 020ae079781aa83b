#pragma once

#include <linnet/loader.h>
#include <linnet/module.h>
#include <linnet/optimizer.h>

#include <cstdint>
#include <vector>

#include "train/src/distributed/replica.h"
#include "train/src/stored.h"

// What a run does to its network, apart from the steps themselves.
namespace linnet::training {

std::vector<nn::ParameterGroup> parameter_groups(nn::Module& network, const Recipe& recipe);

/// While it lives the network trains, or with a frozen backbone only its classifier does.
/// Afterwards the network is thawed and in evaluation mode.
class TrainingMode {
 public:
  TrainingMode(nn::Module& network, bool freeze_backbone);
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
void measure_batch_statistics(distributed::Replica& replica, data::Loader& loader,
                              std::int64_t batches);

/// Throws if a weight or statistic is NaN or infinite.
void check_finite(const nn::TensorMap& state);

}  // namespace linnet::training
