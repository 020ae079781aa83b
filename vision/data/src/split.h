#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "vision/data/internal/sample_table.h"
#include "vision/data/internal/split_record.h"

// These functions assign the images of a SampleTable to training and validation. They leave test
// images and unused ones as they are.
namespace linnet::data {

/// Puts about `fraction` of each class in validation, lowest rank first, and the rest in training.
/// Copies stay together, and an image that an earlier run used keeps its split.
void choose_validation(SampleTable& samples, double fraction,
                       const std::function<std::uint64_t(std::int64_t)>& rank);

/// Gives each image the split that the record has for it. An image that is new or has changed
/// becomes unused.
void replay(SampleTable& samples, const SplitRecord& record);

/// Returns a finding that names the images which differ from the record. With `has_own_validation`,
/// it names new images too.
std::optional<Finding> changes_since(const SampleTable& samples, const SplitRecord& record,
                                     bool has_own_validation);

/// Keeps in validation the images that it is fair to score the record's model on, and moves those
/// that it may have trained on to training. `SplitRecord::recall` must have been called.
std::optional<Finding> keep_unseen(SampleTable& samples, const SplitRecord& record);

}  // namespace linnet::data
