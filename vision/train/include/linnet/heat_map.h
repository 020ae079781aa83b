#pragma once

#include <linnet/inference_model.h>

#include <cstdint>
#include <vector>

// Which parts of an image decided a classifier's answer.
namespace linnet {

/// A coarse map of how much each region of an image speaks for one class.
struct HeatMap {
  static constexpr int kCells = 8;  ///< The number of cells along each side of the map.

  /// The region of the image that the model sees after any crop, in the image's pixels.
  data::BoundingBox seen = {};
  /// How much each cell of `seen` adds to the class's log-odds, as [kCells, kCells] in row-major
  /// order. A negative number is evidence against the class.
  std::vector<double> evidence = {};
};

/// Computes an occlusion map for the class with the index `label`. It predicts again with each
/// square of 2 x 2 cells hidden, and with only that square shown. That takes 100 predictions and no
/// gradient, so it works for any network, including int8 ones.
HeatMap heat_map(const InferenceModel& classifier, const data::Image& image, std::int64_t label);

/// Returns the image in grey, tinted from red to yellow where the map's evidence is positive. Any
/// region that the model does not see is darkened.
data::Image draw_heat_map(const data::Image& image, const HeatMap& map);

}  // namespace linnet
