#include "vision/train/src/recipe.h"

#include <linnet/arithmetic.h>
#include <linnet/models.h>
#include <linnet/norm_layers.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/parallel.h"
#include "nn/internal/model_traits.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/pixels.h"
#include "vision/train/hooks/early_stages.h"
#include "vision/train/internal/pretrained.h"
#include "vision/train/src/options.h"
#include "vision/train/src/precision_option.h"

namespace linnet::training {
namespace {

constexpr std::int64_t kDefaultEpochs = 10;
// A shorter run does not overfit, and shifts only slow its learning. In 3 or 4 epochs on
// Fashion-MNIST they lost 0.9 points.
constexpr std::int64_t kLeastEpochsForShifts = 6;
// With more, the stem has too few filters to keep most of a patch's components.
constexpr int kMostChannelsToWhiten = 4;
constexpr std::int64_t kEpochsPerView = 10;
// Up to 470 steps, freezing the early stages changed the accuracy of MobileNetV2 and V3 by -0.5 to
// +3.7 points. Longer runs have not been compared.
constexpr std::int64_t kMostStepsForFreezing = 500;
// The later stages have to make up for the frozen ones. At the usual learning rate, MobileNetV2
// lost about 0.5 points.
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

// Large batches suit many small images. Few images need the steps, and large ones the memory.
std::int64_t default_batch_size(const data::Dataset& train) {
  const Size2d size = train.preprocessing().size;
  return size.height * size.width <= std::int64_t{64} * 64 && train.size() >= 5000 ? 128 : 32;
}

std::int64_t default_warmup(std::int64_t updates) { return updates / 10; }
// The last fifth sees whole images, as the model will.
std::int64_t default_mosaic_epochs(std::int64_t epochs) { return epochs * 4 / 5; }

template <typename T>
T& fill(std::optional<T>& option, const std::type_identity_t<T>& value) {
  return option ? *option : option.emplace(value);
}

/// Whether something is promised each epoch's own images, so that their features cannot be kept.
bool needs_every_batch(const TrainOptions& options) {
  return options.transform || options.on_batch || options.step || !options.hooks.empty() ||
         options.mixup > 0 || options.cutmix > 0;
}

/// Returns how many views of each image a frozen backbone has time and memory for.
std::int64_t default_views(const TrainOptions& options, const RunFacts& facts) {
  if (!*options.freeze_backbone || needs_every_batch(options) || facts.feature_bytes == 0) return 0;
  const std::int64_t views =
      options.augment == data::Augment::None
          ? 1
          : std::max<std::int64_t>(2, ceil_div(*options.epochs, kEpochsPerView));
  const std::int64_t rows = views * facts.splits.train.size() + facts.splits.validation.size();
  return rows * facts.feature_bytes <= options.cache_bytes ? views : 0;
}

/// AdamW's steps do not scale with the weights, and published weights differ sevenfold in size. So
/// pretrained layers move by a share of their size, and only the head at a fixed learning rate.
void fill_learning_rates(TrainOptions& options, const RunFacts& facts, TaskRecipe usual) {
  // Batch norm absorbs large steps. Networks without it lose what they knew: at 0.025, ConvNeXt and
  // DINOv2 lost 17 and 46 points of mean AP.
  const bool has_batch_norm =
      std::ranges::any_of(facts.network.named_modules(), [](const auto& entry) {
        return entry.second->is_loaded() && dynamic_cast<nn::BatchNorm*>(entry.second) != nullptr;
      });
  if (!has_batch_norm)
    usual.pretrained_lr = std::min(usual.pretrained_lr, TaskRecipe().pretrained_lr);
  if (*options.freeze_early_stages) usual.pretrained_lr *= kRateWithFreezing;
  const double batch_factor =
      std::sqrt(static_cast<double>(*options.batch_size * *options.accumulate) / 32);
  const bool fine_tunes = !facts.pretrained.empty() && !*options.freeze_backbone;
  const double lr = fill(
      options.lr, batch_factor * (fine_tunes ? usual.pretrained_lr * typical_size(facts.pretrained)
                                             : usual.scratch_lr));
  fill(options.head_lr_scale, fine_tunes ? std::max(1.0, batch_factor * usual.head_lr / lr) : 1);
}

}  // namespace

void check_options(const TrainOptions& options) {
  check_ranges(options);
  check_precision(options);
  const auto refuse_both = [](bool has_both, std::string_view first, std::string_view second) {
    if (has_both) fail("Trainer: give either {} or {}, not both", first, second);
  };
  const bool freezes_backbone = options.freeze_backbone == true;
  if (options.whiten == true && (!options.weights.empty() || freezes_backbone)) {
    fail(
        "Trainer: whiten would replace the first layer of the weights; it is for training from "
        "scratch");
  }
  refuse_both(options.freeze_early_stages == true && freezes_backbone, "freeze_early_stages",
              "freeze_backbone");
  if (options.preset.value_or(kNoPreset) != kNoPreset) {
    refuse_both(!options.model.empty() || !options.weights.empty() || options.network ||
                    options.from_scratch,
                "the preset " + *options.preset, "a model, weights, a network or from_scratch");
  }
  refuse_both(options.time > 0 && (options.epochs || options.steps_per_epoch), "time",
              options.epochs ? "epochs" : "steps_per_epoch");
  refuse_both(options.from_scratch && !options.weights.empty(), "weights", "from_scratch");
  const std::string step_option = option_for_steps(options);
  refuse_both(options.solve_head == true && !step_option.empty(), "solve_head", step_option);
  refuse_both(options.network && !options.model.empty(), "the model " + options.model, "a network");
  refuse_both(options.make_optimizer && options.optimizer,
              "the optimizer " + options.optimizer.value_or(""), "make_optimizer");
  refuse_both(options.make_optimizer && options.weight_decay, "weight_decay",
              "make_optimizer, whose optimizer has its own");
  refuse_both(options.loss && options.label_smoothing > 0, "label_smoothing", "a loss of your own");
  refuse_both(options.views > 0 && needs_every_batch(options), "views",
              "something that changes each batch");
  refuse_both(options.sampler && options.balance == true, "balance", "a sampler");
  if (options.metric.name.empty() == static_cast<bool>(options.metric.function)) {
    fail("Trainer: a metric needs both a name and a function");
  }
  if (std::ranges::count(options.hooks, nullptr) > 0) fail("Trainer: one of the hooks is null");
  if (options.resume && options.out.empty()) fail("Trainer: resume needs an output folder");
}

TrainOptions with_checkpoint(TrainOptions options, const ModelInfo& info, Json settings) {
  if (options.model.empty() && !options.network) options.model = info.architecture;
  options.preprocessing = merge(options.preprocessing, info.preprocessing);
  options.targets = merge(options.targets, info.targets);
  // The run has made its choices, and whatever they were is what "best" now stands for.
  if (options.preset == "best") options.preset.reset();
  take_stored_precision(options, settings);
  take_stored(options, settings);
  return options;
}

TrainOptions with_weights(TrainOptions options, const ModelFile* weights) {
  take_fallbacks(options);
  if (options.views > 0 && !*options.freeze_backbone) fail("Trainer: views needs freeze_backbone");
  fill(options.preset, kNoPreset);
  fill(options.cache_bytes, data::default_cache_bytes());
  options.targets.kind = options.task->target_kind();
  if (weights != nullptr) {
    options.model = weights->info.architecture;
    data::Preprocessing theirs = weights->info.preprocessing;
    // How a picture should be framed depends on what is asked of it.
    if (weights->info.task != options.task->name()) {
      theirs = {.channels = theirs.channels,
                .interpolation = theirs.interpolation,
                .mean = theirs.mean,
                .deviation = theirs.deviation,
                .range = theirs.range};
    }
    if (const int asked = options.preprocessing.channels;
        asked > 0 && !data::channels_fit(asked, theirs.channels))
      theirs.mean = theirs.deviation = {};
    options.preprocessing = merge(options.preprocessing, theirs);
  }
  // In so few epochs a frozen backbone has time for one view of each image, which is the plain one.
  if (*options.freeze_backbone && !data::is_spatial(*options.targets.kind) && !options.network &&
      !needs_every_batch(options) && options.time == 0 &&
      options.epochs.value_or(kDefaultEpochs) <= kEpochsPerView) {
    fill(options.augment, data::Augment::None);
  }
  return options;
}

Recipe resolve(TrainOptions options, const RunFacts& facts) {
  const data::Dataset drawn = epoch_images(facts.splits);
  const TaskRecipe usual = options.task->recipe(drawn);
  const nn::ModelTraits model = nn::model_traits(options.model);
  options.preprocessing = drawn.preprocessing();
  if (options.augment == data::Augment::Shifts) fill(options.shifts, true);
  options.augment = facts.splits.augment;
  options.validation_fraction = facts.splits.validation_fraction;
  settle_precision(options, facts.automatic_precision);

  if (fill(options.solve_head, false)) {
    fill(options.epochs, 1);
    fill(options.views, 1);
  }
  const std::int64_t epochs =
      fill(options.epochs, usual.epochs > 0 ? usual.epochs : kDefaultEpochs);
  // On 200 flower photos, even batches gained 1 point where the last batch would have had 2 images.
  fill(options.even_batches, !options.batch_size);
  fill(options.batch_size, usual.batch_size > 0 ? usual.batch_size : default_batch_size(drawn));
  const std::int64_t batches = epoch_length(facts.splits, options).steps;
  const std::int64_t updates = epochs * ceil_div(batches, *options.accumulate);
  fill(options.warmup_steps, default_warmup(updates));
  fill(options.mosaic_epochs, default_mosaic_epochs(epochs));

  const bool is_short = model.has_short_recipe && facts.pretrained.empty();
  const Size2d size = options.preprocessing.size;
  fill(options.optimizer, is_short && !options.make_optimizer ? "muon" : "adamw");
  fill(options.whiten, is_short && std::min(size.height, size.width) >= 3 &&
                           options.preprocessing.channels <= kMostChannelsToWhiten);
  fill(options.alternate_flips, is_short);
  fill(options.shifts, !is_short || epochs >= kLeastEpochsForShifts);

  fill(options.views, default_views(options, facts));
  // Linnet's own weights may come from a run that was too short to settle the early stages. A plan
  // for a time needs steps that all take equally long.
  fill(options.freeze_early_stages,
       usual.freezes_early_stages && model.bears_freezing && facts.is_published &&
           !*options.freeze_backbone && options.ema == 0 && options.time == 0 && !options.step &&
           epochs > 1 && updates <= kMostStepsForFreezing && EarlyStages::of(facts.network));
  fill_learning_rates(options, facts, usual);
  return to_recipe(options);
}

void set_length(Recipe& recipe, const TrainOptions& asked, TimePlan plan) {
  recipe.epochs = plan.epochs;
  recipe.steps_per_epoch = plan.steps_per_epoch;
  recipe.warmup_steps = asked.warmup_steps.value_or(
      default_warmup(plan.epochs * ceil_div(plan.steps_per_epoch, recipe.accumulate)));
  recipe.mosaic_epochs = asked.mosaic_epochs.value_or(default_mosaic_epochs(plan.epochs));
}

data::Dataset epoch_images(const data::Splits& splits) {
  const data::Preprocessing& input = splits.train.preprocessing();
  if (input.resize != data::Resize::Tile) return splits.train;
  const auto area = [](Size2d size) { return static_cast<double>(size.height * size.width); };
  std::vector<std::int64_t> indices;
  for (std::int64_t i = 0; i < splits.train.size(); ++i) {
    const std::vector<double>& counts = splits.train.values(i);
    const double pixels =
        !counts.empty() ? std::reduce(counts.begin(), counts.end()) : area(splits.median_image);
    const double tiles = pixels * input.tile_scale * input.tile_scale / area(input.size);
    indices.insert(indices.end(), std::max(1LL, std::llround(tiles)), i);
  }
  return splits.train.subset(indices);
}

data::LoaderOptions loading_of(const Recipe& recipe, EpochLength epoch) {
  return {.batch_size = recipe.batch_size,
          .shuffle = true,
          .augment = recipe.augment,
          .balance = recipe.balance,
          .seed = recipe.seed,
          .transform = recipe.transform,
          .alternate_flips = recipe.alternate_flips,
          .shifts = recipe.shifts,
          .mosaic_epochs = epoch.place(recipe.mosaic_epochs, 0).pass,
          .even_batches = recipe.even_batches,
          .sampler = recipe.sampler};
}

}  // namespace linnet::training
