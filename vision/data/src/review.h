#pragma once

#include <vector>

#include "vision/data/internal/sample_table.h"

namespace linnet::data {

/// Returns warnings about copies, scenes and the sizes of the classes, once the split is final.
std::vector<Finding> review(const SampleTable& samples);

}  // namespace linnet::data
