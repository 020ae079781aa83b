#pragma once

#include <linnet/layers.h>
#include <linnet/task.h>

#include <functional>
#include <memory>

#include "vision/train/hooks/feature_cache.h"
#include "vision/train/hooks/ridge.h"
#include "vision/train/src/epoch_length.h"

namespace linnet::training {

/// Trains the last Linear of a frozen, built-in network by ridge regression. The one epoch of such
/// a run changes no weight: its steps gather the features, and the solution follows them. Each pass
/// over the images is another view of them.
class SolvedHead final : public TrainHook {
 public:
  /// The features of an image take this many times their own size while the head is solved.
  static constexpr std::int64_t kCopiesOfFeatures = 4;

  SolvedHead(const std::shared_ptr<nn::Module>& network, ModelInfo info,
             std::shared_ptr<const Task> task, const data::Dataset& train, std::uint64_t seed);

  /// Solves the head on a sample of the training images, and returns the share of their targets'
  /// variance that it leaves unexplained when each is left out in turn.
  double try_on_sample(const std::function<void(std::int64_t, std::int64_t)>& on_progress);
  /// Makes the steps take this run's batches, though in a fixed order. It refers to the arguments.
  void follow(const Recipe& recipe, const EpochLength& epoch, data::Shard shard);

  /// Returns how many steps bring new features that the cache has room for.
  std::int64_t most_steps() const;
  /// Computes and keeps the features of a step, for all ranks' images.
  void gather(std::int64_t step) { features_of(step, *whole_batches_); }

  void plan_epoch(EpochPlan& plan) override;
  void before_step(TrainStep& step) override { step.lr = 0; }
  void before_scoring(nn::Module& /*network*/) override;

 private:
  data::Batch features_of(std::int64_t step, data::Loader& order);
  /// Fits the head to rows of features, of which the first are those of the plain view. It returns
  /// what `try_on_sample` does.
  double solve(const Tensor& features, const Tensor& labels);

  ModelInfo info_;
  std::shared_ptr<const Task> task_;
  nn::Linear& head_;
  data::Dataset shuffled_;  // The training images, any first part of which is a fair sample.
  std::vector<FeatureCache> views_;
  const Recipe* recipe_ = nullptr;
  const EpochLength* epoch_ = nullptr;
  // These load nothing, but say which images a batch has, and which of them are this rank's.
  std::optional<data::Loader> whole_batches_;
  std::optional<data::Loader> own_shards_;
};

}  // namespace linnet::training
