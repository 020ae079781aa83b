#pragma once

#include <linnet/train_options.h>

#include "vision/model/internal/json_file.h"

// What is done alike for every row of the table of options.
namespace linnet::training {

inline constexpr const char* kNoPreset = "none";

/// Throws for a value that is out of its range.
void check_ranges(const TrainOptions& options);

/// Sets each unset option that `stored`, a checkpoint's settings, has.
void take_stored(TrainOptions& options, const Json& stored);
/// Sets each unset option that has a constant default.
void take_fallbacks(TrainOptions& options);
/// Converts options of which none is unset.
Recipe to_recipe(const TrainOptions& options);

/// Returns the options that a resume has to keep under "recipe", and the others under "setup".
Json settings_of(const Recipe& recipe);
/// Returns the "recipe" that a checkpoint with no settings at all stands for.
Json fallback_settings();

/// Returns the name of an option that is set and that only training by gradient steps can obey, or
/// "" if there is none.
std::string option_for_steps(const TrainOptions& options);

}  // namespace linnet::training
