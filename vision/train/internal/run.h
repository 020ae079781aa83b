#pragma once

#include <linnet/loader.h>
#include <linnet/train_options.h>

#include <atomic>
#include <chrono>
#include <stop_token>
#include <utility>

#include "vision/train/internal/distributed/replica.h"
#include "vision/train/internal/early_stages.h"
#include "vision/train/internal/feature_cache.h"
#include "vision/train/internal/network.h"
#include "vision/train/internal/output_folder.h"
#include "vision/train/internal/report.h"
#include "vision/train/internal/run_optimizer.h"
#include "vision/train/internal/stored.h"

namespace linnet::training {

/// The folder is the one that was given or else the checkpoint's, and empty for a dataset.
using OpenData =
    std::function<data::Splits(const std::filesystem::path& folder, data::OpenOptions)>;

/// For options without a task: the one of this name, or without a name the one that suits the data.
using ChooseTask = std::function<std::shared_ptr<const Task>(
    const std::string& name, const std::filesystem::path& folder, const data::OpenOptions&)>;

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  double restart() {
    const Clock::time_point start = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// The checkpoint is the one record of a run. It is written first and the other files follow from
// it, so a resume can make up for a kill at any point.
//
// Every rank takes the same path through a run, so whatever depends on a clock, a stop request or
// the output folder is agreed first.
class Run {
 public:
  Run(const TrainOptions& given, std::filesystem::path folder, const OpenData& open_data,
      const ChooseTask& choose_task);
  TrainResult run(Trainer& trainer, const std::stop_token& stop);

  TrainOptions options;
  data::Splits splits;
  ModelInfo model_info;
  std::shared_ptr<nn::Module> model;
  bool resumed = false;
  std::atomic<bool> stop_requested = false;

 private:
  std::filesystem::path claim_output();
  void prepare(const OpenData& open_data, const ChooseTask& choose_task,
               const std::optional<Checkpoint>& checkpoint);
  void open_splits(const OpenData& open_data, const std::optional<ModelFile>& weights,
                   const std::optional<Checkpoint>& checkpoint);
  void settle_recipe(const ModelInfo& info, const std::optional<ModelFile>& weights,
                     const std::optional<Checkpoint>& checkpoint);
  void build_network(const ModelInfo& info, const std::optional<ModelFile>& weights);
  void open_feature_caches(data::LoaderOptions loading, bool is_new);
  void prepare_early_stages();
  void restore(const Checkpoint& checkpoint);

  bool train_epoch(Trainer& trainer);
  /// `layers` is the network or, for kept features, its head.
  void train_step(nn::Module& layers, const data::Batch& batch);
  StepReport step_report() const;
  void settle_batch_statistics();
  bool finish_epoch(Trainer& trainer);
  /// The network is as it was after so many epochs.
  std::optional<TaskScores> score_network(std::int64_t epochs, bool may_stop);
  /// Scores the last and the best epoch on the test set, once the run has made all its choices.
  void score_test_set();
  void note_best(const TaskScores& scores);
  const TaskScores& best_scores();
  /// Higher is better. Where the first metric is NaN, the loss decides.
  std::pair<bool, double> merit(const EpochReport& report) const;
  bool finished() const;
  // These two are of the current epoch.
  bool early_stages_are_frozen() const {
    return recipe_.freeze_early_stages && epoch() >= thawed_epochs_;
  }
  FrozenLayers frozen_layers_now() const;
  bool agree_to_stop() const { return group_.any("checking for a stop", stop_requested); }
  bool agree_to_checkpoint() const;
  void write_output(const std::function<void(const OutputFolder&)>& write) const;
  void save_checkpoint();
  void save_results(bool with_best);
  std::vector<data::Skipped> skipped() const;
  std::vector<data::Finding> findings() const;

  nn::Module& network() const { return *model; }
  const Task& task() const { return *options.task; }
  std::int64_t epoch() const { return std::ssize(progress_.epochs); }
  std::int64_t step() const { return epoch() * loader_->size() + progress_.batches; }
  std::int64_t steps() const { return recipe_.epochs * loader_->size(); }

  distributed::ProcessGroup group_;
  std::optional<distributed::Replica> replica_;
  std::optional<OutputFolder> output_;  // Only on rank 0.
  std::filesystem::path folder_;
  Recipe recipe_;
  Setup setup_;
  nn::Module* head_ = nullptr;
  FrozenLayers frozen_;
  FrozenLayers early_stages_;
  std::int64_t thawed_epochs_ = 0;  // Before those freeze, and the kept features hold.
  std::optional<data::Loader> loader_;
  std::optional<data::Loader> measuring_loader_;  // For batch norm's statistics.
  // For a frozen backbone, where it can be done: one for each view of the training images.
  std::vector<FeatureCache> train_features_;
  std::optional<FeatureCache> validation_features_;  // For frozen early stages too.
  std::optional<RunOptimizer> optimizer_;
  std::optional<Report> report_;
  Progress progress_;
  nn::TensorMap best_;
  TaskScores scores_;
  std::optional<TaskScores> best_scores_;  // After a resume, measured when first needed.
  std::optional<TestScores> test_scores_;
  Stopwatch since_checkpoint_;
  bool started_ = false;
  bool consistent_ = true;  // An exception may leave a step half taken.
};

}  // namespace linnet::training
