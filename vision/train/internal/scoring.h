#pragma once

#include <linnet/scorer.h>
#include <linnet/train_hook.h>

#include <vector>

#include "vision/train/internal/distributed/process_group.h"

namespace linnet::training {

/// Joins batches along the first axis. Where the second differs, as a count of boxes does, the
/// shorter ones are padded with zeros.
Tensor join_batches(std::vector<Tensor> batches);

/// Returns a loader of the batches that are scored: in order, and with no augmentation.
data::Loader scoring_loader(const data::Dataset& dataset);

/// Returns the mean loss of a batch: `own` if there is one, and otherwise the task's.
Tensor loss_of(const Task& task, const LossFunction& own, const std::vector<Tensor>& outputs,
               const data::Batch& batch, const TaskModel& model);

/// Scores a model in two halves, between which the ranks pool their results. Shards are made of
/// whole batches, so they change no result.
class Scoring {
 public:
  /// It refers to the task, the dataset and the options.
  Scoring(const Task& task, TaskModel model, const data::Dataset& dataset,
          const ScoreOptions& options);

  /// `batches` stands in for those of `scoring_loader`, if it is given.
  void add_shard(data::Shard shard, const BatchFunction& batches = {});
  TaskScores finish(const distributed::ProcessGroup& group = {}) const;

 private:
  void add(const data::Batch& batch);

  const Task& task_;
  TaskModel model_;
  const data::Dataset& dataset_;
  const ScoreOptions& options_;
  std::vector<double> records_;  // For each image: its index, loss, count of values, and values.
  std::vector<data::Skipped> skipped_;
  std::vector<Tensor> outputs_;  // Kept only for a program's own metric.
  std::vector<Tensor> targets_;
};

}  // namespace linnet::training
