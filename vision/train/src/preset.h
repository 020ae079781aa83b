#pragma once

#include <linnet/train_options.h>

#include <functional>
#include <string>

#include "vision/train/src/setup.h"

// The presets, which choose a run's weights and how they are trained.
namespace linnet::training {

/// Returns the options with the weights that a new run of their preset starts from, or with
/// `from_scratch` where the images are too small for those.
TrainOptions with_preset(TrainOptions options, const DataSource& source);

/// Tries the frozen features of a large backbone on some of the training images, beside those of
/// the small one that `run` is about to fine-tune. Where they are clearly better, `run` and
/// `options` become that backbone's, and the result is true. `start` builds a run's network from
/// the weights in the options. The choice and its reason go into the run's notes.
bool try_frozen_backbone(RunSetup& run, TrainOptions& options,
                         const std::function<void(RunSetup&, const TrainOptions&)>& start);

}  // namespace linnet::training
