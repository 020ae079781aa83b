#pragma once

#include "vision/data/internal/sample_table.h"
#include "vision/data/src/disjoint_sets.h"

namespace linnet::data {

/// Joins the decoded images that show one scene: the frames of a clip, and copies that were
/// mirrored or made lighter. Also sets each image's `clearance`.
void join_related(SampleTable& samples, DisjointSets& groups);

}  // namespace linnet::data
