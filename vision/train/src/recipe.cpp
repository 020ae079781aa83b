#include "vision/train/src/recipe.h"

#include <linnet/arithmetic.h>
#include <linnet/loader.h>
#include <linnet/norm_layers.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include <ctime>
#include <numeric>
#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/image/internal/geometry.h"
#include "vision/train/internal/early_stages.h"
#include "vision/train/internal/fingerprint.h"
#include "vision/train/internal/pretrained.h"
#include "vision/train/src/whitening.h"

namespace linnet::training {
namespace {

constexpr std::int64_t kDefaultEpochs = 10;
constexpr std::int64_t kMaxEpochs = 1'000'000;
// A shorter run does not overfit, and shifts only slow its learning.
constexpr std::int64_t kLeastEpochsForShifts = 6;
constexpr std::int64_t kEpochsPerView = 10;
// Longer runs with frozen early stages have not been compared.
constexpr std::int64_t kMostStepsForFreezing = 500;
// The later stages have to make up for the frozen ones.
constexpr double kRateWithFreezing = 1.4;

// The median, over the kernels and matrices, of their root mean square.
double typical_size(const nn::TensorMap& weights) {
  std::vector<double> sizes;
  for (const auto& [name, tensor] : weights) {
    if (tensor.dim() < 2 || !is_floating(tensor.dtype())) continue;
    const auto size = sqrt(mean(tensor * tensor)).item<double>();
    if (std::isnormal(size)) sizes.push_back(size);
  }
  if (sizes.empty()) return 0.1;
  std::ranges::sort(sizes);
  return sizes[sizes.size() / 2];
}

// With frozen early stages, other models were worse at telling blur from noise.
bool bears_freezing(std::string_view model) {
  return model.starts_with("mobilenetv2") || model.starts_with("mobilenetv3") ||
         model.starts_with("efficientnet");
}

// Large batches suit many small images. Few images need the steps, and large ones the memory.
std::int64_t default_batch_size(const data::Dataset& train) {
  const Size2d size = train.preprocessing().size;
  return size.height * size.width <= std::int64_t{64} * 64 && train.size() >= 5000 ? 128 : 32;
}

/// Calls `visit(name, field of TrainOptions, value in the checkpoint)`.
template <typename Visit>
void for_each_setting(const Checkpoint& checkpoint, const Visit& visit) {
  const Recipe& recipe = checkpoint.recipe;
  const Setup& setup = checkpoint.setup;
  visit("epochs", &TrainOptions::epochs, recipe.epochs);
  visit("batch_size", &TrainOptions::batch_size, recipe.batch_size);
  visit("even_batches", &TrainOptions::even_batches, recipe.even_batches);
  visit("lr", &TrainOptions::lr, recipe.lr);
  visit("weight_decay", &TrainOptions::weight_decay, recipe.weight_decay);
  visit("label_smoothing", &TrainOptions::label_smoothing, recipe.label_smoothing);
  visit("balance", &TrainOptions::balance, recipe.balance);
  visit("freeze_backbone", &TrainOptions::freeze_backbone, recipe.freeze_backbone);
  visit("freeze_early_stages", &TrainOptions::freeze_early_stages, recipe.freeze_early_stages);
  visit("optimizer", &TrainOptions::optimizer, recipe.optimizer);
  visit("whiten", &TrainOptions::whiten, recipe.whiten);
  visit("seed", &TrainOptions::seed, recipe.seed);
  visit("folders_are_classes", &TrainOptions::folders_are_classes, setup.folders_are_classes);
  visit("validation_fraction", &TrainOptions::validation_fraction, setup.validation_fraction);
  visit("mixed_precision", &TrainOptions::mixed_precision, setup.mixed_precision);
  visit("sync_batch_norm", &TrainOptions::sync_batch_norm, setup.sync_batch_norm);
  visit("patience", &TrainOptions::patience, setup.patience);
  visit("threads", &TrainOptions::threads, setup.threads);
  visit("cache_bytes", &TrainOptions::cache_bytes, setup.cache_bytes);
}

bool weights_lie_in_output(const TrainOptions& options) {
  std::error_code missing;
  const std::filesystem::path weights = std::filesystem::weakly_canonical(options.weights, missing);
  return !options.weights.empty() &&
         (std::filesystem::equivalent(weights, options.out, missing) ||
          std::filesystem::equivalent(weights.parent_path(), options.out, missing));
}

}  // namespace

void check_options(const TrainOptions& options) {
  const auto check = [](std::string_view name, auto value, bool valid, std::string_view range) {
    if (!valid) fail("Trainer: {} is {}, but must be {}", name, value, range);
  };
  const auto check_not_negative = [&](std::string_view name, double value) {
    check(name, value, value >= 0 && std::isfinite(value), "finite and not negative");
  };
  check("epochs", options.epochs, options.epochs >= 0 && options.epochs <= kMaxEpochs,
        fmt::format("in [0, {}]", kMaxEpochs));
  check("batch_size", options.batch_size, options.batch_size >= 0, "0 or more");
  check_not_negative("lr", options.lr);
  check_not_negative("weight_decay", options.weight_decay);
  check("label_smoothing", options.label_smoothing,
        options.label_smoothing >= 0 && options.label_smoothing <= 1, "in [0, 1]");
  check("checkpoint_seconds", options.checkpoint_seconds, options.checkpoint_seconds >= 0,
        "0 or more");
  check("patience", options.patience, options.patience >= 0, "0 or more");
  check("optimizer", options.optimizer,
        options.optimizer.empty() || options.optimizer == "adamw" || options.optimizer == "muon",
        "adamw or muon");
  if (options.whiten.value_or(false) && (!options.weights.empty() || options.freeze_backbone)) {
    fail(
        "Trainer: whiten would replace the first layer of the weights; it is for training from "
        "scratch");
  }
  if (options.freeze_early_stages.value_or(false) && options.freeze_backbone)
    fail("Trainer: give either freeze_early_stages or freeze_backbone, not both");
  check("threads", options.threads, options.threads >= 0, "0 or more");
  std::vector<std::string_view> settings;
  const Checkpoint blank;
  for_each_setting(blank,
                   [&](std::string_view name, auto, const auto&) { settings.push_back(name); });
  for (const std::string& name : options.pinned) {
    check("a pinned name", name, std::ranges::count(settings, name) > 0,
          fmt::format("one of {}", fmt::join(settings, ", ")));
  }
  if (options.network && !options.model.empty()) {
    fail("Trainer: give either the model {} or a network, not both", options.model);
  }
  if (options.make_optimizer && !options.optimizer.empty()) {
    fail("Trainer: give either the optimizer {} or make_optimizer, not both", options.optimizer);
  }
  if (options.metric.name.empty() == static_cast<bool>(options.metric.function)) {
    fail("Trainer: a metric needs both a name and a function");
  }
  if (options.resume && options.out.empty()) fail("Trainer: resume needs an output folder");
}

TrainOptions inherit(TrainOptions options, const Checkpoint& checkpoint) {
  const ModelInfo& info = checkpoint.model.info;
  if (options.model.empty() && !options.network) options.model = info.architecture;
  options.preprocessing = merge(options.preprocessing, info.preprocessing);
  if (!options.augment) options.augment = checkpoint.recipe.augment;
  if (!options.freeze_early_stages) options.freeze_early_stages = false;
  options.targets = merge(options.targets, info.targets);
  const TrainOptions defaults;
  for_each_setting(checkpoint, [&](std::string_view name, auto field, auto recorded) {
    if (options.*field == defaults.*field && std::ranges::count(options.pinned, name) == 0) {
      options.*field = std::move(recorded);
    }
  });
  if (options.validation_fraction < 0) options.validation_fraction.reset();
  // The checkpoint holds what has become of them, and the file may be the run's own by now.
  if (checkpoint.setup.replaces_weights && !checkpoint.recipe.weights.empty() &&
      weights_lie_in_output(options)) {
    options.weights.clear();
  }
  return options;
}

Setup make_setup(const TrainOptions& options, const std::filesystem::path& folder) {
  return {.folder = folder.empty() ? "" : std::filesystem::absolute(folder).string(),
          .folders_are_classes = options.folders_are_classes,
          .validation_fraction = options.validation_fraction.value_or(-1),
          .mixed_precision = options.mixed_precision,
          .sync_batch_norm = options.sync_batch_norm,
          .patience = options.patience,
          .threads = options.threads,
          .cache_bytes = options.cache_bytes,
          .replaces_weights = weights_lie_in_output(options),
          .start_time = static_cast<double>(std::time(nullptr))};
}

bool sees_each_image_once(const TrainOptions& options) {
  return options.freeze_backbone && !data::is_spatial(options.task->target_kind()) &&
         !options.network && !options.transform &&
         (options.epochs > 0 ? options.epochs : kDefaultEpochs) <= kEpochsPerView;
}

data::LoaderOptions without_zoom(data::LoaderOptions loading, const data::Dataset& images) {
  const data::Geometry geometry(images.preprocessing(), loading.augment, loading.shuffle,
                                images.target_kind());
  if (geometry.zooms && !data::is_spatial(images.target_kind()))
    loading.augment = data::Augment::None;
  return loading;
}

data::Dataset epoch_images(const data::Splits& splits) {
  const data::Preprocessing& input = splits.train.preprocessing();
  if (input.resize != data::Resize::Tile) return splits.train;
  const auto area = [](Size2d size) { return static_cast<double>(size.height * size.width); };
  std::vector<std::int64_t> indices;
  for (std::int64_t i = 0; i < splits.train.size(); ++i) {
    const std::vector<double>& counts = splits.train.values(i);
    const bool is_counted = splits.train.target_kind() == data::TargetKind::Mask && !counts.empty();
    const double pixels =
        is_counted ? std::reduce(counts.begin(), counts.end()) : area(splits.median_image);
    const double tiles = pixels * input.tile_scale * input.tile_scale / area(input.size);
    indices.insert(indices.end(), std::max(1LL, std::llround(tiles)), i);
  }
  return splits.train.subset(indices);
}

Recipe make_recipe(const TrainOptions& options, const data::Splits& splits, nn::Module& network,
                   const nn::TensorMap& pretrained) {
  const data::Dataset drawn = epoch_images(splits);
  TaskRecipe usual = options.task->recipe(drawn);
  // Batch norm absorbs large steps. ConvNeXt and DINOv2 lose what they knew.
  const bool has_batch_norm = std::ranges::any_of(network.named_modules(), [](const auto& entry) {
    return entry.second->is_loaded() && dynamic_cast<nn::BatchNorm*>(entry.second) != nullptr;
  });
  if (!has_batch_norm)
    usual.pretrained_lr = std::min(usual.pretrained_lr, TaskRecipe().pretrained_lr);
  const auto first_given = [](std::int64_t first, std::int64_t second, std::int64_t third) {
    return first > 0 ? first : second > 0 ? second : third;
  };
  Recipe recipe{
      .epochs = first_given(options.epochs, usual.epochs, kDefaultEpochs),
      .batch_size = first_given(options.batch_size, usual.batch_size, default_batch_size(drawn)),
      .lr = options.lr,
      .weight_decay = options.weight_decay,
      .label_smoothing = options.label_smoothing,
      .augment = splits.augment,
      .balance = options.balance,
      .freeze_backbone = options.freeze_backbone,
      .seed = options.seed,
      .weights = options.weights.empty() ? "" : fingerprint(pretrained),
      .train_images = fingerprint(splits.train),
      .validation_images = fingerprint(splits.validation),
      .own_loss = static_cast<bool>(options.loss),
      .own_optimizer = static_cast<bool>(options.make_optimizer),
      .own_metric = options.metric.name,
      .even_batches = options.even_batches.value_or(options.batch_size == 0)};

  // These were chosen on this model. With wider layers, Muon's own products cost more than they
  // gain.
  const bool is_tiny = options.model == "mobilenet_tiny" && pretrained.empty();
  const Size2d size = splits.train.preprocessing().size;
  recipe.optimizer = !options.optimizer.empty()           ? options.optimizer
                     : is_tiny && !options.make_optimizer ? "muon"
                                                          : "adamw";

  recipe.whiten = options.whiten.value_or(is_tiny && std::min(size.height, size.width) >= 3);
  recipe.alternate_flips = is_tiny;
  recipe.shifts = !is_tiny || recipe.epochs >= kLeastEpochsForShifts;
  // A program's transform is promised a call in every epoch.
  if (options.freeze_backbone && !options.transform &&
      !data::is_spatial(options.task->target_kind())) {
    recipe.views = recipe.augment == data::Augment::None
                       ? 1
                       : std::max<std::int64_t>(2, ceil_div(recipe.epochs, kEpochsPerView));
  }

  const data::Loader loader(drawn, {.batch_size = recipe.batch_size});
  recipe.warmup_steps = recipe.epochs * loader.size() / 10;

  const double batch_factor = std::sqrt(static_cast<double>(recipe.batch_size) / 32);
  const bool fine_tuning = !pretrained.empty() && !options.freeze_backbone;
  recipe.freeze_early_stages = options.freeze_early_stages.value_or(
      fine_tuning && options.task->target_kind() == data::TargetKind::Label && recipe.epochs > 1 &&
      recipe.epochs * loader.size() <= kMostStepsForFreezing && bears_freezing(options.model) &&
      EarlyStages::of(network));
  if (recipe.freeze_early_stages) usual.pretrained_lr *= kRateWithFreezing;
  // AdamW's steps do not scale with the weights, and published weights differ sevenfold in size.
  // So pretrained layers move by a share of their size, and only the head at a fixed rate.
  if (recipe.lr == 0) {
    recipe.lr = batch_factor *
                (fine_tuning ? usual.pretrained_lr * typical_size(pretrained) : usual.scratch_lr);
  }
  if (fine_tuning)
    recipe.classifier_lr_scale = std::max(1.0, batch_factor * usual.head_lr / recipe.lr);
  return recipe;
}

}  // namespace linnet::training
