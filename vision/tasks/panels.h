#pragma once

#include <linnet/task.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "vision/train/internal/html.h"

// The parts of a report that several tasks show.
namespace linnet {

/// Returns a gallery of the images with the largest errors. `caption` gives HTML.
std::string worst_images(std::string_view title, const ReportInput& input,
                         const std::function<std::string(const ImageScore&)>& caption);

/// Returns precision-recall plots of the worst classes, a few to each plot. `curve` gives a class's
/// points, as percentages.
std::string precision_recall_plots(
    const TaskScores& scores,
    const std::function<std::vector<std::pair<double, double>>(std::size_t label)>& curve);

/// Returns a section with the pairs of classes that were confused most often. `totals` has the
/// number of each true class's images or objects, of which a pair's count is a share.
std::string confused_pairs(const TaskScores& scores, const std::vector<ConfusionRow>& confusion,
                           const std::vector<double>& totals, std::string_view unit);

}  // namespace linnet
