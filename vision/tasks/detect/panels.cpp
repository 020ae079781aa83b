#include "vision/tasks/detect/panels.h"

#include <algorithm>
#include <set>

#include "core/internal/check.h"
#include "vision/image/internal/geometry.h"
#include "vision/model/internal/tiles.h"
#include "vision/tasks/detect/average_precision.h"
#include "vision/tasks/detect/predict.h"
#include "vision/tasks/panels.h"

namespace linnet::detect {
namespace {

/// Returns the image with only its missed objects drawn, or only its false positives.
data::Image draw_box_errors(BoxError kind, const ReportInput& input, std::int64_t index) try {
  const data::Image image = input.dataset.image(index);
  const data::Image small = data::thumbnail(image, 480);
  const auto find =
      uses_tiles(input.model.info, input.model.tiles) ? predict_tiled_boxes : predict_boxes;
  const std::vector predicted = find(image, input.model, input.scores.thresholds[0]);
  const std::vector<data::BoundingBox>& truth = input.dataset.boxes(index);
  const Matches matches = match_boxes(predicted, truth);
  const std::vector<data::BoundingBox>& boxes = kind == BoxError::Miss ? truth : predicted;
  std::vector<data::BoundingBox> shown;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    if (kind == BoxError::Miss ? matches.found[i] : !matches.verdicts[i].is_false_alarm()) continue;
    shown.push_back(data::into_input(boxes[i], image.size(), {small.size(), 0, 0}));
  }
  return data::draw_boxes(small, shown, input.dataset.classes());
} catch (const Error&) {
  return {};  // A file that has gone since it was scored is no reason to end a run.
}

std::string worst_box_errors(BoxError kind, const ReportInput& input) {
  std::vector<std::pair<double, const ImageScore*>> ranked;
  for (const ImageScore& image : input.scores.images) {
    const double count = count_box_errors(kind, image, input.dataset, input.scores.thresholds[0]);
    if (count > 0) ranked.emplace_back(-count, &image);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), input.most_pictures / 4));
  std::string figures;
  for (const auto& [minus_count, image] : ranked) {
    figures += html::figure(
        draw_box_errors(kind, input, image->index), image->name,
        fmt::format("<b>{:.0f}</b> {}", -minus_count, kind == BoxError::Miss ? "missed" : "false"));
  }
  return html::gallery(kind == BoxError::Miss ? "Worst misses" : "Worst false alarms", figures,
                       /*is_wide=*/true);
}

std::string box_counts(const TaskScores& scores, const std::vector<ClassRanking>& classes) {
  std::vector<std::string> rows;
  for (const std::size_t label : scores.worst_classes()) {
    double found = 0;
    double alarms = 0;
    for (const Verdict& verdict : classes[label].all) {
      if (verdict.score < scores.thresholds[0]) break;
      found += verdict.is_hit() ? 1 : 0;
      alarms += verdict.is_false_alarm() ? 1 : 0;
    }
    const double objects = classes[label].objects;
    rows.push_back(fmt::format("{}<td>{:.0f}<td>{:.0f}<td>{:.0f}<td>{:.0f}",
                               html::name_cell(scores.per_class[label].name), objects, found,
                               objects - found, alarms));
  }
  return html::table(
      fmt::format("Boxes with a score from {:.2f}, at an IoU of 0.5", scores.thresholds[0]),
      "<th><th>objects<th>found<th>missed<th>false alarms", rows);
}

/// Returns a confusion matrix of boxes. A missed object that a box of another class covers counts
/// under the class of the highest-scoring such box.
std::vector<ConfusionRow> box_confusion(const ReportInput& input) {
  const std::size_t classes = input.scores.per_class.size();
  std::vector<ConfusionRow> confusion(classes, {classes});
  for (const ImageScore& image : input.scores.images) {
    std::vector<Verdict> verdicts = verdicts_of(image);
    std::erase_if(verdicts, [&](const Verdict& verdict) {
      return verdict.score < input.scores.thresholds[0] || verdict.object < 0;
    });
    std::stable_partition(verdicts.begin(), verdicts.end(),
                          [](const Verdict& verdict) { return verdict.is_hit(); });
    std::set<std::int64_t> counted;
    for (const Verdict& verdict : verdicts) {
      if (counted.insert(verdict.object).second)
        ++confusion[input.dataset.boxes(image.index)[verdict.object].label].counts[verdict.label];
    }
  }
  return confusion;
}

}  // namespace

std::string box_panels(const ReportInput& input) {
  const std::vector<ClassRanking> classes = ClassRanking::of(input.scores, input.dataset);
  const auto curve = [&](std::size_t label) {
    const std::array precisions = classes[label].precisions(0);
    std::vector<std::pair<double, double>> points;
    for (int recall = 0; recall <= 100 && classes[label].objects > 0; ++recall)
      points.emplace_back(recall, 100 * precisions[recall]);
    return points;
  };
  std::vector<double> objects(classes.size());
  std::ranges::transform(classes, objects.begin(), &ClassRanking::objects);
  const std::string pairs =
      classes.size() > 1 ? confused_pairs(input.scores, box_confusion(input), objects, "objects")
                         : "";
  return html::row(box_counts(input.scores, classes) + pairs) +
         precision_recall_plots(input.scores, curve) + worst_box_errors(BoxError::Miss, input) +
         worst_box_errors(BoxError::FalseAlarm, input);
}

}  // namespace linnet::detect
