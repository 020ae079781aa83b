#pragma once

#include <linnet/trainer.h>

#include <optional>

#include "train/src/stored.h"

// How a run's options, its checkpoint, its weights and its data settle into one recipe.
namespace linnet::training {

void check_options(const TrainOptions& options);

/// The options, with those left at their default taken from a checkpoint.
TrainOptions inherit(TrainOptions options, const Checkpoint& checkpoint);

/// Fills the remaining defaults from the data.
Recipe make_recipe(const TrainOptions& options, const data::Splits& splits,
                   const std::optional<ModelFile>& weights);

}  // namespace linnet::training
