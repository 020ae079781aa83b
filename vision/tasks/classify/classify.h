#pragma once

#include <linnet/task.h>

#include <string>

namespace linnet::classify {

/// A classifier's result on one image, as `ImageScore::values` holds it.
struct Guess {
  explicit Guess(const ImageScore& image)
      : label(static_cast<std::int64_t>(image.values[0])),
        predicted(static_cast<std::int64_t>(image.values[1])),
        probability(image.values[2]) {}

  std::int64_t label;
  std::int64_t predicted;
  double probability;  ///< The probability of the predicted class.
};

/// Returns the report's HTML on confused classes and on the most confident mistakes.
std::string classifier_panels(const ReportInput& input);
const Presenter& classifier_presenter();

}  // namespace linnet::classify
