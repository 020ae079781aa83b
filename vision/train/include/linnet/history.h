#pragma once

#include <linnet/module.h>
#include <linnet/task_scores.h>

#include <cstdint>
#include <filesystem>
#include <vector>

namespace linnet {

/// The losses, metrics and timing of one finished epoch.
struct EpochReport {
  std::int64_t epoch = 0;  ///< The epoch's number, from 1.
  double lr = 0;           ///< The learning rate of the epoch's last step.
  double train_loss = 0;   ///< The mean loss over the epoch's training images.
  /// The mean loss over the validation images, or NaN if there are none.
  double validation_loss = 0;
  /// The validation accuracy from 0 to 1, or 0 if the task has no such metric.
  double accuracy = 0;
  /// The mean recall of the classes in validation, from 0 to 1, or 0 if the task has no such
  /// metric.
  double balanced_accuracy = 0;
  double images_per_s = 0;  ///< The training images per second, including loading but not scoring.
  double seconds = 0;       ///< The seconds that the whole epoch took, including scoring.
  /// The validation metrics. The first one picks the best epoch.
  std::vector<TaskMetric> metrics = {};
};

/// The finished epochs of a run, and the weights of the best of them.
struct History {
  std::vector<EpochReport> epochs = {};  ///< A report for each finished epoch, in order.
  /// The number of the best epoch, from 1. It is 0 until an epoch ends.
  std::int64_t best_epoch = 0;
  /// A copy of the best epoch's weights, for `nn::Module::load_state`.
  nn::TensorMap best_state = {};
  bool lower_is_better = false;  ///< Whether a lower value of the first metric is better.
  double start_time = 0;  ///< When the run began, in seconds since 1970. `add` sets it if it is 0.

  /// Appends `report`, with its number and the validation `scores` filled in. If the first metric
  /// is at least as good as the best so far, it copies the network's weights and returns true. If
  /// the metric is NaN the loss decides, and if that is NaN too, the latest epoch is the best.
  bool add(EpochReport report, const TaskScores& scores, const nn::Module& network);
  /// Returns how many epochs have followed the first one that reached the best score, for early
  /// stopping.
  std::int64_t epochs_without_progress() const;

  /// Writes a file with one line of JSON for each epoch.
  void save_metrics(const std::filesystem::path& path) const;
  /// Writes the epochs for TensorBoard, which reads any file with "tfevents" in its name.
  void save_events(const std::filesystem::path& path) const;
};

}  // namespace linnet
