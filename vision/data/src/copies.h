#pragma once

#include "vision/data/internal/sample_table.h"

namespace linnet::data {

/// Gives one original to the decoded images that are copies of each other, be they re-encoded or
/// resized. Gives one group to those that copies or the dataset's groups connect, and
/// `with_related` also to those that `join_related` finds.
void group_copies(SampleTable& samples, bool with_related = true);

}  // namespace linnet::data
