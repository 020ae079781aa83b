#pragma once

#include <linnet/loader.h>
#include <linnet/train_options.h>

#include <cstdint>
#include <vector>

#include "vision/train/internal/distributed/process_group.h"
#include "vision/train/internal/feature_cache.h"

namespace linnet::training {

/// Scores a model in two halves, between which the ranks pool their results. Shards are made of
/// whole batches, so they change no result.
class Scoring {
 public:
  /// It refers to all of these. Of `own`, it uses any loss and metric.
  Scoring(const Task& task, TaskModel model, const data::Dataset& dataset,
          const TrainOptions* own = nullptr);

  void add_shard(data::Shard shard, const EvaluateOptions& options);
  /// The same from kept features, where the model is just the rest of the network.
  void add_shard(data::Shard shard, const EvaluateOptions& options, FeatureCache& features);

  TaskScores finish(const distributed::ProcessGroup& group = {}) const;

 private:
  void add(const data::Batch& batch, const std::vector<std::int64_t>& indices);

  const Task& task_;
  TaskModel model_;
  const data::Dataset& dataset_;
  const LossFunction* loss_;
  const MetricOptions* metric_;
  std::vector<double> records_;  // For each image: its index, loss, count of values, and values.
  std::vector<data::Skipped> skipped_;
  std::vector<Tensor> outputs_;  // Kept only for a program's own metric.
  std::vector<Tensor> targets_;
};

/// All of a dataset, in this process. Leaves the network in evaluation mode.
TaskScores score(const Task& task, TaskModel model, const data::Dataset& dataset,
                 const EvaluateOptions& options);

}  // namespace linnet::training
