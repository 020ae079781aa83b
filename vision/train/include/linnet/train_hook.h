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

/// One batch of training. The Trainer's own step is
///
///     step.backward(step.loss(step.forward()));
///     step.update();
class TrainStep {
 public:
  /// Runs the network on the batch, and returns its outputs.
  virtual std::vector<Tensor> forward() = 0;
  /// Returns the run's mean loss for these outputs. After mixup or CutMix, it is the weighted mean
  /// of the losses for both sets of targets.
  virtual Tensor loss(const std::vector<Tensor>& outputs) = 0;
  Tensor loss(const Tensor& output) { return loss(std::vector{output}); }
  /// Adds the gradient of a mean loss to the parameters, averaged over the ranks and over the
  /// batches that are accumulated. The run reports the loss of a step's first call.
  virtual void backward(const Tensor& loss) = 0;
  /// Clears the gradients, which the Trainer itself does before the first batch of each update.
  virtual void zero_grad() = 0;
  /// Clips the gradients and steps the optimizer, unless more batches are to be accumulated.
  virtual void update() = 0;

  nn::Module& network;
  data::Batch batch = {};  ///< This rank's part of the batch.
  data::Batch mixed_with =
      {};                  ///< After mixup or CutMix, the targets of the images that were mixed in.
  double mixed_share = 0;  ///< The share of the loss that those targets have.
  std::int64_t epoch = 0;  ///< From 0.
  std::int64_t updates = 0;  ///< How many updates came before this batch, over all epochs.
  double lr = 0;             ///< The learning rate that `update` uses, from the schedule.
  Generator generator;  ///< Random numbers that depend only on the seed, the step and the rank.

 protected:
  TrainStep(nn::Module& trained, Generator random) : network(trained), generator(random) {}
  ~TrainStep() = default;
};

/// Returns the batch of this number, from 0, within an epoch.
using BatchFunction = std::function<data::Batch(std::int64_t number)>;

/// What an epoch trains and scores.
struct EpochPlan {
  std::int64_t epoch = 0;  ///< From 0.
  /// The layers that the steps run, and their batches. They start as the network and its loader. A
  /// hook that keeps the features of frozen layers gives those, and the rest of the network.
  nn::Module* layers = nullptr;
  BatchFunction batches = {};
  /// The layers that are scored, and what stands in for the validation set's batches, if anything.
  nn::Module* validation_layers = nullptr;
  BatchFunction validation_batches = {};

  nn::Module* trained_part = nullptr;           ///< If set, everything outside it is frozen.
  std::vector<nn::Module*> frozen_layers = {};  ///< They neither train nor update their statistics.
  std::vector<Tensor> frozen_parameters = {};
  /// On how many training batches batch norm's statistics are estimated afresh before scoring.
  std::int64_t batch_norm_batches = 0;
};

/// A part of a recipe. Under mpirun, every rank calls it at the same points.
class TrainHook {
 public:
  virtual ~TrainHook() = default;

  /// Edits an epoch's plan. A resume may ask for an epoch again, or for an earlier one.
  virtual void plan_epoch(EpochPlan& /*plan*/) {}
  /// Called before each step, whose batch and learning rate it may change.
  virtual void before_step(TrainStep& /*step*/) {}
  /// Called after each step that ends an update.
  virtual void after_update(TrainStep& /*step*/) {}
  /// Called when an epoch's steps are done. What it leaves in the network is scored and saved.
  virtual void before_scoring(nn::Module& /*network*/) {}

  /// Returns what a checkpoint has to keep for this hook.
  virtual nn::TensorMap state() const { return {}; }
  /// Takes that back when a run resumes.
  virtual void load_state(const nn::TensorMap& /*state*/) {}
};

}  // namespace linnet
