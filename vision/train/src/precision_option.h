#pragma once

#include <linnet/mixed_precision.h>
#include <linnet/train_options.h>

#include "vision/model/internal/json_file.h"

// How the options `precision` and `mixed_precision` settle into one precision.
namespace linnet::training {

/// Throws if the two options contradict each other.
void check_precision(const TrainOptions& options);
/// Takes the precision in a checkpoint's settings, unless the options ask for another, and removes
/// it from the settings.
void take_stored_precision(TrainOptions& options, Json& settings);
/// Sets both options. `automatic` is what "auto" stands for.
void settle_precision(TrainOptions& options, Precision automatic);

}  // namespace linnet::training
