#pragma once

#include <linnet/task.h>

#include <cstdint>
#include <functional>
#include <string>

namespace linnet {

/// Returns the mean loss of a batch, from the network's output and the batch's `labels`.
using LossFunction = std::function<Tensor(const Tensor& outputs, const Tensor& targets)>;

/// A program's own measure, which then picks the best epoch.
struct MetricOptions {
  std::string name = {};
  /// Gets the outputs and targets of all the held-out images at once.
  std::function<double(const Tensor& outputs, const Tensor& targets)> function = {};
  bool lower_is_better = false;
};

struct ScoreOptions {
  /// Called after each batch with the images so far. It may throw to give up.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
  LossFunction loss = {};                  ///< Replaces the task's loss.
  MetricOptions metric = MetricOptions();  ///< Goes before the task's metrics.
};

/// Scores a model on every image of a dataset, and leaves its network in evaluation mode.
TaskScores score(const Task& task, const TaskModel& model, const data::Dataset& dataset,
                 const ScoreOptions& options = {});

}  // namespace linnet
