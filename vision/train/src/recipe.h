#pragma once

#include <linnet/loader.h>
#include <linnet/mixed_precision.h>
#include <linnet/train_options.h>

#include "vision/model/internal/json_file.h"
#include "vision/model/internal/model_file.h"
#include "vision/train/src/epoch_length.h"
#include "vision/train/src/time_budget.h"

// How a run's options settle into its recipe: the caller's come first, then the checkpoint's, then
// those of the weights, the task and the data. These functions change nothing and read no file.
namespace linnet::training {

/// Throws for options that are out of range, or that do not go together.
void check_options(const TrainOptions& options);

/// Fills what is unset from a checkpoint's model and settings.
TrainOptions with_checkpoint(TrainOptions options, const ModelInfo& info, Json settings);
/// Fills what opening the data needs from the starting weights, if any, and the constant defaults.
/// The options have their task.
TrainOptions with_weights(TrainOptions options, const ModelFile* weights);

/// What the remaining defaults depend on.
struct RunFacts {
  const data::Splits& splits;
  nn::Module& network;
  const nn::TensorMap&
      pretrained;             ///< The weights that the network starts with, from a file or not.
  bool is_published = false;  ///< Whether those are from a file that Linnet did not write.
  Precision automatic_precision = Precision::Float32;
  /// The size of what a frozen backbone gives for one image, or 0 if that cannot be kept.
  std::int64_t feature_bytes = 0;
};

/// Fills every default that is left.
Recipe resolve(TrainOptions options, const RunFacts& facts);
/// Gives a recipe a plan's length, and the defaults that follow from it.
void set_length(Recipe& recipe, const TrainOptions& asked, TimePlan plan);

/// Returns the training images as an epoch draws them: one that is tiled, about once for each tile.
data::Dataset epoch_images(const data::Splits& splits);
/// Returns the length of the epochs of a recipe, or of options that have their batch size.
template <typename Options>
EpochLength epoch_length(const data::Splits& splits, const Options& options) {
  const std::int64_t pass =
      data::Loader(epoch_images(splits), {.batch_size = *std::optional(options.batch_size),
                                          .seed = options.seed,
                                          .sampler = options.sampler})
          .size();
  const std::int64_t asked = *std::optional(options.steps_per_epoch);
  return {pass, asked > 0 ? asked : pass};
}
data::LoaderOptions loading_of(const Recipe& recipe, EpochLength epoch);

}  // namespace linnet::training
