// The epochs of a run.
#include <linnet/inference_model.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/model/internal/graph_network.h"
#include "vision/tasks/registry.h"
#include "vision/train/internal/scoring.h"
#include "vision/train/src/run.h"

namespace linnet::training {
namespace {

// Batch norm's statistics are estimated on so many batches before scoring. With two in place of
// six, a fine-tuned MobileNet scored 1.9 points lower.
constexpr std::int64_t kBatchNormBatches = 6;
constexpr std::int64_t kLastBatchNormBatches = 32;

// Leaves an evaluation early.
struct StopRequested {};

}  // namespace

TrainResult Run::run(Trainer& trainer) {
  if (!std::exchange(consistent_, false)) {
    fail("Trainer: an earlier run failed; carry on with a new Trainer that resumes");
  }
  if (!std::exchange(started_, true)) write_first_files();
  while (!finished()) {
    const EpochPlan plan = plan_epoch(epoch());
    if (!train_epoch(plan, trainer) || !finish_epoch(plan, trainer)) {
      save_checkpoint();
      break;
    }
  }
  // What the program's dataset and transform refer to may end once this call returns.
  loader_->stop_background_threads();
  measuring_loader_->stop_background_threads();
  stop_requested_ = false;
  consistent_ = true;
  return result();
}

EpochPlan Run::plan_epoch(std::int64_t number) {
  const auto load = [this, number](std::int64_t step) {
    const auto [pass, batch] = setup_.epoch.place(number, step);
    return loader_->load(pass, batch);
  };
  EpochPlan plan{.epoch = number,
                 .layers = &network(),
                 .batches = load,
                 .validation_layers = &network(),
                 .frozen_layers = frozen_,
                 .batch_norm_batches =
                     number + 1 == recipe().epochs ? kLastBatchNormBatches : kBatchNormBatches};
  for (const auto& entry : hooks_) entry.second->plan_epoch(plan);
  return plan;
}

bool Run::train_epoch(const EpochPlan& plan, Trainer& trainer) {
  if (agree_to_stop()) return false;
  Stopwatch watch;
  while (progress_.batches < epoch_steps()) {
    const bool has_updated = take_step(plan, note_skipped(plan.batches(progress_.batches)));
    progress_.seconds += watch.restart();
    if (recipe().on_step) recipe().on_step(step_report(), trainer);
    // A checkpoint holds no gradients, so none is written while they accumulate.
    if (!has_updated) continue;
    if (agree_to_stop()) return false;
    const bool is_due = output_ && since_checkpoint_.seconds() >= recipe().checkpoint_seconds;
    if (group_.any("checking the clock", is_due)) save_checkpoint();
  }
  return true;
}

bool Run::finish_epoch(const EpochPlan& plan, Trainer& trainer) {
  const Stopwatch watch;
  group_.together("checking the weights", [&] { check_finite(network().state()); });
  // A hook may swap the buffers for others, and the ranks have to agree on both sets.
  replica_->take_buffers_of_rank_0();
  for (const auto& entry : hooks_) entry.second->before_scoring(network());
  replica_->take_buffers_of_rank_0();
  const nn::TensorMap unmeasured = snapshot(network());
  const auto measured_batch = [&](std::int64_t batch) {
    // A hook's own layers take its own batches, which may be features.
    if (plan.layers != &network()) return plan.batches(batch % epoch_steps());
    return note_skipped(
        measuring_loader_->load(setup_.epoch.place(plan.epoch, epoch_steps() - 1).pass, batch));
  };
  measure_batch_statistics(*replica_, plan, measured_batch,
                           std::min(plan.batch_norm_batches, measuring_loader_->size()));
  // A stop here would have `before_scoring` called again, which a program's hook may not expect.
  std::optional<TaskScores> scored = score_epoch(plan, /*may_stop=*/recipe().hooks.empty());
  if (!scored) {
    put_back(network(), unmeasured);
    return false;
  }
  scores_ = std::move(*scored);
  info_ = tuned_by(scores_);
  if (holds_out() && !std::isfinite(scores_.loss)) {
    group_.fail_all(fmt::format(
        "Trainer: the held-out loss is infinite after epoch {}, so training has diverged",
        epoch() + 1));
  }

  const StepReport last = step_report();
  const bool is_best = history_.add({.lr = optimizer_->lr(),
                                     .train_loss = last.loss,
                                     .images_per_s = last.images_per_s,
                                     .seconds = progress_.seconds + watch.seconds()},
                                    scores_, network());
  progress_ = {};
  if (is_best) note_best(scores_);
  save_checkpoint();
  save_results(is_best);
  if (recipe().on_epoch) recipe().on_epoch(history_.epochs.back(), trainer);
  return true;
}

std::optional<TaskScores> Run::score_epoch(const EpochPlan& plan, bool may_stop) {
  if (!holds_out()) return unscored();
  const ModelInfo untuned = tuned_by({.confidence = {.temperature = 0}});
  own_.on_progress = [this, may_stop](auto, auto) {
    if (may_stop && stop_requested_) throw StopRequested();
  };
  const std::shared_ptr layers = scored_form(*plan.validation_layers);
  Scoring scoring(task(), {*layers, untuned}, setup_.splits.validation, own_);
  bool stopped = false;
  group_.together("scoring", [&] {
    try {
      scoring.add_shard(group_.shard(), plan.validation_batches);
    } catch (const StopRequested&) {
      stopped = true;
    }
  });
  if (group_.any("checking for a stop", stopped)) return {};
  return scoring.finish(group_);
}

TaskScores Run::unscored() const {
  TaskScores scores{.loss = NAN};
  for (const std::string& name : task().presenter().terms().metrics)
    scores.metrics.push_back({name, NAN});
  if (scores.metrics.empty()) scores.metrics.push_back({"score", NAN});
  // Without thresholds, scoring a test set would choose them on it.
  if (const double plain = task().recipe(setup_.splits.train).plain_threshold; plain > 0)
    scores.thresholds.assign(info_.classes.size(), plain);
  return scores;
}

std::shared_ptr<nn::Module> Run::scored_form(nn::Module& layers) const {
  // A program's own network or task may do what a session cannot.
  const bool is_built_in_model =
      &layers == &network() && !recipe().network && is_built_in(task().name());
  // Frozen early stages may be scored from their kept maps, and the size of the cache must not
  // change a score.
  if (!is_built_in_model || recipe().freeze_early_stages) return {setup_.network, &layers};
  return std::make_shared<GraphNetwork>(
      InferenceModel(setup_.network, info_, recipe().task).graph());
}

ModelInfo Run::tuned_by(const TaskScores& scores) const {
  ModelInfo tuned = info_;
  tuned.thresholds = scores.thresholds;
  tuned.confidence = scores.confidence;
  return tuned;
}

bool Run::finished() const {
  const bool has_stalled = recipe().patience > 0 && progress_.batches == 0 &&
                           history_.epochs_without_progress() >= recipe().patience;
  return epoch() == recipe().epochs || has_stalled;
}

}  // namespace linnet::training
