#pragma once

#include <linnet/evaluation.h>
#include <linnet/task.h>

#include <optional>
#include <string>

namespace linnet {

/// What a classifier measures of an image.
struct Guess {
  explicit Guess(const ImageScore& image)
      : label(static_cast<std::int64_t>(image.values[0])),
        predicted(static_cast<std::int64_t>(image.values[1])),
        probability(image.values[2]) {}

  std::int64_t label;
  std::int64_t predicted;
  double probability;  ///< Of the predicted class.
};

/// Pairs of classes that the model tells from all others, but not from each other.
std::optional<data::Finding> confused_by_flips(const Evaluation& evaluation);

/// The confusion matrix and the most confident mistakes.
std::string classifier_panels(const ReportInput& input);

}  // namespace linnet
