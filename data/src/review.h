#pragma once

#include <optional>
#include <vector>

#include "data/internal/roster.h"
#include "data/internal/split_record.h"

namespace linnet::data {

/// What the copies and the sizes of the classes mean for a score, once the sides are settled.
std::vector<Finding> review(const Roster& roster);

/// The held-out images that the record's model has trained on, as they are or as copies.
std::optional<Finding> trained_on(const Roster& roster, const SplitRecord& record);

}  // namespace linnet::data
