#pragma once

#include <string>
#include <vector>

#include "data/internal/roster.h"

// What tags, numbers and masks depend on in the training images, and augmentation must not change.
namespace linnet::data {

/// The quoted names of the tags or numbers that go with one side being the lighter, or of the
/// classes that masks have on opposite sides.
std::vector<std::string> sided_targets(const Roster& roster);

/// Whether some tag or number closely follows an image's brightness, contrast or colour.
bool targets_follow_colour(const Roster& roster);

}  // namespace linnet::data
