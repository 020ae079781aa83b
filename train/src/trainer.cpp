#include <linnet/autograd.h>
#include <linnet/loader.h>
#include <linnet/loss.h>
#include <linnet/models.h>
#include <linnet/optimizer.h>
#include <linnet/schedule.h>
#include <linnet/trainer.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/src/check.h"
#include "train/src/inference.h"
#include "train/src/network.h"
#include "train/src/output_folder.h"
#include "train/src/pretrained.h"
#include "train/src/recipe.h"
#include "train/src/report.h"
#include "train/src/stored.h"

namespace linnet {
namespace {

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

// Leaves an evaluation early.
struct StopRequested {};

nn::TensorMap snapshot(nn::TensorMap state) {
  const NoGrad no_grad;
  for (auto& entry : state) entry.second = entry.second.clone();
  return state;
}

}  // namespace

// The checkpoint is the one record of a run. It is written first and the other files follow from
// it, so a resume can make up for a kill at any point.
class Trainer::Run {
 public:
  Run(const TrainOptions& given, const OpenData& open_data);
  TrainResult run(const std::stop_token& stop);

  TrainOptions options;
  data::Splits splits;
  std::optional<Classifier> classifier;
  bool resumed = false;

 private:
  std::optional<training::Checkpoint> claim_output();
  void settle_recipe(const ModelInfo& info, const std::optional<training::ModelFile>& weights,
                     const std::optional<training::Checkpoint>& checkpoint);
  void build_network(const ModelInfo& info, const std::optional<training::ModelFile>& weights);
  void restore(const training::Checkpoint& checkpoint);

  bool train_epoch(const std::stop_token& stop);
  void train_step(const data::Batch& batch);
  StepReport step_report() const;
  bool finish_epoch(const std::stop_token& stop);
  void save_checkpoint();
  void save_results(bool with_best);
  std::vector<data::Skipped> skipped() const;

  nn::Module& network() const { return classifier->network(); }
  std::int64_t epoch() const { return std::ssize(progress_.epochs); }
  std::int64_t step() const { return epoch() * loader_->size() + progress_.batches; }
  std::int64_t steps() const { return recipe_.epochs * loader_->size(); }

  std::optional<training::OutputFolder> output_;
  training::Recipe recipe_;
  std::optional<data::Loader> loader_;
  std::optional<nn::AdamW> optimizer_;
  std::optional<training::Report> report_;
  training::Progress progress_;
  nn::TensorMap best_;
  Evaluation evaluation_;
  Stopwatch since_checkpoint_;
  bool started_ = false;
  bool consistent_ = true;  // An exception may leave a step half taken.
};

Trainer::Run::Run(const TrainOptions& given, const OpenData& open_data) : options(given) {
  training::check_options(options);
  const std::optional<training::Checkpoint> checkpoint = claim_output();
  if (checkpoint) options = training::inherit(options, *checkpoint);

  std::optional<training::ModelFile> weights;
  if (!options.weights.empty()) {
    weights = training::read_weights(options.weights, options.model, options.network != nullptr);
    options.model = weights->info.architecture;
    options.preprocessing = training::merge(options.preprocessing, weights->info.preprocessing);
  } else if (!checkpoint && !options.network) {
    if (options.freeze_backbone) fail("Trainer: freeze_backbone needs weights to start from");
    if (options.model.empty()) options.model = "mobilenet_small";
  }

  splits = open_data({.preprocessing = options.preprocessing,
                      .augment = options.augment,
                      .validation_fraction = options.validation_fraction,
                      .seed = options.seed,
                      .split = checkpoint ? checkpoint->model.info.split : "",
                      .cache_bytes = options.cache_bytes,
                      .on_progress = options.on_open});
  if (splits.train.size() < 2 || splits.validation.size() == 0) {
    fail("Trainer: there are {} training and {} held-out images, but it needs at least 2 and 1",
         splits.train.size(), splits.validation.size());
  }
  const ModelInfo info{options.model, splits.train.classes(), splits.train.preprocessing(),
                       splits.split};
  settle_recipe(info, weights, checkpoint);
  build_network(info, weights);

  loader_.emplace(splits.train, data::LoaderOptions{.batch_size = recipe_.batch_size,
                                                    .shuffle = true,
                                                    .augment = recipe_.augment,
                                                    .balance = recipe_.balance,
                                                    .seed = recipe_.seed,
                                                    .transform = options.transform});
  optimizer_.emplace(training::parameter_groups(network(), recipe_),
                     nn::AdamWOptions{.lr = recipe_.lr, .weight_decay = recipe_.weight_decay});
  report_.emplace(info, splits);
  if (checkpoint) restore(*checkpoint);
}

std::optional<training::Checkpoint> Trainer::Run::claim_output() {
  if (options.out.empty()) return {};
  output_.emplace(options.out);
  if (options.resume && output_->has(training::kCheckpointFile)) {
    return training::read_checkpoint(output_->path(training::kCheckpointFile));
  }
  if (!options.overwrite) output_->check_unused();
  return {};
}

void Trainer::Run::settle_recipe(const ModelInfo& info,
                                 const std::optional<training::ModelFile>& weights,
                                 const std::optional<training::Checkpoint>& checkpoint) {
  recipe_ = training::make_recipe(options, splits, weights);
  if (checkpoint) {
    // No option sets these, and the starting weights need not be named again.
    recipe_.classifier_lr_scale = checkpoint->recipe.classifier_lr_scale;
    recipe_.warmup_steps = checkpoint->recipe.warmup_steps;
    if (!weights) recipe_.weights = checkpoint->recipe.weights;
    const std::vector<std::string> conflicts = training::conflicts(info, recipe_, *checkpoint);
    if (!conflicts.empty()) {
      fail("Trainer: cannot resume the run in {}: {}", options.out.string(),
           fmt::join(conflicts, "; "));
    }
  }
  options.preprocessing = info.preprocessing;
  options.augment = recipe_.augment;
  options.epochs = recipe_.epochs;
  options.batch_size = recipe_.batch_size;
  options.lr = recipe_.lr;
}

void Trainer::Run::build_network(const ModelInfo& info,
                                 const std::optional<training::ModelFile>& weights) {
  manual_seed(recipe_.seed);
  std::shared_ptr<nn::Module> built = options.network;
  if (!built) {
    if (options.model.empty()) {
      fail("Trainer: the run in {} trains a program's own network, which a resume has to supply",
           options.out.string());
    }
    built = nn::create_model(options.model, {.classes = std::ssize(info.classes),
                                             .in_channels = info.preprocessing.channels});
  }
  if (weights) {
    const std::vector<std::string>& known = weights->info.classes;
    nn::load_pretrained(*built, weights->state,
                        {.new_classifier = !known.empty() && known != info.classes});
  }
  classifier.emplace(built, info);
  progress_.random = random_state();
}

void Trainer::Run::restore(const training::Checkpoint& checkpoint) {
  progress_ = checkpoint.progress;
  const bool has_best = progress_.best_epoch >= 1 && !checkpoint.best.empty();
  if (progress_.batches < 0 || progress_.batches > loader_->size() || step() > steps() ||
      progress_.best_epoch > epoch() || has_best != (epoch() > 0)) {
    fail("Trainer: the checkpoint in {} is damaged: it is at step {} of {}, with best epoch {}",
         options.out.string(), step(), steps(), progress_.best_epoch);
  }
  optimizer_->load_state(checkpoint.optimizer);
  network().load_state(checkpoint.model.state);
  best_ = checkpoint.best;
  resumed = true;
}

TrainResult Trainer::Run::run(const std::stop_token& stop) {
  if (!std::exchange(consistent_, false)) {
    fail("Trainer: an earlier run failed; carry on with a new Trainer that resumes");
  }
  if (!std::exchange(started_, true) && output_) {
    // Saving at once finds an unwritable folder before any work, and ends an overwritten run.
    if (!resumed) save_checkpoint();
    if (epoch() == 0) {
      output_->remove_results();
    } else if (progress_.batches == 0) {
      evaluation_ = evaluate(network(), splits.validation);
      save_results(true);
    }
  }

  while (epoch() < recipe_.epochs) {
    if (!train_epoch(stop) || !finish_epoch(stop)) {
      save_checkpoint();
      break;
    }
  }
  consistent_ = true;
  const bool finished = epoch() == recipe_.epochs;
  return {.finished = finished,
          .epochs = progress_.epochs,
          .best_epoch = progress_.best_epoch,
          .best_state = best_,
          .evaluation = finished ? evaluation_ : Evaluation{},
          .skipped = skipped()};
}

bool Trainer::Run::train_epoch(const std::stop_token& stop) {
  if (stop.stop_requested()) return false;
  if (progress_.batches == loader_->size()) return true;
  const training::TrainingMode mode(network(), recipe_.freeze_backbone);
  loader_->seek(epoch(), progress_.batches);
  Stopwatch watch;
  for (const data::Batch& batch : *loader_) {
    train_step(batch);
    progress_.seconds += watch.restart();
    if (options.on_step) options.on_step(step_report());
    if (stop.stop_requested()) return false;
    if (since_checkpoint_.seconds() >= options.checkpoint_seconds) save_checkpoint();
  }
  return true;
}

void Trainer::Run::train_step(const data::Batch& batch) {
  const nn::CosineSchedule schedule{recipe_.lr, steps(), static_cast<double>(recipe_.warmup_steps)};
  optimizer_->set_lr(schedule(step()));
  optimizer_->zero_grad();
  // The run keeps its own random state, so what the program draws between steps changes nothing.
  set_random_state(progress_.random);
  const Tensor loss = cross_entropy(
      training::logits_of("Trainer", network(), batch.images, splits.train.classes().size()),
      batch.labels, {.label_smoothing = recipe_.label_smoothing});
  const auto value = loss.item<double>();
  if (!std::isfinite(value)) {
    fail(
        "Trainer: the loss is {} at step {} of epoch {}, so training has diverged; try a learning "
        "rate below {}",
        std::isnan(value) ? "NaN" : "infinite", progress_.batches + 1, epoch() + 1, recipe_.lr);
  }
  loss.backward();
  optimizer_->step();

  progress_.random = random_state();
  ++progress_.batches;
  progress_.images += batch.labels.size(0);
  progress_.loss_sum += value * static_cast<double>(batch.labels.size(0));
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

bool Trainer::Run::finish_epoch(const std::stop_token& stop) {
  const Stopwatch watch;
  const nn::TensorMap trained = snapshot(network().state());
  training::check_finite(trained);
  if (!recipe_.freeze_backbone) {
    loader_->seek(epoch());
    training::measure_batch_statistics(network(), *loader_, epoch() + 1 == recipe_.epochs ? 32 : 6);
  }
  try {
    evaluation_ = evaluate(network(), splits.validation, {.on_progress = [&](auto, auto) {
                             if (stop.stop_requested()) throw StopRequested();
                           }});
  } catch (const StopRequested&) {
    network().load_state(trained);
    return false;
  }
  if (!std::isfinite(evaluation_.loss)) {
    fail("Trainer: the held-out loss is infinite after epoch {}, so training has diverged",
         epoch() + 1);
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
  if (options.on_epoch) options.on_epoch(report);
  return true;
}

void Trainer::Run::save_checkpoint() {
  if (!output_) return;
  const training::ModelFile model{classifier->info(), network().state()};
  training::check_finite(model.state);
  training::write_checkpoint(output_->path(training::kCheckpointFile),
                             {model, optimizer_->state(), best_, recipe_, progress_});
  since_checkpoint_.restart();
}

void Trainer::Run::save_results(bool with_best) {
  if (!output_) return;
  classifier->save(output_->path(training::kModelFile));
  if (with_best) {
    training::write_model(output_->path(training::kBestFile), {classifier->info(), best_});
  }
  output_->write(training::kMetricsFile, training::metrics_lines(progress_.epochs));
  output_->write(training::kReportFile,
                 report_->html(progress_.epochs, progress_.best_epoch, evaluation_, skipped()));
}

std::vector<data::Skipped> Trainer::Run::skipped() const {
  std::vector<data::Skipped> all = splits.skipped;
  all.insert(all.end(), loader_->skipped().begin(), loader_->skipped().end());
  all.insert(all.end(), evaluation_.skipped.begin(), evaluation_.skipped.end());
  return all;
}

Trainer::Trainer(const std::filesystem::path& folder, const TrainOptions& options)
    : run_(std::make_unique<Run>(
          options, [&](const data::OpenOptions& open) { return data::open(folder, open); })) {}

Trainer::Trainer(const data::Dataset& dataset, const TrainOptions& options)
    : run_(std::make_unique<Run>(options, [&](data::OpenOptions open) {
        open.preprocessing = training::merge(open.preprocessing, dataset.preprocessing());
        return data::split(dataset, open);
      })) {}

Trainer::Trainer(const data::Dataset& train, const data::Dataset& validation,
                 const TrainOptions& options)
    : run_(std::make_unique<Run>(options, [&](const data::OpenOptions& open) {
        if (train.classes() != validation.classes()) {
          fail("Trainer: the training images have the classes {}, but the held-out ones {}",
               train.classes(), validation.classes());
        }
        const data::Preprocessing preprocessing =
            data::complete(training::merge(open.preprocessing, train.preprocessing()), train);
        return data::Splits{.train = train.with(preprocessing),
                            .validation = validation.with(preprocessing),
                            .augment = open.augment ? *open.augment : data::suggest_augment(train)};
      })) {}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

TrainResult Trainer::run(const std::stop_token& stop) { return run_->run(stop); }
const Classifier& Trainer::classifier() const { return *run_->classifier; }
const data::Splits& Trainer::data() const { return run_->splits; }
const TrainOptions& Trainer::options() const { return run_->options; }
bool Trainer::resumed() const { return run_->resumed; }

}  // namespace linnet
