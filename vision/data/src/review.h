#pragma once

#include <vector>

#include "vision/data/internal/roster.h"

namespace linnet::data {

/// What the copies and the sizes of the classes mean for a score, once the sides are settled.
std::vector<Finding> review(const Roster& roster);

}  // namespace linnet::data
