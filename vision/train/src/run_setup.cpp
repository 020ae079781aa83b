// From options, data, weights and a checkpoint to a run that is ready for its next step.
#include <linnet/mixed_precision.h>
#include <linnet/models.h>
#include <linnet/runtime.h>

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "nn/internal/image_size.h"
#include "vision/data/internal/names.h"
#include "vision/data/internal/split_record.h"
#include "vision/train/distributed/shared_run.h"
#include "vision/train/internal/fingerprint.h"
#include "vision/train/internal/network.h"
#include "vision/train/internal/pretrained.h"
#include "vision/train/internal/run.h"
#include "vision/train/src/recipe.h"
#include "vision/train/src/whitening.h"

namespace linnet::training {

Run::Run(const TrainOptions& given, std::filesystem::path folder, const OpenData& open_data,
         const ChooseTask& choose_task)
    : options(given),
      group_(given.data_parallel ? distributed::ProcessGroup::world()
                                 : distributed::ProcessGroup()),
      folder_(std::move(folder)) {
  std::filesystem::path checkpoint_file;
  group_.together("claiming the output folder", [&] {
    check_options(options);
    if (group_.rank() == 0) checkpoint_file = claim_output();
  });
  const auto checkpoint = read_shared_checkpoint(group_, checkpoint_file);
  const bool bf16_is_faster = !group_.any("choosing the precision", !mixed_precision_is_faster());
  if (options.auto_precision &&
      (!checkpoint || std::ranges::count(options.pinned, "mixed_precision") > 0)) {
    options.mixed_precision = options.mixed_precision || bf16_is_faster;
  }
  // All ranks need one recipe, though only rank 0's weights count.
  const bool is_loaded = options.network && !loaded_parameters(*options.network).empty();
  if (group_.any("comparing the networks", !is_loaded) && is_loaded)
    options.network->set_loaded(false);
  group_.together("preparing the run", [&] { prepare(open_data, choose_task, checkpoint); });
  check_same_run(group_, model_info, recipe_);
  replica_.emplace(group_, network(),
                   distributed::DataParallelOptions{.sync_batch_norm = options.sync_batch_norm});
}

void Run::prepare(const OpenData& open_data, const ChooseTask& choose_task,
                  const std::optional<Checkpoint>& checkpoint) {
  if (checkpoint) options = inherit(options, *checkpoint);
  if (checkpoint && folder_.empty()) folder_ = checkpoint->setup.folder;
  if (options.threads > 0) set_num_threads(options.threads);
  if (!options.task) {
    options.task = choose_task(
        checkpoint ? checkpoint->model.info.task : "", folder_,
        {.folders_are_classes = options.folders_are_classes, .targets = options.targets});
  }
  if (checkpoint && checkpoint->model.info.task != task().name()) {
    fail("Trainer: cannot resume the run in {}: the task is {}, but was {}", options.out.string(),
         task().name(), checkpoint->model.info.task);
  }
  options.targets.kind = task().target_kind();

  std::optional<ModelFile> weights;
  const bool asks_for_grey = options.preprocessing.channels == 1;
  if (!options.weights.empty()) {
    options.weights = fetch_weights(options.weights, {options.model});
    weights = read_weights(options.weights, options.model, options.network != nullptr);
    options.model = weights->info.architecture;
    data::Preprocessing theirs = weights->info.preprocessing;
    // How a picture should be framed depends on what is asked of it.
    if (weights->info.task != task().name()) {
      theirs = {.channels = theirs.channels,
                .interpolation = theirs.interpolation,
                .mean = theirs.mean,
                .deviation = theirs.deviation,
                .range = theirs.range};
    }
    options.preprocessing = merge(options.preprocessing, theirs);
  } else if (!checkpoint && !options.network) {
    if (options.freeze_backbone) fail("Trainer: freeze_backbone needs weights to start from");
    if (options.model.empty()) options.model = "mobilenet_small";
  }

  if (!options.augment && sees_each_image_once(options)) options.augment = data::Augment::None;
  open_splits(open_data, weights, checkpoint);
  // Grey weights are widened for colour images, whose colours may be what the targets are about.
  if (weights && !asks_for_grey && !options.network &&
      std::ranges::count(splits.findings, "colour", &data::Finding::kind) > 0) {
    options.preprocessing.channels = 3;
    open_splits(open_data, weights, checkpoint);
  }
  options.validation_fraction = splits.validation_fraction;
  ModelInfo info{.architecture = options.model,
                 .classes = splits.train.classes(),
                 .preprocessing = splits.train.preprocessing(),
                 .split = splits.split,
                 .task = task().name(),
                 .targets = splits.targets,
                 .median_image = splits.median_image,
                 .largest_image = splits.largest_image};
  task().prepare(splits, info);
  if (checkpoint) info.thresholds = checkpoint->model.info.thresholds;
  if (checkpoint && !checkpoint->model.info.split.empty())
    info.split = checkpoint->model.info.split;
  if (weights && !checkpoint)
    info.split = data::SplitRecord::extend(info.split, weights->info.split);
  build_network(info, weights);
  settle_recipe(info, weights, checkpoint);
  if (recipe_.whiten && !checkpoint)
    whiten_stem(stem_weight(network()), splits.train, recipe_.seed);

  const data::LoaderOptions loading = {.batch_size = recipe_.batch_size,
                                       .shuffle = true,
                                       .augment = recipe_.augment,
                                       .balance = recipe_.balance,
                                       .seed = recipe_.seed,
                                       .transform = options.transform,
                                       .shard = group_.shard(),
                                       .alternate_flips = recipe_.alternate_flips,
                                       .shifts = recipe_.shifts,
                                       // The last fifth sees whole images, as the model will.
                                       .mosaic_epochs = recipe_.epochs * 4 / 5,
                                       .even_batches = recipe_.even_batches};
  loader_.emplace(epoch_images(splits), loading);
  measuring_loader_.emplace(epoch_images(splits), without_zoom(loading, splits.train));
  if (recipe_.views > 0) open_feature_caches(loading, !checkpoint);
  if (recipe_.freeze_early_stages) prepare_early_stages();
  optimizer_.emplace(network(), recipe_, options);
  report_.emplace(info, splits);
  if (checkpoint) restore(*checkpoint);
}

void Run::open_splits(const OpenData& open_data, const std::optional<ModelFile>& weights,
                      const std::optional<Checkpoint>& checkpoint) {
  std::string recorded = checkpoint ? checkpoint->model.info.split : "";
  if (checkpoint && recorded.empty()) recorded = data::kUnrecordedSplit;
  splits = open_data(
      folder_, {.preprocessing = options.preprocessing,
                .augment = options.augment,
                .validation_fraction = options.validation_fraction,
                .seed = options.seed,
                .split = recorded,
                .classes = checkpoint ? checkpoint->model.info.classes : std::vector<std::string>(),
                .cache_bytes = options.cache_bytes,
                .on_progress = options.on_open,
                .earlier_split = weights && !checkpoint ? weights->info.split : "",
                .folders_are_classes = options.folders_are_classes,
                .targets = options.targets});
  if (splits.train.target_kind() != task().target_kind()) {
    fail("Trainer: the data's targets are not of the kind that the task {} takes", task().name());
  }
  if (splits.train.preprocessing().resize == data::Resize::Tile &&
      task().target_kind() != data::TargetKind::Mask) {
    fail("Trainer: only masks can be cut into tiles");
  }
  if (splits.train.size() < 2 || splits.validation.size() == 0) {
    fail("Trainer: there are {} training and {} held-out images, but it needs at least 2 and 1",
         splits.train.size(), splits.validation.size());
  }

  const Size2d size = splits.train.preprocessing().size;
  const std::int64_t least = nn::least_image_side(options.model);
  if (const std::int64_t side = std::min(size.height, size.width); side < least) {
    if (options.preprocessing.size != Size2d()) {
      fail("Trainer: the image size is {}x{}, but {} needs {} pixels or more on each side",
           size.height, size.width, options.model, least);
    }
    options.preprocessing.size = {ceil_div(size.height * least, side),
                                  ceil_div(size.width * least, side)};
    return open_splits(open_data, weights, checkpoint);
  }

  // Numbered folders give a built-in model outputs of those numbers. A program's own network keeps
  // the labels of `data::open`, which the program may use beside it.
  if (!checkpoint && !options.network && !folder_.empty() &&
      task().target_kind() == data::TargetKind::Label &&
      data::are_numbers(splits.train.classes())) {
    splits.train = splits.train.with_classes(data::in_natural_order(splits.train.classes()));
    splits.validation = splits.validation.with_classes(splits.train.classes());
    splits.test = splits.test.with_classes(splits.train.classes());
  }

  if (options.balance) {
    std::erase_if(splits.findings, [](const auto& finding) { return finding.kind == "imbalance"; });
  }
  if (!weights) return;
  if (auto finding = unknown_preprocessing(options.weights, *weights, "the data")) {
    splits.findings.push_back(*finding);
  }
}

/// Returns the checkpoint to resume from, or an empty path.
std::filesystem::path Run::claim_output() {
  if (options.out.empty()) return {};
  output_.emplace(options.out);
  if (options.resume && output_->has(kCheckpointFile)) {
    return output_->path(kCheckpointFile);
  }
  if (!options.overwrite) output_->check_unused();
  return {};
}

void Run::settle_recipe(const ModelInfo& info, const std::optional<ModelFile>& weights,
                        const std::optional<Checkpoint>& checkpoint) {
  const nn::TensorMap pretrained = weights ? weights->state : loaded_parameters(network());
  // Those of Linnet may come from a run that was too short to settle the early stages.
  if (!options.freeze_early_stages && (!weights || weights->from_linnet))
    options.freeze_early_stages = false;
  recipe_ = make_recipe(options, splits, network(), pretrained);
  recipe_.head =
      head_names(network(), head_, !checkpoint && !pretrained.empty() && !options.freeze_backbone);
  setup_ = make_setup(options, folder_);
  if (checkpoint) {
    if (!checkpoint->recipe.head.empty()) recipe_.head = checkpoint->recipe.head;
    if (checkpoint->setup.start_time > 0) setup_.start_time = checkpoint->setup.start_time;
    setup_.replaces_weights = checkpoint->setup.replaces_weights;
    // No option sets these, and the starting weights need not be named again.
    recipe_.classifier_lr_scale = checkpoint->recipe.classifier_lr_scale;
    recipe_.warmup_steps = checkpoint->recipe.warmup_steps;
    recipe_.alternate_flips = checkpoint->recipe.alternate_flips;
    recipe_.shifts = checkpoint->recipe.shifts;
    recipe_.views = checkpoint->recipe.views;
    // Before version 3, Pascal VOC's boxes were read a pixel short, so their fingerprints differ.
    if (data::SplitRecord(info.split).version() < 3 && info.targets.layout == "voc") {
      recipe_.train_images = checkpoint->recipe.train_images;
      recipe_.validation_images = checkpoint->recipe.validation_images;
    }
    if (!weights) recipe_.weights = checkpoint->recipe.weights;
    std::vector<std::string> changes = conflicts(info, recipe_, *checkpoint);
    if (std::string edited = edited_masks(splits, checkpoint->masks); !edited.empty())
      changes.push_back(std::move(edited));
    if (const double was = checkpoint->setup.validation_fraction;
        was >= 0 && was != setup_.validation_fraction) {
      changes.push_back(
          fmt::format("validation_fraction is {}, but was {}", setup_.validation_fraction, was));
    }
    for (const data::Finding& finding : splits.findings) {
      if (finding.kind == "changed") changes.insert(changes.begin(), finding.message);
    }
    if (!changes.empty()) {
      fail("Trainer: cannot resume the run in {}: {}", options.out.string(),
           fmt::join(changes, "; "));
    }
  }
  options.preprocessing = info.preprocessing;
  options.augment = recipe_.augment;
  options.epochs = recipe_.epochs;
  options.batch_size = recipe_.batch_size;
  options.lr = recipe_.lr;
  options.optimizer = options.make_optimizer ? "" : recipe_.optimizer;
  options.whiten = recipe_.whiten;
  options.freeze_early_stages = recipe_.freeze_early_stages;
  options.even_batches = recipe_.even_batches;
}

void Run::build_network(const ModelInfo& info, const std::optional<ModelFile>& weights) {
  manual_seed(options.seed);
  std::shared_ptr<nn::Module> built = options.network;
  if (!built) {
    if (options.model.empty()) {
      fail("Trainer: the run in {} trains a program's own network, which a resume has to supply",
           options.out.string());
    }
    built = task().network(info);
  }
  head_ = task().head(*built);
  if (options.freeze_backbone && head_ == nullptr) {
    fail(
        "Trainer: freeze_backbone would leave nothing to train: the network has no Linear layer or "
        "other head");
  }
  if (weights) {
    const auto finding = start_from(*weights, *built, head_, info);
    if (finding) splits.findings.push_back(*finding);
  }
  frozen_ = frozen_layers(*built);
  built->eval();
  model = built;
  model_info = info;
  progress_.random = random_state();
}

void Run::open_feature_caches(data::LoaderOptions loading, bool is_new) {
  const auto* const linear = dynamic_cast<const nn::Linear*>(head_);
  if (linear == nullptr || linear != task().Task::head(network())) {
    recipe_.views = 0;
    return;
  }
  const Tensor& weight = linear->weight();
  const std::int64_t rows = recipe_.views * splits.train.size() + splits.validation.size();
  const auto row_bytes = weight.size(1) * static_cast<std::int64_t>(size_of(weight.dtype()));
  // A resume keeps to the run's choice, whatever its cache.
  if (is_new && rows * row_bytes > options.cache_bytes) recipe_.views = 0;
  // Each rank comes to need nearly all the features, which many ranks would not repay.
  const bool gains_nothing = recipe_.views == 1 && group_.size() >= recipe_.epochs;
  if (recipe_.views == 0 || gains_nothing) return;
  const std::optional<Cut> cut = cut_at_classifier(model, splits.validation);
  if (!cut) return;
  loading.shuffle = loading.balance = false;
  loading.shard = {};
  for (std::int64_t view = 0; view < recipe_.views; ++view) {
    // The first view is the one that the model will meet.
    loading.augment = view == 0 ? data::Augment::None : recipe_.augment;
    train_features_.emplace_back(*cut, splits.train, loading, view);
  }
  validation_features_.emplace(*cut, splits.validation);
}

void Run::prepare_early_stages() {
  const std::optional<EarlyStages> stages = EarlyStages::of(network());
  if (!stages) {
    fail(
        "Trainer: freeze_early_stages needs a network that is a Backbone with maps at three "
        "strides or more");
  }
  early_stages_ = stages->layers();
  thawed_epochs_ = EarlyStages::training_epochs(recipe_.epochs);
  const data::Preprocessing& input = splits.validation.preprocessing();
  if (stages->map_bytes(input.size) * splits.validation.size() > options.cache_bytes) return;
  if (const auto cut = stages->cut(zeros({1, input.channels, input.size.height, input.size.width})))
    validation_features_.emplace(*cut, splits.validation);
}

void Run::restore(const Checkpoint& checkpoint) {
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

}  // namespace linnet::training
