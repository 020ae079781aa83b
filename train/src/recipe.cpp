#include "train/src/recipe.h"

#include <linnet/arithmetic.h>
#include <linnet/loader.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "core/src/check.h"
#include "train/src/fingerprint.h"
#include "train/src/pretrained.h"

namespace linnet::training {
namespace {

constexpr std::int64_t kMaxEpochs = 1'000'000;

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
  if (options.network && !options.model.empty()) {
    fail("Trainer: give either the model {} or a network, not both", options.model);
  }
  if (options.resume && options.out.empty()) fail("Trainer: resume needs an output folder");
}

TrainOptions inherit(TrainOptions options, const Checkpoint& checkpoint) {
  const ModelInfo& info = checkpoint.model.info;
  const Recipe& recipe = checkpoint.recipe;
  if (options.model.empty() && !options.network) options.model = info.architecture;
  options.preprocessing = merge(options.preprocessing, info.preprocessing);
  if (!options.augment) options.augment = recipe.augment;
  if (options.epochs == 0) options.epochs = recipe.epochs;
  if (options.batch_size == 0) options.batch_size = recipe.batch_size;
  if (options.lr == 0) options.lr = recipe.lr;
  return options;
}

Recipe make_recipe(const TrainOptions& options, const data::Splits& splits,
                   const std::optional<ModelFile>& weights) {
  Recipe recipe{
      .epochs = options.epochs > 0 ? options.epochs : 10,
      .batch_size = options.batch_size > 0 ? options.batch_size : default_batch_size(splits.train),
      .lr = options.lr,
      .weight_decay = options.weight_decay,
      .label_smoothing = options.label_smoothing,
      .augment = splits.augment,
      .balance = options.balance,
      .freeze_backbone = options.freeze_backbone,
      .seed = options.seed,
      .weights = weights ? fingerprint(weights->state) : "",
      .train_images = fingerprint(splits.train),
      .validation_images = fingerprint(splits.validation)};

  const data::Loader loader(splits.train, {.batch_size = recipe.batch_size});
  recipe.warmup_steps = recipe.epochs * loader.size() / 10;

  const double batch_factor = std::sqrt(static_cast<double>(recipe.batch_size) / 32);
  const bool fine_tuning = weights && !options.freeze_backbone;
  // AdamW's steps do not scale with the weights, and published weights differ sevenfold in size.
  // So pretrained layers move by a share of their size, and only the classifier at a fixed rate.
  if (recipe.lr == 0) {
    recipe.lr = batch_factor * (fine_tuning ? 0.003 * typical_size(weights->state) : 0.005);
  }
  if (fine_tuning) recipe.classifier_lr_scale = std::max(1.0, batch_factor * 0.003 / recipe.lr);
  return recipe;
}

}  // namespace linnet::training
