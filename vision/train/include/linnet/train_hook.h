#pragma once

#include <linnet/loader.h>
#include <linnet/module.h>
#include <linnet/random.h>

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

// Where a program changes what the Trainer does. Frozen layers, cached features, whitening, mixup
// and the weight average are built from these hooks.
namespace linnet {

/// One training step on one batch, as `TrainOptions::step` and a `TrainHook` receive it. The
/// Trainer's own step is:
///
///     step.backward(step.loss(step.forward()));
///     step.update();
class TrainStep {
 public:
  /// Runs the network on `batch`, and returns all its outputs.
  virtual std::vector<Tensor> forward() = 0;
  /// Returns the run's mean loss for these outputs and the batch's targets, as a scalar. After
  /// mixup or CutMix, it is the weighted mean of the losses for both sets of targets.
  virtual Tensor loss(const std::vector<Tensor>& outputs) = 0;
  /// Returns the run's mean loss for a network with a single output.
  Tensor loss(const Tensor& output) { return loss(std::vector{output}); }
  /// Adds the gradient of a mean loss to the parameters, averaged over the ranks and over the
  /// accumulated batches. A step must call it at least once, and the run reports the loss of the
  /// first call.
  virtual void backward(const Tensor& loss) = 0;
  /// Clears the gradients. The Trainer already does so before the first batch of each update.
  virtual void zero_grad() = 0;
  /// Clips the gradients if `TrainOptions::clip` is set, and steps the optimizer. It does nothing
  /// while more batches are to be accumulated.
  virtual void update() = 0;

  /// The layers that `forward` runs: the network, or what a hook has put in `EpochPlan::layers`.
  nn::Module& network;
  data::Batch batch = {};  ///< This rank's shard of the batch.
  /// After mixup or CutMix, the targets of the images that were mixed in.
  data::Batch mixed_with = {};
  /// The weight of `mixed_with` in the loss, from 0 to 1. It is 0 without mixup or CutMix.
  double mixed_share = 0;
  std::int64_t epoch = 0;  ///< The current epoch, from 0.
  /// How many optimizer updates came before this batch, over all epochs.
  std::int64_t updates = 0;
  double lr = 0;  ///< The learning rate that `update` uses, from the schedule.
  /// A random generator whose numbers depend only on the seed, the step and the rank.
  Generator generator;

 protected:
  /// Makes a step that trains `trained`, and draws its random numbers from `random`.
  TrainStep(nn::Module& trained, Generator random) : network(trained), generator(random) {}
  ~TrainStep() = default;
};

/// A function that returns an epoch's batch by its number, from 0.
using BatchFunction = std::function<data::Batch(std::int64_t number)>;

/// What one epoch trains and scores. Each `TrainHook` may edit it before the epoch starts.
struct EpochPlan {
  std::int64_t epoch = 0;  ///< The epoch that is being planned, from 0.
  /// The layers that the training steps run. They start as the whole network. A hook that caches
  /// the features of frozen layers puts the rest of the network here.
  nn::Module* layers = nullptr;
  /// Returns the training batches for `layers`. It starts as the run's loader.
  BatchFunction batches = {};
  /// The layers that validation runs. They start as the whole network.
  nn::Module* validation_layers = nullptr;
  /// Returns the batches for `validation_layers`. If it is empty, the validation set is loaded as
  /// usual.
  BatchFunction validation_batches = {};

  /// The only module to train, with everything outside it frozen. If it is null, all may train.
  nn::Module* trained_part = nullptr;
  /// Modules that neither train nor update their running statistics in this epoch.
  std::vector<nn::Module*> frozen_layers = {};
  /// Single parameters that do not train in this epoch.
  std::vector<Tensor> frozen_parameters = {};
  /// The number of training batches on which batch norm's running statistics are re-estimated
  /// before scoring. It starts at 6, or at 32 in the last epoch.
  std::int64_t batch_norm_batches = 0;
};

/// The base class for extending the Trainer's loop; add one to `TrainOptions::hooks`. Each function
/// does nothing by default. Under mpirun, every rank calls them at the same points.
class TrainHook {
 public:
  virtual ~TrainHook() = default;

  /// Edits an epoch's plan before the epoch starts. A resumed run may ask for an epoch again, or
  /// for an earlier one.
  virtual void plan_epoch(EpochPlan& /*plan*/) {}
  /// Runs before each training step, whose batch and learning rate it may change.
  virtual void before_step(TrainStep& /*step*/) {}
  /// Runs after each step that updates the weights.
  virtual void after_update(TrainStep& /*step*/) {}
  /// Runs after an epoch's last step. The weights that it leaves in the network are scored and
  /// saved.
  virtual void before_scoring(nn::Module& /*network*/) {}

  /// Returns the tensors that a checkpoint has to keep for this hook.
  virtual nn::TensorMap state() const { return {}; }
  /// Restores the tensors that `state` returned, when a run resumes.
  virtual void load_state(const nn::TensorMap& /*state*/) {}
};

}  // namespace linnet
