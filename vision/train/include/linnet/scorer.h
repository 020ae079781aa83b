#pragma once

#include <linnet/task.h>

#include <cstdint>
#include <functional>
#include <string>

namespace linnet {

/// A function that returns a batch's mean loss as a scalar, from the network's first output and
/// `data::Batch::labels`.
using LossFunction = std::function<Tensor(const Tensor& outputs, const Tensor& targets)>;

/// A metric of your own, which picks the best epoch in place of the task's first metric.
struct MetricOptions {
  /// The metric's name in logs and reports. It is needed if `function` is set.
  std::string name = {};
  /// Computes the metric from the first output [images, ...] and the labels [images, ...] of all
  /// the scored images at once.
  std::function<double(const Tensor& outputs, const Tensor& targets)> function = {};
  bool lower_is_better = false;  ///< Whether a lower value is better, as it is for an error.
};

/// The options of `score`.
struct ScoreOptions {
  /// Receives the number of images done, after each batch. It may throw to cancel.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
  LossFunction loss = {};  ///< A loss of your own, which replaces the task's.
  /// A metric of your own, which is listed before the task's metrics.
  MetricOptions metric = MetricOptions();
};

/// Scores a model on every image of a dataset, and leaves its network in evaluation mode. An empty
/// dataset, or targets of another kind than the task's, is an Error.
TaskScores score(const Task& task, const TaskModel& model, const data::Dataset& dataset,
                 const ScoreOptions& options = {});

}  // namespace linnet
