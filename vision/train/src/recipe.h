#pragma once

#include <linnet/loader.h>
#include <linnet/train_options.h>

#include <optional>

#include "vision/train/internal/stored.h"

// How a run's options, its checkpoint, its weights and its data settle into one recipe.
namespace linnet::training {

void check_options(const TrainOptions& options);

/// The options, with those left at their default taken from a checkpoint.
TrainOptions inherit(TrainOptions options, const Checkpoint& checkpoint);

Setup make_setup(const TrainOptions& options, const std::filesystem::path& folder);

/// Whether a frozen backbone has time for only one view of each image, which is then the plain one.
bool sees_each_image_once(const TrainOptions& options);

/// The training images as an epoch draws them: one that is tiled, about once for each tile.
data::Dataset epoch_images(const data::Splits& splits);

/// Random crops show things larger than the model will meet them, which would bias batch norm's
/// statistics. Where `loading` makes them, this augments nothing, unless the targets are spatial.
data::LoaderOptions without_zoom(data::LoaderOptions loading, const data::Dataset& images);

/// Fills the remaining defaults from the task and the data. `pretrained` are the weights that the
/// network starts with, from a file or not.
Recipe make_recipe(const TrainOptions& options, const data::Splits& splits, nn::Module& network,
                   const nn::TensorMap& pretrained);

}  // namespace linnet::training
