#pragma once

#include <linnet/layers.h>
#include <linnet/task.h>

#include <functional>
#include <memory>

#include "vision/train/hooks/feature_cache.h"
#include "vision/train/hooks/ridge.h"

namespace linnet::training {

/// Trains the last Linear of a frozen, built-in network by ridge regression. The one epoch of such
/// a run changes no weight: its steps gather the features, and the solution follows them.
class SolvedHead final : public TrainHook {
 public:
  /// The features of an image take this many times their own size while the head is solved.
  static constexpr std::int64_t kCopiesOfFeatures = 4;

  SolvedHead(const std::shared_ptr<nn::Module>& network, ModelInfo info,
             std::shared_ptr<const Task> task, const data::Dataset& train, std::uint64_t seed);

  /// Solves the head on a sample of the training images, and returns the share of their targets'
  /// variance that it leaves unexplained when each is left out in turn.
  double try_on_sample(const std::function<void(std::int64_t, std::int64_t)>& on_progress);
  /// Makes the steps take batches as a loader with these options does, though in a fixed order.
  void batch_as(const data::LoaderOptions& loading);

  void plan_epoch(EpochPlan& plan) override;
  void before_step(TrainStep& step) override { step.lr = 0; }
  void before_scoring(nn::Module& /*network*/) override { solve(shuffled_.size()); }

 private:
  /// Fits the head to the first images, and returns what `try_on_sample` does.
  double solve(std::int64_t images);

  ModelInfo info_;
  std::shared_ptr<const Task> task_;
  nn::Linear& head_;
  data::Dataset shuffled_;  // The training images, any first part of which is a fair sample.
  FeatureCache features_;
  std::optional<data::Loader> order_;  // It loads nothing, but says which images a batch has.
};

}  // namespace linnet::training
