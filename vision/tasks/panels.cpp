#include "vision/tasks/panels.h"

#include <fmt/format.h>

#include <algorithm>

namespace linnet {

std::string worst_images(std::string_view title, const ReportInput& input,
                         const std::function<std::string(const ImageScore&)>& caption) {
  std::vector<ImageScore> worst = input.scores.mistakes();
  const std::size_t all = worst.size();
  worst.resize(std::min(all, input.most_pictures));
  std::string figures;
  for (const ImageScore& image : worst)
    figures += html::figure(input.thumbnail(image.index), image.name, caption(image));
  return html::gallery(worst.size() < all ? fmt::format("{}: {} of {}", title, worst.size(), all)
                                          : std::string(title),
                       figures);
}

std::string precision_recall_plots(
    const TaskScores& scores,
    const std::function<std::vector<std::pair<double, double>>(std::size_t label)>& curve) {
  constexpr std::size_t kCurvesInAPlot = 4;
  constexpr std::size_t kMostCurves = 16;
  std::vector<std::size_t> labels = scores.worst_classes();
  labels.resize(std::min(labels.size(), kMostCurves));
  std::string plots;
  std::vector<html::Series> curves;
  for (const std::size_t label : labels) {
    curves.push_back(
        {.name = scores.per_class[label].name, .points = curve(label), .has_dots = false});
    if (curves.size() < kCurvesInAPlot && label != labels.back()) continue;
    plots += html::plot("Precision against recall, %", "recall", std::exchange(curves, {}));
  }
  return html::row(plots);
}

std::string confused_pairs(const TaskScores& scores, const std::vector<ConfusionRow>& confusion,
                           const std::vector<double>& totals, std::string_view unit) {
  constexpr std::size_t kMostPairs = 200;
  struct Pair {
    std::size_t truth;
    std::size_t predicted;
    std::int64_t count;
    double share;
  };
  std::vector<Pair> pairs;
  for (std::size_t truth = 0; truth < confusion.size(); ++truth) {
    for (const auto& [predicted, count] : confusion[truth].counts) {
      if (predicted != truth)
        pairs.push_back({truth, predicted, count, static_cast<double>(count) / totals[truth]});
    }
  }
  std::ranges::stable_sort(pairs, std::greater(),
                           [](const Pair& pair) { return std::pair(pair.count, pair.share); });
  pairs.resize(std::min(pairs.size(), kMostPairs));
  std::vector<std::string> rows;
  rows.reserve(pairs.size());
  for (const auto& [truth, predicted, count, share] : pairs) {
    rows.push_back(fmt::format("{}{}<td>{}<td>{:.0f}%{}",
                               html::name_cell(scores.per_class[truth].name),
                               html::name_cell(scores.per_class[predicted].name), count,
                               100 * share, html::bar_cell(share)));
  }
  return html::table(
      "Most confused pairs",
      fmt::format(R"(<th class="name">true<th class="name">taken for<th>{}<th>of the class)", unit),
      rows);
}

}  // namespace linnet
