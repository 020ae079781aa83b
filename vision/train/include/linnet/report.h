#pragma once

#include <linnet/history.h>
#include <linnet/task.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace linnet {

/// What a training report shows besides the epochs.
struct ReportNotes {
  std::optional<TaskScores> test = {};       ///< The best epoch's scores on a test set.
  std::vector<data::Skipped> skipped = {};   ///< The files that were left out.
  std::vector<data::Finding> findings = {};  ///< The warnings to show.
};

/// Draws the report of a training run: one self-contained HTML file without scripts.
class Report {
 public:
  /// Starts a report for this model and data.
  Report(ModelInfo info, const data::Splits& splits);

  /// Records the best epoch's validation scores, and has the task draw its panels with that epoch's
  /// model.
  void set_best(const Task& task, const TaskModel& model, const TaskScores& scores);
  /// Writes the HTML file, atomically. It is an Error if the history has no epoch, or if `set_best`
  /// has not been called.
  void save(const std::filesystem::path& path, const History& history,
            const ReportNotes& notes = {}) const;

 private:
  data::Image thumbnail(std::int64_t index);

  ModelInfo info_;
  std::int64_t train_images_;
  data::Dataset validation_;
  TaskScores best_;
  std::string panels_;
  std::map<std::int64_t, data::Image> thumbnails_;  // Most mistakes recur from epoch to epoch.
};

/// Returns the HTML of a report on one evaluation of a dataset. It is like a training report,
/// without the epochs and with more of the mistakes. `subject` names the data in the heading.
std::string evaluation_report(const Task& task, const TaskModel& model,
                              const data::Dataset& dataset, const TaskScores& scores,
                              std::string_view subject);

}  // namespace linnet
