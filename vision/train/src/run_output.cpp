// What a run saves and returns.
#include "vision/train/distributed/shared_run.h"
#include "vision/train/internal/intervals.h"
#include "vision/train/internal/scoring.h"
#include "vision/train/internal/stored.h"
#include "vision/train/src/run.h"

namespace linnet::training {

void Run::write_first_files() {
  // Saving at once finds an unwritable folder before any work, and ends an overwritten run.
  if (!resumed_) save_checkpoint();
  if (epoch() == 0) {
    write_output([](const OutputFolder& output) { output.remove_results(); });
  } else if (progress_.batches == 0) {
    scores_ = *score_epoch(plan_epoch(epoch() - 1), /*may_stop=*/false);
    save_results(true);
  }
}

/// Runs `write` where the folder is, if there is one. A failure reaches every rank.
void Run::write_output(const std::function<void(const OutputFolder&)>& write) const {
  group_.together("writing the output", [&] {
    if (output_) write(*output_);
  });
}

void Run::save_checkpoint() {
  write_output([&](const OutputFolder& output) {
    Checkpoint checkpoint{info_,   network().state(), optimizer_->state(), history_,
                          random_, progress_,         setup_.digests,      setup_.settings};
    for (const auto& [prefix, hook] : hooks_) {
      for (const auto& [name, tensor] : hook->state()) checkpoint.extra[prefix + name] = tensor;
    }
    checkpoint.save(output.path(kCheckpointFile));
  });
  since_checkpoint_.restart();
}

void Run::save_results(bool with_best) {
  if (finished() && setup_.splits.scored_part == data::Part::Test) score_test_set();
  const ReportNotes shown = notes();
  const TaskScores& best = best_scores();
  write_output([&](const OutputFolder& output) {
    write_model(output.path(kModelFile), {info_, network().state()});
    if (with_best) write_model(output.path(kBestFile), {tuned_by(best), history_.best_state});
    history_.save_metrics(output.path(kMetricsFile));
    history_.save_events(output.path(kEventsFile));
    report_->save(output.path(kReportFile), history_, shown);
  });
}

void Run::note_best(const TaskScores& scores) {
  best_scores_ = scores;
  write_output([&](const OutputFolder&) { report_->set_best(task(), {network(), info_}, scores); });
}

const TaskScores& Run::best_scores() {
  if (!best_scores_) {
    const nn::TensorMap latest = snapshot(network());
    put_back(network(), history_.best_state);
    note_best(*score_epoch(plan_epoch(history_.best_epoch - 1), /*may_stop=*/false));
    put_back(network(), latest);
  }
  return *best_scores_;
}

void Run::score_test_set() {
  own_.on_progress = {};
  const auto score_with = [&](const ModelInfo& tuned) {
    const std::shared_ptr layers = scored_form(network());
    Scoring scoring(task(), {*layers, tuned}, setup_.splits.test, own_);
    group_.together("scoring the test set", [&] { scoring.add_shard(group_.shard()); });
    return scoring.finish(group_);
  };
  const ModelInfo best_info = tuned_by(best_scores());
  best_test_scores_ = test_scores_ = score_with(tuned_by(scores_));
  if (history_.best_epoch == epoch()) return;
  const nn::TensorMap latest = snapshot(network());
  put_back(network(), history_.best_state);
  best_test_scores_ = score_with(best_info);
  put_back(network(), latest);
}

data::Batch Run::note_skipped(data::Batch batch) {
  for (const data::Skipped& each : batch.skipped) skipped_.emplace(each.name, each.cause);
  return batch;
}

ReportNotes Run::notes() const {
  ReportNotes notes{best_test_scores_, setup_.splits.skipped, setup_.splits.findings};
  std::vector<data::Skipped> mine;
  mine.reserve(skipped_.size());
  for (const auto& [name, cause] : skipped_) mine.push_back({name, cause});
  std::ranges::copy(gather_skipped(group_, mine), std::back_inserter(notes.skipped));
  std::ranges::copy(scores_.skipped, std::back_inserter(notes.skipped));
  if (!finished() || !holds_out()) return notes;
  for (const data::Finding& finding : task().review(scores_, recipe().augment)) {
    // Thresholds flatter only the images that chose them.
    if (!test_scores_ || finding.kind != "thresholds") notes.findings.push_back(finding);
  }
  return notes;
}

TrainResult Run::result() {
  const ReportNotes noted = notes();
  TrainResult result{.finished = finished(),
                     .epochs = history_.epochs,
                     .best_epoch = history_.best_epoch,
                     .best_state = history_.best_state,
                     .skipped = noted.skipped,
                     .findings = noted.findings};
  if (!result.finished) return result;
  result.evaluation = test_scores_.value_or(scores_);
  result.best_scores = best_test_scores_ ? *best_test_scores_ : best_scores();
  const data::Dataset& scored = test_scores_ ? setup_.splits.test : setup_.splits.validation;
  add_bootstrap_interval(result.evaluation, task(), scored, info_);
  if (history_.best_epoch == epoch()) {
    result.best_scores = result.evaluation;
  } else {
    add_bootstrap_interval(result.best_scores, task(), scored, info_);
  }
  return result;
}

}  // namespace linnet::training
