#pragma once

#include "vision/data/internal/sample_table.h"

namespace linnet::data {

/// Sets `Item::original` and `Item::group`. Decoded images that are copies of each other, even
/// re-encoded or resized, get the same original. Images that copies or the dataset's groups connect
/// get the same group, and with `with_related` so do those that `join_related` joins.
void group_copies(SampleTable& samples, bool with_related = true);

}  // namespace linnet::data
