// From options, data, weights and a checkpoint to a run that is ready for its next step.
#include <linnet/autograd.h>
#include <linnet/models.h>

#include "core/src/check.h"
#include "train/src/distributed/shared_run.h"
#include "train/src/network.h"
#include "train/src/pretrained.h"
#include "train/src/recipe.h"
#include "train/src/run.h"

namespace linnet {

Trainer::Run::Run(const TrainOptions& given, const training::OpenData& open_data)
    : options(given),
      team_(given.data_parallel ? distributed::Team::world() : distributed::Team()) {
  std::filesystem::path checkpoint_file;
  team_.together("claiming the output folder", [&] {
    training::check_options(options);
    if (team_.rank() == 0) checkpoint_file = claim_output();
  });
  const auto checkpoint = training::read_shared_checkpoint(team_, checkpoint_file);
  team_.together("preparing the run", [&] { prepare(open_data, checkpoint); });
  training::check_same_run(team_, classifier->info(), recipe_);
  replica_.emplace(team_, network(),
                   distributed::DataParallelOptions{.sync_batch_norm = options.sync_batch_norm});
}

void Trainer::Run::prepare(const training::OpenData& open_data,
                           const std::optional<training::Checkpoint>& checkpoint) {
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
                                                    .transform = options.transform,
                                                    .shard = team_.shard()});
  optimizer_.emplace(training::parameter_groups(network(), recipe_),
                     nn::AdamWOptions{.lr = recipe_.lr, .weight_decay = recipe_.weight_decay});
  report_.emplace(info, splits);
  if (checkpoint) restore(*checkpoint);
}

/// Returns the checkpoint to resume from, or an empty path.
std::filesystem::path Trainer::Run::claim_output() {
  if (options.out.empty()) return {};
  output_.emplace(options.out);
  if (options.resume && output_->has(training::kCheckpointFile)) {
    return output_->path(training::kCheckpointFile);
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
    if (!nn::load_pretrained(*built, weights->state,
                             {.new_classifier = !known.empty() && known != info.classes})) {
      // A random classifier would send noise down into the pretrained layers.
      const NoGrad no_grad;
      for (const Tensor& parameter : nn::find_classifier(*built).parameters()) parameter.zero_();
    }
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

}  // namespace linnet
