#pragma once

#include <linnet/report.h>

#include <atomic>
#include <map>
#include <utility>

#include "vision/train/internal/distributed/replica.h"
#include "vision/train/internal/network.h"
#include "vision/train/internal/output_folder.h"
#include "vision/train/src/run_optimizer.h"
#include "vision/train/src/setup.h"

namespace linnet::training {

// The checkpoint is the one record of a run. It is written first and the other files follow from
// it, so a resume can make up for a kill at any point.
//
// Every rank takes the same path through a run, so whatever depends on a clock, a stop request or
// the output folder is agreed first.
class Run {
 public:
  Run(const TrainOptions& options, const DataSource& source);
  TrainResult run(Trainer& trainer);

  const RunSetup& setup() const { return setup_; }
  /// Returns the model's record, with the thresholds of the latest epoch.
  const ModelInfo& info() const { return info_; }
  bool resumed() const { return resumed_; }
  void request_stop() { stop_requested_ = true; }

 private:
  // run_start.cpp
  std::filesystem::path claim_output(const TrainOptions& options);
  void make_loaders_and_optimizer();
  void add_hooks(bool is_new);
  void restore(const Checkpoint& checkpoint);

  // run_timing.cpp
  /// Gives the recipe the length that fits its `time`. `asked` has the caller's own options.
  void plan_time(const TrainOptions& asked, const TimeBudget& budget);
  /// Takes a few steps, undoes them, and returns the seconds of one.
  double time_steps(const TimeBudget& budget);
  /// Returns the costs of all but the steps on this rank, from scoring a few images.
  TimeCosts time_scoring();

  // run_loop.cpp
  EpochPlan plan_epoch(std::int64_t number);
  bool train_epoch(const EpochPlan& plan, Trainer& trainer);
  bool finish_epoch(const EpochPlan& plan, Trainer& trainer);
  /// Returns none if a stop cut it short on any rank.
  std::optional<TaskScores> score_epoch(const EpochPlan& plan, bool may_stop);
  /// Returns the scores of an epoch where no image is held out: metrics that are NaN.
  TaskScores unscored() const;
  /// Returns the layers to score: a session of a built-in model, and otherwise themselves.
  std::shared_ptr<nn::Module> scored_form(nn::Module& layers) const;
  bool finished() const;
  bool agree_to_stop() const { return group_.any("checking for a stop", stop_requested_); }

  // run_step.cpp
  class Step;
  /// Returns whether the step ended an update.
  bool take_step(const EpochPlan& plan, data::Batch batch);
  StepReport step_report() const;

  // run_output.cpp
  /// Does what is due before the first step of this process.
  void write_first_files();
  void write_output(const std::function<void(const OutputFolder&)>& write) const;
  void save_checkpoint();
  void save_results(bool with_best);
  /// Records the scores of the weights that the network has now, as the best.
  void note_best(const TaskScores& scores);
  const TaskScores& best_scores();
  /// Scores the last and the best epoch on the test set, once the run has made all its choices.
  void score_test_set();
  data::Batch note_skipped(data::Batch batch);
  ReportNotes notes() const;
  TrainResult result();

  /// Returns the model's record with what these scores have chosen: thresholds and a temperature.
  ModelInfo tuned_by(const TaskScores& scores) const;

  const Recipe& recipe() const { return setup_.recipe; }
  const Task& task() const { return *recipe().task; }
  nn::Module& network() const { return *setup_.network; }
  bool holds_out() const { return setup_.splits.validation.size() > 0; }
  std::int64_t epoch() const { return std::ssize(history_.epochs); }
  std::int64_t epoch_steps() const { return setup_.epoch.steps; }
  std::int64_t step() const { return epoch() * epoch_steps() + progress_.batches; }
  std::int64_t steps() const { return recipe().epochs * epoch_steps(); }
  std::int64_t updates_per_epoch() const { return 1 + (epoch_steps() - 1) / recipe().accumulate; }

  distributed::ProcessGroup group_;
  std::optional<OutputFolder> output_;  // Only on rank 0.
  RunSetup setup_;
  ModelInfo info_;
  FrozenLayers frozen_;  // Those that the program has frozen.
  std::optional<distributed::Replica> replica_;
  std::optional<data::Loader> loader_;
  std::optional<data::Loader> measuring_loader_;  // For batch norm's statistics.
  std::optional<RunOptimizer> optimizer_;
  ScoreOptions own_;  // The one copy of the program's loss and metric, which may have state.
  // Each hook, with the prefix of its state in a checkpoint.
  std::vector<std::pair<std::string, std::shared_ptr<TrainHook>>> hooks_;

  History history_;
  EpochProgress progress_;
  // The run keeps its own random state, so what the program draws between steps changes nothing.
  RandomState random_;
  std::optional<Report> report_;
  TaskScores scores_;
  std::optional<TaskScores> best_scores_;  // After a resume, measured when first needed.
  std::optional<TaskScores> test_scores_;
  std::optional<TaskScores> best_test_scores_;
  std::map<std::string, std::string> skipped_;  // The cause for each image that failed in training.

  Stopwatch since_checkpoint_;
  std::atomic<bool> stop_requested_ = false;
  bool resumed_ = false;
  bool started_ = false;
  bool consistent_ = true;  // An exception may leave a step half taken.
};

}  // namespace linnet::training
