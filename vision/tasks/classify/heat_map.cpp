#include <linnet/heat_map.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/internal/check.h"
#include "vision/data/internal/colours.h"
#include "vision/data/internal/each_image.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/warp.h"
#include "vision/model/internal/inference.h"

namespace linnet {
namespace {

constexpr int kHeatCells = HeatMap::kCells;
constexpr int kCoverCells = 2;
constexpr int kCoverPlaces = kHeatCells - kCoverCells + 1;

/// Returns the part of an image of this size that is left after the model's crop, if it has one.
data::BoundingBox seen_part(Size2d image, const data::Preprocessing& input) {
  const data::Warp warp = data::input_warp(image, input);
  const data::BoundingBox whole = data::box_of({warp.size, 0, 0});
  return data::clipped(data::moved_box(whole, warp.inverse()), {image, 0, 0});
}

/// Shrinks a large image once, so that the many predictions need not each do so.
data::Image shrunk_for(const data::Image& image, const data::Preprocessing& input) {
  const data::Warp warp = data::input_warp(image.size(), input);
  const double scale = 2 * std::max(warp.matrix[0], warp.matrix[4]);
  const auto longest = static_cast<double>(std::max(image.height(), image.width()));
  return scale < 1 ? data::thumbnail(image, std::llround(scale * longest)) : image;
}

/// Returns an image of the same size, filled with the mean level of each channel.
template <typename Level>
data::Image mean_image(data::Image image) {
  const std::span levels = image.values<Level>();
  const int channels = image.channels();
  for (int channel = 0; channel < channels; ++channel) {
    std::int64_t total = 0;
    for (std::int64_t at = channel; at < std::ssize(levels); at += channels) total += levels[at];
    const auto mean = static_cast<Level>(total / (image.height() * image.width()));
    for (std::int64_t at = channel; at < std::ssize(levels); at += channels) levels[at] = mean;
  }
  return image;
}

/// Returns `below` with the pixels of `above` inside a box. The two have one size and depth.
template <typename Level>
data::Image patched(data::Image below, const data::Image& above, const data::BoundingBox& box) {
  const std::int64_t left = std::llround(box.left);
  const std::int64_t count = (std::llround(box.right) - left) * below.channels();
  for (std::int64_t y = std::llround(box.top); y < std::llround(box.bottom); ++y) {
    const std::int64_t at = (y * below.width() + left) * below.channels();
    std::copy_n(above.values<Level>().data() + at, count, below.values<Level>().data() + at);
  }
  return below;
}

/// Returns the log-odds of a class. Unlike a probability, they still change when the model is all
/// but certain.
double log_odds(const Prediction& prediction, std::int64_t label) {
  constexpr double kLeast = 1e-300;
  const std::vector<double>& probabilities = prediction.probabilities;
  if (label < 0 || label >= std::ssize(probabilities))
    fail("heat_map: there is no class {} among the model's {} probabilities", label,
         probabilities.size());
  double others = kLeast;
  for (std::int64_t i = 0; i < std::ssize(probabilities); ++i)
    others += i == label ? 0 : probabilities[i];
  return std::log(probabilities[label] + kLeast) - std::log(others);
}

/// Interpolates the evidence between the cells' centres. The coordinates are in cells.
double evidence_at(const HeatMap& map, double x, double y) {
  const auto split = [](double place) {
    const double from_centre = std::clamp(place - 0.5, 0.0, kHeatCells - 1.0);
    const int cell = std::min(static_cast<int>(from_centre), kHeatCells - 2);
    return std::pair(cell, from_centre - cell);
  };
  const auto [column, across] = split(x);
  const auto [row, down] = split(y);
  const double* const cells = &map.evidence[row * kHeatCells + column];
  return std::lerp(std::lerp(cells[0], cells[1], across),
                   std::lerp(cells[kHeatCells], cells[kHeatCells + 1], across), down);
}

}  // namespace

HeatMap heat_map(const InferenceModel& classifier, const data::Image& image, std::int64_t label) {
  const data::Preprocessing& input = classifier.info().preprocessing;
  const data::Image small = shrunk_for(image, input);
  const data::BoundingBox seen = seen_part(small.size(), input);
  const bool has_bytes = small.bits() == 8;
  const data::Image blank =
      has_bytes ? mean_image<std::uint8_t>(small) : mean_image<std::uint16_t>(small);
  const auto patch = has_bytes ? patched<std::uint8_t> : patched<std::uint16_t>;
  const Prediction whole = classifier.predict(small);
  const double with_all = log_odds(whole, label);
  const auto odds_for = [&](const data::Image& part) {
    try {
      check_levels(part, input);
    } catch (const Error&) {
      // The model refuses a 16-bit image that is nearly black, so treat all classes as equally
      // likely.
      return log_odds({.probabilities = std::vector(whole.probabilities.size(), 1.0)}, label);
    }
    return log_odds(classifier.predict(part), label);
  };
  const double with_none = odds_for(blank);

  std::array<double, std::size_t{kCoverPlaces}* kCoverPlaces> worth = {};
  data::for_each_image(std::ssize(worth), [&](std::int64_t place, int /*worker*/) {
    const auto edge = [](double from, double to, std::int64_t cell) {
      return std::lerp(from, to, static_cast<double>(cell) / kHeatCells);
    };
    const std::int64_t row = place / kCoverPlaces;
    const std::int64_t column = place % kCoverPlaces;
    const data::BoundingBox box = {edge(seen.left, seen.right, column),
                                   edge(seen.top, seen.bottom, row),
                                   edge(seen.left, seen.right, column + kCoverCells),
                                   edge(seen.top, seen.bottom, row + kCoverCells)};
    // Hiding alone would miss evidence that the image has twice, such as two flowers of one kind.
    const double lost = with_all - odds_for(patch(small, blank, box));
    const double gained = odds_for(patch(blank, small, box)) - with_none;
    worth[place] = (lost + gained) / 2;
  });

  // A cell's evidence is the mean over the squares that cover it.
  HeatMap map{seen_part(image.size(), input)};
  for (int cell = 0; cell < kHeatCells * kHeatCells; ++cell) {
    const auto covers = [](int first, int at) { return at >= first && at < first + kCoverCells; };
    double total = 0;
    int squares = 0;
    for (int place = 0; place < std::ssize(worth); ++place) {
      if (!covers(place / kCoverPlaces, cell / kHeatCells) ||
          !covers(place % kCoverPlaces, cell % kHeatCells))
        continue;
      total += worth[place];
      ++squares;
    }
    map.evidence.push_back(total / squares);
  }
  return map;
}

data::Image draw_heat_map(const data::Image& image, const HeatMap& map) {
  if (map.evidence.size() != std::size_t{kHeatCells} * kHeatCells)
    fail("draw_heat_map: the map has {} cells, but must have {} x {}", map.evidence.size(),
         kHeatCells, kHeatCells);
  const double strongest = std::max(std::ranges::max(map.evidence), 1e-6);
  const data::BoundingBox& seen = map.seen;
  data::Image drawn = data::to_draw_on(image);
  std::uint8_t* pixel = drawn.values().data();
  for (std::int64_t y = 0; y < drawn.height(); ++y) {
    const double down = (static_cast<double>(y) + 0.5 - seen.top) / (seen.bottom - seen.top);
    for (std::int64_t x = 0; x < drawn.width(); ++x) {
      const double across = (static_cast<double>(x) + 0.5 - seen.left) / (seen.right - seen.left);
      const bool is_seen = down >= 0 && down <= 1 && across >= 0 && across <= 1;
      const double heat =
          is_seen
              ? std::max(0.0, evidence_at(map, across * kHeatCells, down * kHeatCells) / strongest)
              : 0;
      // The image's own colours could pass for heat, so it is drawn in grey.
      const double grey = (pixel[0] + pixel[1] + pixel[2]) / 3.0 * (is_seen ? 0.8 : 0.35);
      for (const double tint : {255.0, 255 * heat * heat, 0.0})
        *pixel++ =
            static_cast<std::uint8_t>(std::lerp(grey, tint, 0.65 * std::min(1.0, 1.5 * heat)));
    }
  }
  return drawn;
}

}  // namespace linnet
