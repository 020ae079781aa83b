#pragma once

#include <linnet/inference_model.h>

#include <cstdint>
#include <vector>

// Which parts of an image decided a classifier's answer.
namespace linnet {

struct HeatMap {
  static constexpr int kCells = 8;

  data::BoundingBox seen = {};  ///< The part of the image that the model sees, in pixels.
  /// For each of the [kCells, kCells] cells of that part, how much it adds to the class's log-odds.
  /// A negative number is evidence against the class.
  std::vector<double> evidence = {};
};

/// Predicts again with each square of 2 x 2 cells hidden, and with only that square shown. That
/// takes 100 predictions and no gradient, so it suits any network, and int8 too.
HeatMap heat_map(const InferenceModel& classifier, const data::Image& image, std::int64_t label);

/// Returns the image in grey, tinted from red to yellow as the evidence rises to its largest. What
/// the model does not see is dark.
data::Image draw_heat_map(const data::Image& image, const HeatMap& map);

}  // namespace linnet
