#include "vision/train/src/preset.h"

#include <linnet/models.h>
#include <linnet/weights.h>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/train/hooks/frozen_maps.h"
#include "vision/train/hooks/solved_head.h"
#include "vision/train/internal/network.h"
#include "vision/train/internal/pretrained.h"
#include "vision/train/src/recipe.h"

namespace linnet::training {
namespace {

constexpr const char* kSmallWeights = "timm/mobilenetv2_100.ra_in1k";
constexpr const char* kLargeWeights = "facebook/dinov2-small";
// Pretrained layers expect more detail than images of up to this side have.
constexpr std::int64_t kTinySide = 64;
// A fine-tune gains on its backbone's frozen features, so the large backbone's error has to be
// under this share of the small one's. The share was 0.45 on flowers, where the frozen model is 7
// points better, and 0.75 on coffee leaves, where it is worse.
constexpr double kMostRelativeError = 0.65;
// The same for masks and boxes. It was 0.72 on vehicles, where the frozen model is 8 points better,
// and 0.97 to 1.1 on scans, blood cells, leaves and small signs, where it is worse.
constexpr double kMostRelativeErrorOfMaps = 0.85;
// Where both leave little unexplained, the ratio is noise, and the small model is the better one to
// ship. On masks of leaves they left 4% and 5%, and the two routes scored alike.
constexpr double kLeastGain = 0.03;
// The trial of maps ends after the first count if the small backbone leads. Where the large one won
// on 64 images, its error on 32 was at most 0.87 of the small one's.
constexpr std::array<std::int64_t, 2> kProbeImages = {32, 64};
// A decoder overfits a single view of each image, unless there are many images. On photos of
// vehicles, a third view gained nothing.
constexpr std::int64_t kLeastViews = 2;
constexpr std::int64_t kImagesForOneView = 2000;
// Each epoch saves the large backbone again, so a decoder takes its passes in a few long ones.
constexpr std::int64_t kDecoderEpochs = 3;
// The large backbone's first features have to fit in this share of a run's `time`.
constexpr double kMostShareOfFeatures = 0.65;
// A decoder gets further views only within this share, since it needs steps more than views. In
// 90 s on photos of vehicles, this share gave an mAP50 of 58 to 62%, and 0.65 gave 51 to 56%.
constexpr double kShareOfViews = 0.4;
// Held-out images are scored in float32, which takes this many times as long as integer products.
constexpr double kCostOfScoredImage = 2.5;

std::filesystem::path fetch_for_preset(const char* name, const TrainOptions& options,
                                       std::string_view instead) {
  try {
    return fetch_weights(name, options.fetch);
  } catch (const Error& error) {
    fail("Trainer: the preset {} needs the weights {}, but {}\nTo do without them, give {}",
         *options.preset, name, error.what(), instead);
  }
}

using Progress = std::function<void(std::int64_t done, std::int64_t total)>;

/// A run on the large backbone, and how its frozen features did beside the small one's.
struct Trial {
  RunSetup run;
  TrainOptions options;
  double most_relative_error = 0;
  double large_error = 0;
  double small_error = 0;
  double seconds_per_image = 0;  // Of the large backbone.

  void start(const char* model) {
    options.model = run.info.architecture = model;
    options.freeze_backbone = true;
    run.network = options.task->network(run.info);
    run.head = options.task->head(*run.network);
  }

  /// Takes a function that tries the large backbone, and counts its images to a `Progress`.
  void try_large(const std::function<double(const Progress&)>& error_of) {
    const Stopwatch watch;
    double first = 0;  // The first images also plan the session.
    std::int64_t first_images = 0;
    large_error = error_of([&](std::int64_t done, std::int64_t total) {
      if (first_images == 0) std::tie(first, first_images) = std::pair(watch.seconds(), done);
      seconds_per_image = (watch.seconds() - first) /
                          static_cast<double>(std::max<std::int64_t>(done - first_images, 1));
      if (options.on_trial) options.on_trial(done, total);
    });
  }
};

/// For targets of the whole image. Returns false if the features would not fit in the cache.
bool try_solved_head(const RunSetup& small, Trial& trial) {
  const TrainOptions& options = trial.options;
  trial.start("dinov2_small_pooled");
  if (!has_room_to_solve(trial.run, *options.cache_bytes)) return false;
  start_from(read_weights(options.weights, options.model, /*own_network=*/false),
             *trial.run.network, trial.run.head, trial.run.info);
  const auto head_of = [&](const RunSetup& run) {
    return std::make_shared<SolvedHead>(run.network, run.info, options.task, run.splits.train,
                                        *options.seed);
  };
  // The trial solves the small network's head too, but its fine-tune starts from zeros.
  const nn::TensorMap untried = snapshot(*small.head);
  trial.small_error = head_of(small)->try_on_sample(options.on_trial);
  put_back(*small.head, untried);
  trial.run.solved_head = head_of(trial.run);
  trial.try_large(
      [&](const Progress& progress) { return trial.run.solved_head->try_on_sample(progress); });
  trial.most_relative_error = kMostRelativeError;
  return true;
}

/// For targets that lie somewhere in the image. It sets `views` to as many as the cache holds, and
/// returns false if those are too few.
bool try_decoder(nn::EncoderDecoder& fine_tuned, Trial& trial) {
  nn::Backbone& small = fine_tuned.backbone();
  TrainOptions& options = trial.options;
  const data::Splits& splits = trial.run.splits;
  const ModelInfo& info = trial.run.info;
  // A decoder that reads even the finest map draws outlines, which need small patches.
  trial.start(fine_tuned.unread_maps() == 0 ? "dinov2_small_hybrid_fine" : "dinov2_small_hybrid");
  auto& network = dynamic_cast<nn::EncoderDecoder&>(*trial.run.network);
  nn::Backbone& large = network.backbone();
  nn::load_pretrained(large.submodule("transformer"),
                      read_weights(options.weights, "", /*own_network=*/false).state);
  put_back(large.submodule("detail"), small.state());

  const Tensor labels = example_batch(splits, 1).labels;
  const auto label_bytes = labels.numel() * static_cast<std::int64_t>(size_of(labels.dtype()));
  const std::int64_t values = values_in_maps(network, info.preprocessing);
  const std::int64_t validation_bytes =
      splits.validation.size() * (values * std::int64_t{sizeof(float)} + label_bytes);
  options.views =
      (*options.cache_bytes - validation_bytes) / (splits.train.size() * (values + label_bytes));
  if (options.views < (splits.train.size() < kImagesForOneView ? kLeastViews : 1)) return false;

  LinearProbe small_probe(small, *options.task, info, splits.train, *options.seed);
  LinearProbe large_probe(large, *options.task, info, splits.train, *options.seed);
  for (const std::int64_t images : kProbeImages) {
    trial.small_error = small_probe.error_on(images, options.on_trial);
    trial.try_large(
        [&](const Progress& progress) { return large_probe.error_on(images, progress); });
    if (trial.large_error >= trial.small_error) break;
  }
  trial.most_relative_error = kMostRelativeErrorOfMaps;
  return true;
}

/// Sets how a decoder trains on kept maps. `views` are those that there is time for.
void set_decoder_recipe(TrainOptions& options, const data::Splits& splits, std::int64_t views) {
  options.views = splits.augment == data::Augment::None ? 1 : std::min(*options.views, views);
  options.batch_size = 8;
  options.optimizer = "muon";
  options.lr = 0.005;
  if (options.time > 0) return;
  const std::int64_t passes = options.task->recipe(splits.train).epochs;
  options.epochs = kDecoderEpochs;
  options.steps_per_epoch =
      ceil_div(passes * epoch_length(splits, options).pass_steps, kDecoderEpochs);
}

}  // namespace

TrainOptions with_preset(TrainOptions options, const DataSource& source) {
  const Size2d size = source.typical_size(
      {.folders_are_classes = options.folders_are_classes == true, .targets = options.targets});
  if (std::max(size.height, size.width) <= kTinySide) {
    options.from_scratch = true;
    return options;
  }
  if (options.whiten == true)
    fail("Trainer: whiten would replace the first pretrained layer; give --from-scratch with it");
  options.weights = fetch_for_preset(kSmallWeights, options, "--from-scratch");
  return options;
}

void try_frozen_backbone(RunSetup& run, TrainOptions& options, const TimeBudget& budget) {
  std::vector<std::string>& notes = run.splits.notes;
  if (run.info.preprocessing.resize == data::Resize::Tile) {
    notes.emplace_back("Chose MobileNet, since each epoch cuts new tiles from the images");
    return;
  }
  Trial trial{run, options};
  trial.options.weights =
      fetch_for_preset(kLargeWeights, options, "--preset small or --from-scratch");
  auto* const decodes = dynamic_cast<nn::EncoderDecoder*>(run.network.get());
  if (!(decodes != nullptr ? try_decoder(*decodes, trial) : try_solved_head(run, trial))) {
    notes.emplace_back(
        "Chose MobileNet, since DINOv2's features of so many images exceed --cache-mib");
    return;
  }
  const std::string outcome = fmt::format(
      "in a trial on training images, frozen DINOv2 left {:.0f}% of the targets' variance "
      "unexplained, and frozen MobileNet {:.0f}%",
      100 * trial.large_error, 100 * trial.small_error);
  const bool fine_tunes = !*options.freeze_backbone;
  if (trial.large_error >= (fine_tunes ? trial.most_relative_error : 1) * trial.small_error ||
      trial.small_error - trial.large_error < kLeastGain) {
    notes.push_back(fmt::format("Chose MobileNet: {}{}", outcome,
                                fine_tunes ? ", which fine-tuning improves on" : ""));
    return;
  }

  std::int64_t views = kLeastViews;
  if (options.time > 0) {
    const double images = budget.seconds_left() / budget.slowest(trial.seconds_per_image);
    const auto views_within = [&](double share) {
      const double scored = kCostOfScoredImage * static_cast<double>(run.splits.validation.size());
      return (share * images - scored) / static_cast<double>(run.splits.train.size());
    };
    views = static_cast<std::int64_t>(std::clamp(views_within(kShareOfViews), 1.0, 1e6));
    // A head can be solved on a part of the images.
    if (views_within(kMostShareOfFeatures) < (decodes != nullptr ? 1 : 0)) {
      notes.emplace_back("Chose MobileNet, since the time is too short for DINOv2");
      return;
    }
  }
  if (decodes != nullptr) set_decoder_recipe(trial.options, run.splits, views);
  run = std::move(trial.run);
  options = std::move(trial.options);
  run.splits.notes.push_back("Chose frozen DINOv2: " + outcome);
}

}  // namespace linnet::training
