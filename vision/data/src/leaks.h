#pragma once

#include <optional>

#include "vision/data/internal/sample_table.h"
#include "vision/data/internal/split_record.h"

// Each of these takes images out of use so that no score is of something that a model has seen, and
// returns a finding that names them, if there are any.
namespace linnet::data {

/// Leaves out the training images that share a group with a held-out image, which keeps the user's
/// validation and test sets whole. With `only_test`, the validation images do not count as held
/// out, since they are still to be chosen. An image that `fixed` lists stays. Losing more than half
/// of the images is an Error.
std::optional<Finding> clear_training_of_held_out(SampleTable& samples, bool only_test,
                                                  const SplitRecord* fixed);

/// Leaves out the images on the side `scored` that share a group with one on an earlier side.
std::optional<Finding> clear_of_earlier_splits(SampleTable& samples, Split scored);

/// Leaves out the images on the side `scored` that the record's model was trained on, as they are
/// or saved again. An image that `fixed` lists stays.
std::optional<Finding> clear_of_trained(SampleTable& samples, Split scored,
                                        const SplitRecord& record,
                                        const SplitRecord* fixed = nullptr);

}  // namespace linnet::data
