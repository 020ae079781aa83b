#pragma once

#include <vector>

#include "vision/data/internal/sample_table.h"

namespace linnet::data {

/// What the copies and the sizes of the classes mean for a score, once the sides are settled.
std::vector<Finding> review(const SampleTable& samples);

}  // namespace linnet::data
