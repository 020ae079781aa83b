#pragma once

#include <linnet/task.h>

#include <algorithm>
#include <string>

#include "vision/train/internal/html.h"

namespace linnet {

/// A gallery of the images with the largest errors. `caption(image)` gives HTML.
template <typename Caption>
std::string worst_images(std::string_view title, const ReportInput& input, const Caption& caption) {
  constexpr std::size_t kShown = 16;
  std::vector<ImageScore> worst = input.scores.mistakes();
  worst.resize(std::min(worst.size(), kShown));
  std::string figures;
  for (const ImageScore& image : worst) {
    figures += html::figure(input.thumbnail(image.index), image.name, caption(image));
  }
  return html::gallery(title, figures);
}

/// A few classes to a plot. `curve(label)` gives the points, as percentages.
template <typename Curve>
std::string precision_recall_plots(const std::vector<std::string>& classes, const Curve& curve) {
  constexpr std::size_t kCurvesInAPlot = 4;
  constexpr std::size_t kMostCurves = 24;
  std::string plots;
  std::vector<html::Series> curves;
  for (std::size_t label = 0, shown = std::min(classes.size(), kMostCurves); label < shown;
       ++label) {
    curves.push_back({.name = classes[label], .points = curve(label), .has_dots = false});
    if (curves.size() < kCurvesInAPlot && label + 1 < shown) continue;
    plots += html::plot("Precision against recall, %", "recall", std::exchange(curves, {}));
  }
  return html::row(plots);
}

}  // namespace linnet
