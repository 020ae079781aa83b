#include "vision/train/src/setup.h"

#include <linnet/classifier.h>
#include <linnet/layers.h>
#include <linnet/models.h>
#include <linnet/runtime.h>

#include <algorithm>
#include <cmath>

#include "core/internal/parallel.h"
#include "nn/internal/model_traits.h"
#include "vision/data/internal/split_record.h"
#include "vision/tasks/registry.h"
#include "vision/train/hooks/solved_head.h"
#include "vision/train/internal/fingerprint.h"
#include "vision/train/internal/network.h"
#include "vision/train/internal/pretrained.h"
#include "vision/train/src/options.h"
#include "vision/train/src/preset.h"
#include "vision/train/src/recipe.h"
#include "vision/train/src/resume.h"

namespace linnet::training {
namespace {

std::shared_ptr<const Task> task_for_data(const TrainOptions& options, const DataSource& source) {
  const data::TargetKind kind =
      source.kind ? *source.kind
                  : data::find_target_kind(
                        source.folder, {.folders_are_classes = options.folders_are_classes == true,
                                        .targets = options.targets});
  for (const auto& task : built_in_tasks<Task>()) {
    if (task->target_kind() == kind) return task;
  }
  fail("Trainer: no built-in task takes these targets; give a task of your own");
}

bool weights_lie_in_output(const TrainOptions& options) {
  std::error_code missing;
  const std::filesystem::path weights = std::filesystem::weakly_canonical(options.weights, missing);
  return !options.weights.empty() &&
         (std::filesystem::equivalent(weights, options.out, missing) ||
          std::filesystem::equivalent(weights.parent_path(), options.out, missing));
}

/// Opens the data, and again at a larger size if the one that the data chose is too small for the
/// model. `asked` is the caller's own part of the preprocessing.
data::Splits open_splits(const TrainOptions& options, const data::Preprocessing& asked,
                         const DataSource& source, const ModelInfo* resumed,
                         const ModelFile* weights) {
  data::OpenOptions open = {.preprocessing = options.preprocessing,
                            .augment = options.augment,
                            .validation_fraction = options.validation_fraction,
                            .seed = *options.seed,
                            .cache_bytes = *options.cache_bytes,
                            .on_progress = options.on_open,
                            .folders_are_classes = *options.folders_are_classes,
                            .targets = options.targets,
                            // A program's own network keeps the labels that `data::open` gives it.
                            .numbers_in_order = resumed == nullptr && !options.network,
                            .transform = options.transform};
  // A run that did validate on the data's own set has to resume so.
  open.trains_on_validation =
      options.validation_fraction == 0 &&
      (resumed == nullptr ||
       (!resumed->split.empty() && !data::SplitRecord(resumed->split).came_split()));
  if (!options.labels.empty()) open.labels = read_labels(options.labels);
  if (resumed != nullptr) {
    open.split = resumed->split.empty() ? data::kUnrecordedSplit : resumed->split;
    open.classes = resumed->classes;
  } else if (weights != nullptr) {
    open.earlier_split = weights->info.split;
    open.binding = asked;
    // The first layer of a program's own network cannot be widened for colour.
    if (options.network && options.preprocessing.channels == 1) open.binding->channels = 1;
  }
  data::Splits splits = source.open(source.folder, open);
  const Size2d size = splits.train.preprocessing().size;
  const std::int64_t least = nn::model_traits(options.model).least_side;
  const std::int64_t side = std::min(size.height, size.width);
  if (side >= least) return splits;
  if (open.preprocessing.size != Size2d()) {
    fail("Trainer: the image size is {}x{}, but {} needs {} pixels or more on each side",
         size.height, size.width, options.model, least);
  }
  open.preprocessing.size = {ceil_div(size.height * least, side),
                             ceil_div(size.width * least, side)};
  return source.open(source.folder, open);
}

void check_splits(const data::Splits& splits, const TrainOptions& options) {
  if (splits.train.target_kind() != options.task->target_kind()) {
    fail("Trainer: the data's targets are not of the kind that the task {} takes",
         options.task->name());
  }
  const bool holds_out = splits.validation.size() > 0;
  if (splits.train.size() < 2 || (!holds_out && options.validation_fraction != 0)) {
    fail("Trainer: there are {} training and {} held-out images, but it needs at least 2 and 1",
         splits.train.size(), splits.validation.size());
  }
  if (!holds_out && options.patience > 0)
    fail("Trainer: patience needs held-out images, but the validation fraction is 0");
}

ModelInfo describe_model(const TrainOptions& options, data::Splits& splits,
                         const ModelInfo* resumed, const ModelFile* weights) {
  ModelInfo info{.architecture = options.model,
                 .classes = splits.train.classes(),
                 .preprocessing = splits.train.preprocessing(),
                 .split = splits.split,
                 .task = options.task->name(),
                 .targets = splits.targets,
                 .median_image = splits.median_image,
                 .largest_image = splits.largest_image};
  for (const Tensor& input : example_batch(splits, 1).inputs)
    info.inputs.push_back({{input.shape().begin() + 1, input.shape().end()}, input.dtype()});
  options.task->prepare(splits, info);
  if (resumed != nullptr) {
    info.thresholds = resumed->thresholds;
    info.confidence = resumed->confidence;
    if (!resumed->split.empty()) info.split = resumed->split;
  } else if (weights != nullptr) {
    info.split = data::SplitRecord::extend(info.split, weights->info.split);
  }
  return info;
}

/// Sets the `network` and the `head`, and gives them the starting weights.
void build_network(RunSetup& run, const TrainOptions& options, const ModelFile* weights) {
  manual_seed(*options.seed);
  if (!options.network && options.model.empty()) {
    fail("Trainer: the run in {} trains a program's own network, which a resume has to supply",
         options.out.string());
  }
  run.network = options.network ? options.network : options.task->network(run.info);
  run.head = options.task->head(*run.network);
  if (*options.freeze_backbone && run.head == nullptr) {
    fail(
        "Trainer: freeze_backbone would leave nothing to train: the network has no Linear layer or "
        "other head");
  }
  if (weights == nullptr) return;
  for (const auto& finding : {unknown_preprocessing(options.weights, *weights, "the data"),
                              start_from(*weights, *run.network, run.head, run.info)}) {
    if (finding) run.splits.findings.push_back(*finding);
  }
}

/// Returns the size of the head's input for one image, if the head is the network's last Linear.
std::int64_t feature_bytes(const RunSetup& run) {
  const auto* const linear = dynamic_cast<const nn::Linear*>(run.head);
  if (linear == nullptr || linear != &nn::find_classifier(*run.network) ||
      !run.info.inputs.empty() || run.splits.train.has_spatial_targets())
    return 0;
  return linear->weight().size(1) * static_cast<std::int64_t>(size_of(linear->weight().dtype()));
}

/// Adds what the user should know of the recipe, and drops what it has mended.
void review_recipe(RunSetup& run, bool is_from_scratch) {
  const Recipe& recipe = run.recipe;
  data::Splits& splits = run.splits;
  if (recipe.balance)
    std::erase_if(splits.findings, [](const auto& finding) { return finding.kind == "imbalance"; });
  if (is_from_scratch && !recipe.network && splits.augment == data::Augment::Jitter)
    splits.notes.emplace_back(
        "Photos train far better with --weights timm/mobilenetv2_100.ra_in1k");
  if (is_from_scratch && recipe.preset != kNoPreset)
    splits.notes.emplace_back(
        "Chose to train from scratch: the images are too small for pretrained weights");
}

}  // namespace

void review_length(RunSetup& run) {
  const Recipe& recipe = run.recipe;
  const std::int64_t updates = recipe.epochs * ceil_div(run.epoch.steps, recipe.accumulate);
  if (const double stale = std::pow(recipe.ema, static_cast<double>(updates)); stale > 0.05) {
    run.splits.findings.push_back(
        {"slow_ema",
         fmt::format("after this run's {} updates, {:.0f}% of the average is still the untrained "
                     "weights; try --ema {:.3g}",
                     updates, 100 * stale, std::max(0.0, 1 - 10 / static_cast<double>(updates)))});
  }
}

Size2d DataSource::typical_size(const data::OpenOptions& options) const {
  return kind ? data::typical_image_size(images) : data::typical_image_size(folder, options);
}

data::Batch example_batch(const data::Splits& splits, std::int64_t images) {
  const data::Dataset& from = splits.validation.size() > 0 ? splits.validation : splits.train;
  return *data::Loader(from, {.batch_size = images, .background_threads = 0}).begin();
}

bool has_room_to_solve(const RunSetup& run, std::int64_t bytes) {
  const std::int64_t each = SolvedHead::kCopiesOfFeatures * feature_bytes(run);
  return each > 0 && each * run.splits.train.size() <= bytes;
}

RunSetup set_up(TrainOptions options, DataSource source,
                const std::optional<Checkpoint>& checkpoint, Precision automatic_precision,
                const TimeBudget& budget) {
  const data::Preprocessing asked = options.preprocessing;
  const bool asks_for_smoothing = options.label_smoothing > 0;
  const ModelInfo* const resumed = checkpoint ? &checkpoint->info : nullptr;
  RunRecord record{.replaces_weights = weights_lie_in_output(options)};
  if (checkpoint) {
    const Json settings = stored_settings(*checkpoint, options.out);
    record = record_in(settings);
    options = with_checkpoint(options, *resumed, settings);
    if (source.folder.empty() && !source.kind) source.folder = record.folder;
    // The checkpoint holds what has become of the weights, and their file may be the run's own by
    // now.
    if (record.replaces_weights && !record.weights.empty() && weights_lie_in_output(options))
      options.weights.clear();
    if (!options.task) options.task = find_task(resumed->task);
    if (resumed->task != options.task->name()) {
      fail("Trainer: cannot resume the run in {}: the task is {}, but was {}", options.out.string(),
           options.task->name(), resumed->task);
    }
  }
  if (!source.kind && source.folder.empty())
    fail("Trainer: no data folder is given, and no checkpoint records one");
  if (options.threads > 0) set_num_threads(*options.threads);
  if (!options.task) options.task = task_for_data(options, source);

  const std::string step_option = option_for_steps(options);
  const std::string against_trial = options.freeze_backbone == false ? "--no-freeze-backbone"
                                    : options.solve_head == false    ? "solve_head"
                                                                     : step_option;
  const bool follows_preset = !checkpoint && options.preset.value_or(kNoPreset) != kNoPreset;
  if (follows_preset) options = with_preset(options, source);

  std::optional<ModelFile> file;
  if (!options.weights.empty()) {
    options.fetch.model = options.model;
    options.weights = fetch_weights(options.weights, options.fetch);
    file = read_weights(options.weights, options.model, options.network != nullptr);
  } else if (!checkpoint && !options.network) {
    if (options.freeze_backbone == true)
      fail("Trainer: freeze_backbone needs weights to start from");
    if (options.model.empty()) options.model = nn::model_names()[0];
  }
  const ModelFile* const weights = file ? &*file : nullptr;
  options = with_weights(options, weights);

  RunSetup run;
  run.splits = open_splits(options, asked, source, resumed, weights);
  check_splits(run.splits, options);
  if (asks_for_smoothing && !options.task->recipe(run.splits.train).smooths_labels)
    fail("Trainer: the task {} does not smooth its labels; leave label_smoothing out",
         options.task->name());
  run.info = describe_model(options, run.splits, resumed, weights);
  build_network(run, options, weights);
  if (follows_preset && options.preset == "best" && file && is_built_in(options.task->name())) {
    if (against_trial.empty()) {
      try_frozen_backbone(run, options, budget);
    } else {
      run.splits.notes.push_back(
          fmt::format("Chose MobileNet, since {} asks for gradient steps", against_trial));
    }
  }
  const bool can_solve = !options.network && is_built_in(options.task->name()) &&
                         has_room_to_solve(run, *options.cache_bytes);
  if (options.solve_head == true && !(can_solve && *options.freeze_backbone)) {
    fail(
        "Trainer: solve_head needs freeze_backbone, a built-in model and task that end in a "
        "Linear, "
        "and a cache that holds {} copies of the features",
        SolvedHead::kCopiesOfFeatures);
  }
  if (!options.solve_head)
    options.solve_head = can_solve && *options.freeze_backbone && step_option.empty();
  if (*options.solve_head && options.time == 0) run.splits.augment = data::Augment::None;
  const nn::TensorMap pretrained = file ? file->state : loaded_parameters(*run.network);
  run.recipe = resolve(options, {run.splits, *run.network, pretrained, file && !file->from_linnet,
                                 automatic_precision, feature_bytes(run)});
  run.epoch = epoch_length(run.splits, run.recipe);
  review_recipe(run, !checkpoint && pretrained.empty());

  record.folder = source.folder.empty() ? "" : std::filesystem::absolute(source.folder).string();
  if (file) record.weights = fingerprint(pretrained);
  if (record.head.empty())
    record.head = head_names(*run.network, run.head,
                             !checkpoint && !pretrained.empty() && !run.recipe.freeze_backbone);
  run.head_parameters = record.head;
  record_data(run, record, resumed != nullptr);
  if (checkpoint) check_same_as(*checkpoint, run);
  return run;
}

}  // namespace linnet::training
