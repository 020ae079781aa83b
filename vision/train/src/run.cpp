// The steps and epochs of a run, and what it saves.
#include "vision/train/internal/run.h"

#include <linnet/autograd.h>
#include <linnet/mixed_precision.h>
#include <linnet/schedule.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/train/distributed/shared_run.h"
#include "vision/train/internal/fingerprint.h"
#include "vision/train/internal/network.h"
#include "vision/train/internal/scoring.h"
#include "vision/train/src/tensorboard.h"

namespace linnet::training {
namespace {

// Leaves an evaluation early.
struct StopRequested {};

nn::TensorMap snapshot(nn::TensorMap state) {
  const NoGrad no_grad;
  for (auto& entry : state) entry.second = entry.second.clone();
  return state;
}

/// Unlike `load_state`, this does not make the network count as pretrained.
void put_back(nn::Module& network, const nn::TensorMap& state) {
  const NoGrad no_grad;
  for (const auto& [name, value] : network.state()) value.copy_(state.at(name));
}

}  // namespace

TrainResult Run::run(Trainer& trainer, const std::stop_token& stop) {
  if (!std::exchange(consistent_, false)) {
    fail("Trainer: an earlier run failed; carry on with a new Trainer that resumes");
  }
  if (!std::exchange(started_, true)) {
    // Saving at once finds an unwritable folder before any work, and ends an overwritten run.
    if (!resumed) save_checkpoint();
    if (epoch() == 0) {
      write_output([](const OutputFolder& output) { output.remove_results(); });
    } else if (progress_.batches == 0) {
      scores_ = *score_network(epoch(), /*may_stop=*/false);
      save_results(true);
    }
  }

  {
    const std::stop_callback on_stop(stop, [this] { stop_requested = true; });
    while (!finished()) {
      if (!train_epoch(trainer) || !finish_epoch(trainer)) {
        save_checkpoint();
        break;
      }
    }
  }
  stop_requested = false;
  consistent_ = true;
  TrainResult result{.finished = finished(),
                     .epochs = progress_.epochs,
                     .best_epoch = progress_.best_epoch,
                     .best_state = best_,
                     .skipped = skipped(),
                     .findings = findings()};
  if (!result.finished) return result;
  result.evaluation = test_scores_ ? test_scores_->last : scores_;
  result.best_scores = test_scores_ ? test_scores_->best : best_scores();
  return result;
}

std::pair<bool, double> Run::merit(const EpochReport& report) const {
  const double value = report.metrics[0].value;
  if (std::isnan(value)) return {false, -report.validation_loss};
  return {true, options.metric.lower_is_better ? -value : value};
}

bool Run::finished() const {
  if (epoch() == recipe_.epochs) return true;
  if (options.patience == 0 || progress_.batches > 0) return false;
  // From the first epoch with the best score: equalling it is no progress.
  const auto best = std::ranges::max_element(
      progress_.epochs, {}, [this](const EpochReport& each) { return merit(each); });
  return progress_.epochs.end() - best > options.patience;
}

FrozenLayers Run::frozen_layers_now() const {
  FrozenLayers layers = frozen_;
  if (early_stages_are_frozen())
    layers.insert(layers.end(), early_stages_.begin(), early_stages_.end());
  return layers;
}

bool Run::train_epoch(Trainer& trainer) {
  if (agree_to_stop()) return false;
  if (progress_.batches == loader_->size()) return true;
  Stopwatch watch;
  const auto take_step = [&](nn::Module& layers, const data::Batch& batch) {
    train_step(layers, batch);
    progress_.seconds += watch.restart();
    if (options.on_step) options.on_step(step_report(), trainer);
    if (agree_to_stop()) return false;
    if (agree_to_checkpoint()) save_checkpoint();
    return true;
  };
  if (!train_features_.empty()) {
    FeatureCache& features = train_features_[epoch() % train_features_.size()];
    while (progress_.batches < loader_->size()) {
      const data::Batch batch =
          features.batch(loader_->planned_indices(epoch(), progress_.batches));
      if (!take_step(features.rest(), batch)) return false;
    }
    return true;
  }
  loader_->seek(epoch(), progress_.batches);
  for (const data::Batch& batch : *loader_) {
    if (!take_step(network(), batch)) return false;
  }
  return true;
}

void Run::train_step(nn::Module& layers, const data::Batch& batch) {
  const TrainingMode mode(network(), head_, frozen_layers_now(), recipe_);
  const nn::CosineSchedule schedule{recipe_.lr, steps(), recipe_.warmup_steps};
  optimizer_->begin_step(schedule(step()));
  // The run keeps its own random state, so what the program draws between steps changes nothing.
  set_random_state(progress_.random);
  const MixedPrecision precision(options.mixed_precision || mixed_precision_enabled());
  const ScopedBatchShare share(replica_->begin_batch(batch.labels.size(0)));
  const TaskModel trained{layers, model_info, recipe_.label_smoothing};
  const Tensor outputs = trained(batch.images);
  const Tensor loss = options.loss ? options.loss(outputs, batch.labels)
                                   : task().loss(outputs, batch.labels, trained);
  const double value = replica_->backward(loss);
  if (!std::isfinite(value)) {
    group_.fail_all(fmt::format(
        "Trainer: the loss is {} at step {} of epoch {}, so training has diverged; try a learning "
        "rate below {}",
        std::isnan(value) ? "NaN" : "infinite", progress_.batches + 1, epoch() + 1, recipe_.lr));
  }
  optimizer_->step();

  progress_.random = random_state();
  ++progress_.batches;
  progress_.images += batch_share().total;
  progress_.loss_sum += value * static_cast<double>(batch_share().total);
}

StepReport Run::step_report() const {
  const auto images = static_cast<double>(progress_.images);
  const double step_seconds = progress_.seconds / static_cast<double>(progress_.batches);
  double evaluation_seconds = 0;
  if (epoch() > 0) {
    const EpochReport& last = progress_.epochs.back();
    evaluation_seconds = last.seconds - static_cast<double>(loader_->size()) * images /
                                            static_cast<double>(progress_.batches) /
                                            last.images_per_s;
    evaluation_seconds = std::max(evaluation_seconds, 0.0);
  }
  return {.epoch = epoch() + 1,
          .step = step(),
          .steps = steps(),
          .loss = progress_.loss_sum / images,
          .images_per_s = images / progress_.seconds,
          .seconds_left = step_seconds * static_cast<double>(steps() - step()) +
                          evaluation_seconds * static_cast<double>(recipe_.epochs - epoch())};
}

void Run::settle_batch_statistics() {
  const bool is_last = epoch() + 1 == recipe_.epochs;
  // The moving averages then start from measured values, and the early layers do not drift.
  if (early_stages_are_frozen() && !is_last && options.patience == 0)
    return replica_->take_buffers_of_rank_0();
  measuring_loader_->seek(epoch());
  measure_batch_statistics(
      *replica_, recipe_.freeze_backbone ? layers_outside(network(), *head_) : frozen_layers_now(),
      *measuring_loader_, is_last ? 32 : 6);
}

bool Run::finish_epoch(Trainer& trainer) {
  const Stopwatch watch;
  const nn::TensorMap trained = snapshot(network().state());
  group_.together("checking the weights", [&] { check_finite(trained); });
  settle_batch_statistics();
  std::optional<TaskScores> scored = score_network(epoch() + 1, /*may_stop=*/true);
  if (!scored) {
    put_back(network(), trained);
    return false;
  }
  scores_ = std::move(*scored);
  model_info.thresholds = scores_.thresholds;
  if (!std::isfinite(scores_.loss)) {
    group_.fail_all(fmt::format(
        "Trainer: the held-out loss is infinite after epoch {}, so training has diverged",
        epoch() + 1));
  }

  const StepReport last = step_report();
  EpochReport report{.epoch = last.epoch,
                     .lr = optimizer_->lr(),
                     .train_loss = last.loss,
                     .validation_loss = scores_.loss,
                     .images_per_s = last.images_per_s,
                     .seconds = progress_.seconds + watch.seconds()};
  set_metrics(report, scores_.metrics);
  // Of equally good epochs, the later one has had more training.
  const bool is_best =
      epoch() == 0 || merit(report) >= merit(progress_.epochs[progress_.best_epoch - 1]);
  if (is_best) {
    best_ = snapshot(network().state());
    note_best(scores_);
  }
  progress_ = {.epochs = std::move(progress_.epochs),
               .best_epoch = is_best ? report.epoch : progress_.best_epoch,
               .random = progress_.random};
  progress_.epochs.push_back(report);

  save_checkpoint();
  save_results(is_best);
  if (options.on_epoch) options.on_epoch(report, trainer);
  return true;
}

/// None if a stop cut it short on any rank.
std::optional<TaskScores> Run::score_network(std::int64_t epochs, bool may_stop) {
  const bool has_features = validation_features_ && epochs >= thawed_epochs_;
  ModelInfo untuned = model_info;
  untuned.thresholds.clear();
  Scoring scoring(task(), {has_features ? validation_features_->rest() : network(), untuned},
                  splits.validation, &options);
  bool stopped = false;
  group_.together("scoring", [&] {
    try {
      const EvaluateOptions watch = {.on_progress = [&](auto, auto) {
        if (may_stop && stop_requested) throw StopRequested();
      }};
      has_features ? scoring.add_shard(group_.shard(), watch, *validation_features_)
                   : scoring.add_shard(group_.shard(), watch);
    } catch (const StopRequested&) {
      stopped = true;
    }
  });
  if (group_.any("checking for a stop", stopped)) return {};
  return scoring.finish(group_);
}

void Run::score_test_set() {
  const auto score_with = [&](const std::vector<double>& thresholds) {
    ModelInfo tuned = model_info;
    tuned.thresholds = thresholds;
    Scoring scoring(task(), {network(), tuned}, splits.test, &options);
    group_.together("scoring the test set", [&] { scoring.add_shard(group_.shard(), {}); });
    return scoring.finish(group_);
  };
  const std::vector<double> best_thresholds = best_scores().thresholds;
  const TaskScores last = score_with(scores_.thresholds);
  test_scores_ = {last, last};
  if (progress_.best_epoch == epoch()) return;
  const nn::TensorMap latest = snapshot(network().state());
  put_back(network(), best_);
  test_scores_->best = score_with(best_thresholds);
  put_back(network(), latest);
}

/// The network has the best weights.
void Run::note_best(const TaskScores& scores) {
  best_scores_ = scores;
  write_output([&](const OutputFolder&) {
    report_->draw_panels(task(), {network(), model_info}, scores);
  });
}

const TaskScores& Run::best_scores() {
  if (!best_scores_) {
    const nn::TensorMap latest = snapshot(network().state());
    network().load_state(best_);
    note_best(*score_network(progress_.best_epoch, /*may_stop=*/false));
    network().load_state(latest);
  }
  return *best_scores_;
}

bool Run::agree_to_checkpoint() const {
  return group_.any("checking the clock",
                    output_ && since_checkpoint_.seconds() >= options.checkpoint_seconds);
}

/// Runs `write` where the folder is, if there is one. A failure reaches every rank.
void Run::write_output(const std::function<void(const OutputFolder&)>& write) const {
  group_.together("writing the output", [&] {
    if (output_) write(*output_);
  });
}

void Run::save_checkpoint() {
  write_output([&](const OutputFolder& output) {
    const ModelFile model{model_info, network().state()};
    check_finite(model.state);
    write_checkpoint(output.path(kCheckpointFile), {model, optimizer_->state(), best_, recipe_,
                                                    progress_, setup_, mask_digests(splits)});
  });
  since_checkpoint_.restart();
}

void Run::save_results(bool with_best) {
  if (finished() && splits.scored_part == data::Part::Test) score_test_set();
  const std::vector<data::Skipped> all_skipped = skipped();
  const TaskScores& best = best_scores();
  write_output([&](const OutputFolder& output) {
    write_model(output.path(kModelFile), {model_info, network().state()});
    if (with_best) {
      ModelFile file{model_info, best_};
      file.info.thresholds = best.thresholds;
      write_model(output.path(kBestFile), file);
    }
    output.write(kMetricsFile, metrics_lines(progress_.epochs));
    output.extend(kEventsFile, tensorboard_events(progress_.epochs, setup_.start_time));
    output.write(kReportFile, report_->html(progress_.epochs, progress_.best_epoch, best,
                                            test_scores_, all_skipped, findings()));
  });
}

std::vector<data::Skipped> Run::skipped() const {
  std::vector<data::Skipped> mine = loader_->skipped();
  const auto add = [&](const std::vector<data::Skipped>& more) {
    for (const data::Skipped& each : more) {
      if (std::ranges::count(mine, each.name, &data::Skipped::name) == 0) mine.push_back(each);
    }
  };
  add(measuring_loader_->skipped());
  for (const FeatureCache& view : train_features_) add(view.skipped());
  const std::vector<data::Skipped> in_training = gather_skipped(group_, mine);
  std::vector<data::Skipped> all = splits.skipped;
  all.insert(all.end(), in_training.begin(), in_training.end());
  all.insert(all.end(), scores_.skipped.begin(), scores_.skipped.end());
  return all;
}

std::vector<data::Finding> Run::findings() const {
  std::vector<data::Finding> all = splits.findings;
  for (const data::Finding& finding :
       finished() ? task().review(scores_, recipe_.augment) : std::vector<data::Finding>()) {
    // Thresholds flatter only the images that chose them.
    if (!test_scores_ || finding.kind != "thresholds") all.push_back(finding);
  }
  return all;
}

}  // namespace linnet::training
