#pragma once

#include <linnet/trainer.h>

#include <string>
#include <vector>

#include "json.h"

// How `check` and `train` account for the data.
namespace linnet::cli {

/// The layout, the counts for each class and part, what went unused, and what the model will see.
std::vector<std::string> describe_data(const Trainer& trainer);

/// The layout, the counts and the unused files of a run's data, as JSON fields.
Json data_fields(const Trainer& trainer);

}  // namespace linnet::cli
