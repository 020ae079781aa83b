// The steps and epochs of a run, and what it saves.
#include "train/src/run.h"

#include <linnet/autograd.h>
#include <linnet/loss.h>
#include <linnet/mixed_precision.h>
#include <linnet/schedule.h>

#include <cmath>

#include "core/src/check.h"
#include "train/src/distributed/shared_run.h"
#include "train/src/inference.h"
#include "train/src/network.h"
#include "train/src/scores.h"

namespace linnet {
namespace {

// Leaves an evaluation early.
struct StopRequested {};

nn::TensorMap snapshot(nn::TensorMap state) {
  const NoGrad no_grad;
  for (auto& entry : state) entry.second = entry.second.clone();
  return state;
}

}  // namespace

TrainResult Trainer::Run::run(Trainer& trainer, const std::stop_token& stop) {
  if (!std::exchange(consistent_, false)) {
    fail("Trainer: an earlier run failed; carry on with a new Trainer that resumes");
  }
  if (!std::exchange(started_, true)) {
    // Saving at once finds an unwritable folder before any work, and ends an overwritten run.
    if (!resumed) save_checkpoint();
    if (epoch() == 0) {
      write_output([](const training::OutputFolder& output) { output.remove_results(); });
    } else if (progress_.batches == 0) {
      evaluate_network(/*may_stop=*/false);
      save_results(true);
    }
  }

  {
    const std::stop_callback on_stop(stop, [this] { stop_requested = true; });
    while (epoch() < recipe_.epochs) {
      if (!train_epoch(trainer) || !finish_epoch(trainer)) {
        save_checkpoint();
        break;
      }
    }
  }
  stop_requested = false;
  consistent_ = true;
  const bool finished = epoch() == recipe_.epochs;
  return {.finished = finished,
          .epochs = progress_.epochs,
          .best_epoch = progress_.best_epoch,
          .best_state = best_,
          .evaluation = finished ? evaluation_ : Evaluation{},
          .skipped = skipped()};
}

bool Trainer::Run::train_epoch(Trainer& trainer) {
  if (agree_to_stop()) return false;
  if (progress_.batches == loader_->size()) return true;
  loader_->seek(epoch(), progress_.batches);
  training::Stopwatch watch;
  for (const data::Batch& batch : *loader_) {
    train_step(batch);
    progress_.seconds += watch.restart();
    if (options.on_step) options.on_step(step_report(), trainer);
    if (agree_to_stop()) return false;
    if (agree_to_checkpoint()) save_checkpoint();
  }
  return true;
}

void Trainer::Run::train_step(const data::Batch& batch) {
  const training::TrainingMode mode(network(), recipe_.freeze_backbone);
  const nn::CosineSchedule schedule{recipe_.lr, steps(), recipe_.warmup_steps};
  optimizer_->set_lr(schedule(step()));
  optimizer_->zero_grad();
  // The run keeps its own random state, so what the program draws between steps changes nothing.
  set_random_state(progress_.random);
  const MixedPrecision precision(options.mixed_precision || mixed_precision_enabled());
  const ScopedBatchShare share(replica_->begin_batch(batch.labels.size(0)));
  const Tensor loss = cross_entropy(
      training::logits_of("Trainer", network(), batch.images, splits.train.classes().size()),
      batch.labels, {.label_smoothing = recipe_.label_smoothing});
  const double value = replica_->backward(loss);
  if (!std::isfinite(value)) {
    team_.fail_all(fmt::format(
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

StepReport Trainer::Run::step_report() const {
  const auto images = static_cast<double>(progress_.images);
  const double step_seconds = progress_.seconds / static_cast<double>(progress_.batches);
  double evaluation_seconds = 0;
  if (epoch() > 0) {
    const EpochReport& last = progress_.epochs.back();
    evaluation_seconds =
        last.seconds - static_cast<double>(splits.train.size()) / last.images_per_s;
  }
  return {.epoch = epoch() + 1,
          .step = step(),
          .steps = steps(),
          .loss = progress_.loss_sum / images,
          .images_per_s = images / progress_.seconds,
          .seconds_left = step_seconds * static_cast<double>(steps() - step()) +
                          evaluation_seconds * static_cast<double>(recipe_.epochs - epoch())};
}

bool Trainer::Run::finish_epoch(Trainer& trainer) {
  const training::Stopwatch watch;
  const nn::TensorMap trained = snapshot(network().state());
  team_.together("checking the weights", [&] { training::check_finite(trained); });
  if (!recipe_.freeze_backbone) {
    loader_->seek(epoch());
    training::measure_batch_statistics(*replica_, *loader_, epoch() + 1 == recipe_.epochs ? 32 : 6);
  }
  if (!evaluate_network(/*may_stop=*/true)) {
    network().load_state(trained);
    return false;
  }
  if (!std::isfinite(evaluation_.loss)) {
    team_.fail_all(fmt::format(
        "Trainer: the held-out loss is infinite after epoch {}, so training has diverged",
        epoch() + 1));
  }

  const StepReport last = step_report();
  const EpochReport report{.epoch = last.epoch,
                           .lr = optimizer_->lr(),
                           .train_loss = last.loss,
                           .validation_loss = evaluation_.loss,
                           .accuracy = evaluation_.accuracy(),
                           .balanced_accuracy = evaluation_.balanced_accuracy(),
                           .images_per_s = last.images_per_s,
                           .seconds = progress_.seconds + watch.seconds()};
  // Of equally good epochs, the later one has had more training.
  const bool is_best =
      epoch() == 0 ||
      report.balanced_accuracy >= progress_.epochs[progress_.best_epoch - 1].balanced_accuracy;
  if (is_best) best_ = snapshot(network().state());
  progress_ = {.epochs = std::move(progress_.epochs),
               .best_epoch = is_best ? report.epoch : progress_.best_epoch,
               .random = progress_.random};
  progress_.epochs.push_back(report);

  save_checkpoint();
  save_results(is_best);
  if (options.on_epoch) options.on_epoch(report, trainer);
  return true;
}

/// Returns false, and leaves the last evaluation as it is, if a stop cut it short on any rank.
bool Trainer::Run::evaluate_network(bool may_stop) {
  std::optional<training::Scores> scores;
  team_.together("scoring", [&] {
    try {
      scores = training::score(network(), splits.validation, team_.shard(),
                               {.on_progress = [&](auto, auto) {
                                 if (may_stop && stop_requested) throw StopRequested();
                               }});
    } catch (const StopRequested&) {
      scores.reset();
    }
  });
  if (team_.any("checking for a stop", !scores)) return false;
  evaluation_ = training::tally(team_, splits.validation, *scores);
  return true;
}

bool Trainer::Run::agree_to_checkpoint() const {
  return team_.any("checking the clock",
                   output_ && since_checkpoint_.seconds() >= options.checkpoint_seconds);
}

/// Runs `write` where the folder is, if there is one. A failure reaches every rank.
void Trainer::Run::write_output(
    const std::function<void(const training::OutputFolder&)>& write) const {
  team_.together("writing the output", [&] {
    if (output_) write(*output_);
  });
}

void Trainer::Run::save_checkpoint() {
  write_output([&](const training::OutputFolder& output) {
    const training::ModelFile model{classifier->info(), network().state()};
    training::check_finite(model.state);
    training::write_checkpoint(output.path(training::kCheckpointFile),
                               {model, optimizer_->state(), best_, recipe_, progress_});
  });
  since_checkpoint_.restart();
}

void Trainer::Run::save_results(bool with_best) {
  const std::vector<data::Skipped> all_skipped = skipped();
  write_output([&](const training::OutputFolder& output) {
    classifier->save(output.path(training::kModelFile));
    if (with_best) {
      training::write_model(output.path(training::kBestFile), {classifier->info(), best_});
    }
    output.write(training::kMetricsFile, training::metrics_lines(progress_.epochs));
    output.write(training::kReportFile,
                 report_->html(progress_.epochs, progress_.best_epoch, evaluation_, all_skipped));
  });
}

std::vector<data::Skipped> Trainer::Run::skipped() const {
  const std::vector<data::Skipped> in_training =
      training::gather_skipped(team_, loader_->skipped());
  std::vector<data::Skipped> all = splits.skipped;
  all.insert(all.end(), in_training.begin(), in_training.end());
  all.insert(all.end(), evaluation_.skipped.begin(), evaluation_.skipped.end());
  return all;
}

}  // namespace linnet
