#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "vision/data/internal/sample_table.h"
#include "vision/data/internal/split_record.h"

// The ways in which the images of a sample table get their sides. Each leaves test images and
// unused ones as they are.
namespace linnet::data {

/// Puts about `fraction` of each class on the validation side, lowest rank first, and the rest on
/// the training side. Copies stay together, and an image that was seen before keeps its side.
void hold_out(SampleTable& samples, double fraction,
              const std::function<std::uint64_t(std::int64_t)>& rank);

/// The recorded sides. An image that is new or has changed becomes unused.
void replay(SampleTable& samples, const SplitRecord& record);

/// Names the images that differ from the record. With `has_own_validation`, so does any new one.
std::optional<Finding> changes_since(const SampleTable& samples, const SplitRecord& record,
                                     bool has_own_validation);

/// Leaves on the validation side the images that it is fair to score the record's model on, and
/// puts those that it may have trained on on the training side. `seen` has been recalled.
std::optional<Finding> keep_unseen(SampleTable& samples, const SplitRecord& record);

}  // namespace linnet::data
