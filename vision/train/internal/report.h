#pragma once

#include <linnet/train_options.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace linnet::training {

/// How the models of the last and the best epoch do on the test set.
struct TestScores {
  TaskScores last;
  TaskScores best;
};

/// Draws report.html: one file with no script, which loads nothing else.
class Report {
 public:
  Report(ModelInfo info, const data::Splits& splits);

  /// Has the task draw its part, while the model is that of the best epoch.
  void draw_panels(const Task& task, const TaskModel& model, const TaskScores& scores);

  /// `best` are the scores of the best epoch.
  std::string html(const std::vector<EpochReport>& epochs, std::int64_t best_epoch,
                   const TaskScores& best, const std::optional<TestScores>& test,
                   const std::vector<data::Skipped>& skipped,
                   const std::vector<data::Finding>& findings) const;

 private:
  data::Image thumbnail(std::int64_t index);

  ModelInfo info_;
  std::int64_t train_images_;
  data::Dataset validation_;
  std::string panels_;
  std::map<std::int64_t, data::Image> thumbnails_;  // Most mistakes recur from epoch to epoch.
};

}  // namespace linnet::training
