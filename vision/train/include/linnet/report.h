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

/// What a report shows beside the epochs.
struct ReportNotes {
  std::optional<TaskScores> test = {};  ///< The best epoch's scores on a test set.
  std::vector<data::Skipped> skipped = {};
  std::vector<data::Finding> findings = {};
};

/// Draws the report of a run: one HTML file with no script, which loads nothing else.
class Report {
 public:
  Report(ModelInfo info, const data::Splits& splits);

  /// Has the task draw its panels. Call it with the model and the validation scores of the best
  /// epoch.
  void set_best(const Task& task, const TaskModel& model, const TaskScores& scores);
  /// Replaces the file in one step. It needs at least one epoch, and a call of `set_best`.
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

/// Returns the HTML of the same report for one scoring of a dataset: without the epochs, and with
/// more of the mistakes. `subject` names the data in the heading.
std::string evaluation_report(const Task& task, const TaskModel& model,
                              const data::Dataset& dataset, const TaskScores& scores,
                              std::string_view subject);

}  // namespace linnet
