#pragma once

#include <linnet/module.h>
#include <linnet/task_scores.h>

#include <cstdint>
#include <filesystem>
#include <vector>

namespace linnet {

/// What one epoch of training achieved.
struct EpochReport {
  std::int64_t epoch = 0;  ///< From 1.
  double lr = 0;           ///< The learning rate of the epoch's last step.
  double train_loss = 0;
  double validation_loss = 0;
  double accuracy = 0;           ///< The metric of this name, or 0 if there is none.
  double balanced_accuracy = 0;  ///< The metric of this name, or 0 if there is none.
  double images_per_s = 0;       ///< The speed of the training steps, loading included.
  double seconds = 0;            ///< The time of the whole epoch, scoring included.
  /// The scores on the validation images. The first picks the best epoch.
  std::vector<TaskMetric> metrics = {};
};

/// The finished epochs of a run, and the weights of the best of them.
struct History {
  std::vector<EpochReport> epochs = {};
  std::int64_t best_epoch = 0;    ///< From 1, or 0 before the first epoch ends.
  nn::TensorMap best_state = {};  ///< A copy of its weights, for `Module::load_state`.
  bool lower_is_better = false;   ///< The direction of the first metric.
  double start_time = 0;          ///< When the run began, in seconds since 1970. `add` fills it in.

  /// Appends `report`, with its number and the validation `scores` filled in. If the first metric
  /// is the best so far, or equals that, it copies the network's weights and returns true. Where
  /// the metric is NaN, the loss decides, and where that is NaN too, the latest epoch is the best.
  bool add(EpochReport report, const TaskScores& scores, const nn::Module& network);
  /// Returns how many epochs have followed the first one that reached the best score.
  std::int64_t epochs_without_progress() const;

  /// Writes a line of JSON for each epoch.
  void save_metrics(const std::filesystem::path& path) const;
  /// Writes the epochs for TensorBoard, which reads any file with "tfevents" in its name.
  void save_events(const std::filesystem::path& path) const;
};

}  // namespace linnet
