#pragma once

#include <linnet/train_options.h>

#include "vision/train/src/setup.h"

// The presets, which choose a run's weights and how they are trained.
namespace linnet::training {

/// Returns the options with the weights that a new run of their preset starts from, or with
/// `from_scratch` where the images are too small for those.
TrainOptions with_preset(TrainOptions options, const DataSource& source);

/// Tries the frozen features of a large backbone on some of the training images, beside those of
/// the small one that `run` is about to fine-tune. Where they are clearly better, `run` and
/// `options` become that backbone's. The choice and its reason go into the run's notes.
void try_frozen_backbone(RunSetup& run, TrainOptions& options, const TimeBudget& budget);

}  // namespace linnet::training
