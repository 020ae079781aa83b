#pragma once

#include <linnet/task.h>

#include <string>

namespace linnet::classify {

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

/// Returns what the classes were confused with, and the most confident mistakes.
std::string classifier_panels(const ReportInput& input);
const Presenter& classifier_presenter();

}  // namespace linnet::classify
