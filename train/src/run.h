#pragma once

#include <linnet/loader.h>
#include <linnet/optimizer.h>
#include <linnet/trainer.h>

#include <atomic>
#include <chrono>
#include <utility>

#include "train/src/distributed/replica.h"
#include "train/src/output_folder.h"
#include "train/src/report.h"
#include "train/src/stored.h"

namespace linnet {
namespace training {

using OpenData = std::function<data::Splits(data::OpenOptions)>;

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

}  // namespace training

// The checkpoint is the one record of a run. It is written first and the other files follow from
// it, so a resume can make up for a kill at any point.
//
// Every rank takes the same path through a run, so whatever depends on a clock, a stop request or
// the output folder is agreed first.
class Trainer::Run {
 public:
  Run(const TrainOptions& given, const training::OpenData& open_data);
  TrainResult run(Trainer& trainer, const std::stop_token& stop);

  TrainOptions options;
  data::Splits splits;
  std::optional<Classifier> classifier;
  bool resumed = false;
  std::atomic<bool> stop_requested = false;

 private:
  std::filesystem::path claim_output();
  void prepare(const training::OpenData& open_data,
               const std::optional<training::Checkpoint>& checkpoint);
  void settle_recipe(const ModelInfo& info, const std::optional<training::ModelFile>& weights,
                     const std::optional<training::Checkpoint>& checkpoint);
  void build_network(const ModelInfo& info, const std::optional<training::ModelFile>& weights);
  void restore(const training::Checkpoint& checkpoint);

  bool train_epoch(Trainer& trainer);
  void train_step(const data::Batch& batch);
  StepReport step_report() const;
  bool finish_epoch(Trainer& trainer);
  bool evaluate_network(bool may_stop);
  bool agree_to_stop() const { return team_.any("checking for a stop", stop_requested); }
  bool agree_to_checkpoint() const;
  void write_output(const std::function<void(const training::OutputFolder&)>& write) const;
  void save_checkpoint();
  void save_results(bool with_best);
  std::vector<data::Skipped> skipped() const;

  nn::Module& network() const { return classifier->network(); }
  std::int64_t epoch() const { return std::ssize(progress_.epochs); }
  std::int64_t step() const { return epoch() * loader_->size() + progress_.batches; }
  std::int64_t steps() const { return recipe_.epochs * loader_->size(); }

  distributed::Team team_;
  std::optional<distributed::Replica> replica_;
  std::optional<training::OutputFolder> output_;  // Only on rank 0.
  training::Recipe recipe_;
  std::optional<data::Loader> loader_;
  std::optional<nn::AdamW> optimizer_;
  std::optional<training::Report> report_;
  training::Progress progress_;
  nn::TensorMap best_;
  Evaluation evaluation_;
  training::Stopwatch since_checkpoint_;
  bool started_ = false;
  bool consistent_ = true;  // An exception may leave a step half taken.
};

}  // namespace linnet
