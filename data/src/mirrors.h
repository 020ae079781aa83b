#pragma once

#include <string>
#include <vector>

#include "data/internal/roster.h"

namespace linnet::data {

/// "'left' and 'right'" for each pair of classes whose training images a horizontal flip turns
/// into each other.
std::vector<std::string> mirrored_classes(const Roster& roster);

}  // namespace linnet::data
