#include "vision/train/src/preset.h"

#include <linnet/weights.h>

#include "core/internal/check.h"
#include "vision/train/hooks/solved_head.h"
#include "vision/train/internal/network.h"

namespace linnet::training {
namespace {

constexpr const char* kSmallWeights = "timm/mobilenetv2_100.ra_in1k";
constexpr const char* kLargeWeights = "facebook/dinov2-small";
constexpr const char* kLargeModel = "dinov2_small_pooled";
// Pretrained layers expect more detail than images of up to this side have.
constexpr std::int64_t kTinySide = 64;
// A fine-tune gains on its backbone's frozen features, so the large backbone's error has to be
// under this share of the small one's. The share was 0.45 on flowers, where the frozen model is 6
// points better, and 0.75 on coffee leaves, where it is worse.
constexpr double kMostRelativeError = 0.65;

std::filesystem::path fetch_for_preset(const char* name, const TrainOptions& options,
                                       std::string_view instead) {
  try {
    return fetch_weights(name, options.fetch);
  } catch (const Error& error) {
    fail("Trainer: the preset {} needs the weights {}, but {}\nTo do without them, give {}",
         *options.preset, name, error.what(), instead);
  }
}

double frozen_error(RunSetup& run, const TrainOptions& options) {
  run.solved_head = std::make_shared<SolvedHead>(run.network, run.info, options.task,
                                                 run.splits.train, *options.seed);
  return run.solved_head->try_on_sample(options.on_trial);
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

bool try_frozen_backbone(RunSetup& run, TrainOptions& options,
                         const std::function<void(RunSetup&, const TrainOptions&)>& start) {
  std::vector<std::string>& notes = run.splits.notes;
  TrainOptions frozen = options;
  frozen.weights = fetch_for_preset(kLargeWeights, options, "--preset small or --from-scratch");
  frozen.model = kLargeModel;
  frozen.freeze_backbone = true;
  RunSetup large = run;
  large.info.architecture = kLargeModel;
  start(large, frozen);
  if (!has_room_to_solve(large, *options.cache_bytes)) {
    notes.emplace_back(
        "Chose MobileNet, since DINOv2's features of so many images exceed --cache-mib");
    return false;
  }

  // The trial solves the small network's head too, but its fine-tune starts from zeros.
  const nn::TensorMap untried = snapshot(*run.head);
  const double small_error = frozen_error(run, options);
  put_back(*run.head, untried);
  run.solved_head.reset();
  const double large_error = frozen_error(large, frozen);
  const bool wins = large_error < (*options.freeze_backbone ? 1 : kMostRelativeError) * small_error;
  const std::string trial = fmt::format(
      "in a trial on training images, frozen DINOv2 left {:.0f}% of the targets' variance "
      "unexplained, "
      "and frozen MobileNet {:.0f}%",
      100 * large_error, 100 * small_error);
  if (!wins) {
    notes.push_back(fmt::format("Chose MobileNet: {}{}", trial,
                                *options.freeze_backbone ? "" : ", which fine-tuning improves on"));
    return false;
  }
  large.splits.notes.push_back("Chose frozen DINOv2 with a solved head: " + trial);
  run = std::move(large);
  options = std::move(frozen);
  return true;
}

}  // namespace linnet::training
