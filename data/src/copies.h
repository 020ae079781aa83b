#pragma once

#include "data/internal/roster.h"

namespace linnet::data {

/// Gives one original to the decoded images that are copies of each other, be they re-encoded or
/// resized, and one group to those that copies or the dataset's groups connect.
void group_copies(Roster& roster);

}  // namespace linnet::data
