#include <linnet/arithmetic.h>
#include <linnet/indexing.h>

#include <algorithm>
#include <utility>

#include "core/internal/check.h"
#include "vision/image/internal/geometry.h"
#include "vision/model/internal/inference.h"
#include "vision/model/internal/tiles.h"
#include "vision/tasks/common.h"
#include "vision/tasks/detect/average_precision.h"
#include "vision/tasks/detect/loss.h"
#include "vision/tasks/detect/predict.h"
#include "vision/tasks/detect/present.h"
#include "vision/tasks/panels.h"
#include "vision/tasks/registry.h"

namespace linnet::detect {
namespace {

enum class Slip { Miss, FalseAlarm };

double count_slips(Slip slip, const ImageScore& image, const data::Dataset& dataset,
                   double threshold) {
  const auto is_counted = [&](const Verdict& verdict) {
    return verdict.score >= threshold &&
           (slip == Slip::Miss ? verdict.is_hit() : verdict.is_false_alarm());
  };
  const auto count = std::ranges::count_if(verdicts_of(image), is_counted);
  const auto objects = std::ranges::count(dataset.boxes(image.index), data::BoxKind::Object,
                                          &data::BoundingBox::kind);
  return static_cast<double>(slip == Slip::Miss ? objects - count : count);
}

/// The image with only the objects that were missed, or only the false alarms.
data::Image draw_slips(Slip slip, const ReportInput& input, std::int64_t index) try {
  const data::Image image = input.dataset.image(index);
  const data::Image small = data::thumbnail(image, 480);
  const std::vector predicted = predict_boxes(image, input.model, input.scores.thresholds[0]);
  const std::vector<data::BoundingBox>& truth = input.dataset.boxes(index);
  const Matches matches = match_boxes(predicted, truth);
  const std::vector<data::BoundingBox>& boxes = slip == Slip::Miss ? truth : predicted;
  std::vector<data::BoundingBox> shown;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    if (slip == Slip::Miss ? matches.found[i] : !matches.verdicts[i].is_false_alarm()) continue;
    shown.push_back(data::into_input(boxes[i], image.size(), {small.size(), 0, 0}));
  }
  return data::draw_boxes(small, shown, input.dataset.classes());
} catch (const Error&) {
  return {};  // A file that has gone since it was scored is no reason to end a run.
}

std::string worst_slips(Slip slip, const ReportInput& input) {
  constexpr std::size_t kShown = 4;
  std::vector<std::pair<double, const ImageScore*>> ranked;
  for (const ImageScore& image : input.scores.images) {
    const double count = count_slips(slip, image, input.dataset, input.scores.thresholds[0]);
    if (count > 0) ranked.emplace_back(-count, &image);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), kShown));
  std::string figures;
  for (const auto& [minus_count, image] : ranked) {
    figures += html::figure(
        draw_slips(slip, input, image->index), image->name,
        fmt::format("<b>{:.0f}</b> {}", -minus_count, slip == Slip::Miss ? "missed" : "false"));
  }
  return html::gallery(slip == Slip::Miss ? "Worst misses" : "Worst false alarms", figures,
                       /*is_wide=*/true);
}

class Detect final : public Task, public Inference {
  data::TargetKind target_kind() const override { return data::TargetKind::Boxes; }

  TaskRecipe recipe(const data::Dataset& train) const override {
    // Few images need the steps, and many the time.
    const std::int64_t images = train.size();
    return {.epochs = std::max(std::min<std::int64_t>(5600 / images, 150),
                               std::clamp<std::int64_t>(13500 / images, 12, 28)),
            .batch_size = images < 400 ? 4 : 8,
            .scratch_lr = 0.01,
            .pretrained_lr = 0.03,
            .head_lr = 0.01};
  }

  nn::Module* head(nn::Module& network) const override { return find_decoder(network); }

  Tensor loss(const Tensor& outputs, const Tensor& targets, const TaskModel& model) const override {
    return detection_loss(outputs, targets, Cells(outputs, model.info));
  }

  std::vector<std::vector<double>> measure(const Tensor& outputs, const data::Dataset& dataset,
                                           const std::vector<std::int64_t>& indices,
                                           const TaskModel& model) const override {
    const Cells cells(outputs, model.info);
    std::vector<std::vector<double>> rows;
    for (const std::int64_t index : indices) {
      const std::vector boxes =
          uses_tiles(model.info, model.tiles)
              ? predict_tiled_boxes(dataset.image(index), model, kLeastScore)
              : find_boxes(outputs[std::ssize(rows)], cells, dataset.image_size(index), model.info,
                           kLeastScore);
      rows.push_back(to_values(match_boxes(boxes, dataset.boxes(index)).verdicts));
    }
    return rows;
  }

  void summarise(TaskScores& scores, const data::Dataset& dataset,
                 const ModelInfo& info) const override {
    const std::vector<ClassRanking> classes = ClassRanking::of(scores, dataset);
    const double threshold = info.thresholds.empty() ? best_threshold(classes) : threshold_of(info);
    scores.thresholds.assign(classes.size(), threshold);
    for (const ClassRanking& each : classes) {
      double total = 0;
      for (int t = 0; t < ClassRanking::kIouSteps; ++t) total += each.average_precision(t);
      const auto [precision, recall, f1] = each.above(threshold);
      scores.per_class.push_back({dataset.classes()[scores.per_class.size()],
                                  each.images,
                                  {{"ap50", each.average_precision(0), true},
                                   {"ap", total / ClassRanking::kIouSteps, true},
                                   {"precision", precision, true},
                                   {"recall", recall, true},
                                   {"f1", f1, true}}});
    }
    for (ImageScore& image : scores.images) {
      image.error = count_slips(Slip::Miss, image, dataset, threshold) +
                    count_slips(Slip::FalseAlarm, image, dataset, threshold);
    }
    scores.metrics = {mean_over_classes(scores, "ap", "map"),
                      mean_over_classes(scores, "ap50", "map50"),
                      mean_over_classes(scores, "f1"),
                      {"threshold", threshold}};
  }

  double class_gain(const ImageScore& before, const ImageScore& after, std::size_t label,
                    const std::vector<double>& thresholds) const override {
    const auto hits_less_false_alarms = [&](const ImageScore& image) {
      double count = 0;
      for (const Verdict& verdict : verdicts_of(image)) {
        if (std::cmp_not_equal(verdict.label, label) || verdict.score < thresholds[label]) continue;
        count += (verdict.is_hit() ? 1 : 0) - (verdict.is_false_alarm() ? 1 : 0);
      }
      return count;
    };
    return hits_less_false_alarms(after) - hits_less_false_alarms(before);
  }

  const Presenter& presenter() const override { return box_presenter(); }

  // The boxes have sides from a 20th to a fifth of the image's.
  Tensor random_targets(const ModelInfo& info, std::int64_t batch,
                        std::int64_t objects) const override {
    const Tensor sides =
        from_vector(Shape{info.preprocessing.size.width, info.preprocessing.size.height});
    const Tensor corner = 0.8 * rand({batch, objects, 2}) * sides;
    return cat(
        {corner, corner + (0.05 + 0.15 * rand({batch, objects, 2})) * sides,
         randint(0, std::ssize(info.classes), {batch, objects, 1}), ones({batch, objects, 1})},
        2);
  }

  std::string panels(const ReportInput& input) const override {
    const std::vector<ClassRanking> classes = ClassRanking::of(input.scores, input.dataset);
    const auto curve = [&](std::size_t label) {
      const std::array precisions = classes[label].precisions(0);
      std::vector<std::pair<double, double>> points;
      for (int recall = 0; recall <= 100 && classes[label].objects > 0; ++recall) {
        points.emplace_back(recall, 100 * precisions[recall]);
      }
      return points;
    };
    return precision_recall_plots(input.dataset.classes(), curve) + worst_slips(Slip::Miss, input) +
           worst_slips(Slip::FalseAlarm, input);
  }
};

}  // namespace

void add_to(TaskList<Task>& tasks) { tasks.push_back(std::make_shared<Detect>()); }

}  // namespace linnet::detect
