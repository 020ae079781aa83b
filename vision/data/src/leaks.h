#pragma once

#include <optional>

#include "vision/data/internal/sample_table.h"
#include "vision/data/internal/split_record.h"

// These functions mark images as unused, so that a model is never scored on what it has trained on.
// Each returns a finding that names those images, if there are any.
namespace linnet::data {

/// Leaves out the training images that share a group with a validation or test image, which keeps
/// the user's own validation and test sets whole. With `only_test`, only test images count, since
/// the validation images are still to be chosen. An image that `fixed` lists stays. Losing more
/// than half of the images is an Error.
std::optional<Finding> drop_leaks_from_training(SampleTable& samples, bool only_test,
                                                const SplitRecord* fixed);

/// Leaves out the images of the split `scored` that share a group with an image of an earlier
/// split, in the order training, validation, test.
std::optional<Finding> drop_copies_of_earlier_splits(SampleTable& samples, Split scored);

/// Leaves out the images of the split `scored` that the record's model was trained on, even if they
/// have since been re-encoded or resized. An image that `fixed` lists stays.
std::optional<Finding> drop_trained_images(SampleTable& samples, Split scored,
                                           const SplitRecord& record,
                                           const SplitRecord* fixed = nullptr);

}  // namespace linnet::data
