#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/matmul.h>
#include <linnet/view.h>

#include <algorithm>
#include <utility>

#include "core/internal/check.h"
#include "vision/data/internal/each_image.h"
#include "vision/model/internal/inference.h"
#include "vision/model/internal/tiles.h"
#include "vision/tasks/common.h"
#include "vision/tasks/detect/average_precision.h"
#include "vision/tasks/detect/loss.h"
#include "vision/tasks/detect/panels.h"
#include "vision/tasks/detect/predict.h"
#include "vision/tasks/detect/present.h"
#include "vision/tasks/registry.h"

namespace linnet::detect {
namespace {

class Detect final : public Task, public Inference {
  data::TargetKind target_kind() const override { return data::TargetKind::Boxes; }

  TaskRecipe recipe(const data::Dataset& train) const override {
    // A small dataset needs many epochs to get enough steps. A large one gets fewer, to limit the
    // time. The values were chosen on the validation images of BCCD and on generated scenes.
    const std::int64_t images = train.size();
    return {.epochs = std::max(std::min<std::int64_t>(5600 / images, 150),
                               std::clamp<std::int64_t>(13500 / images, 12, 28)),
            .batch_size = images < 400 ? 4 : 8,
            .scratch_lr = 0.01,
            .pretrained_lr = 0.03,
            .head_lr = 0.01,
            .plain_threshold = kUntunedThreshold};
  }

  nn::Module* head(nn::Module& network) const override { return find_decoder(network); }

  Tensor loss(const Tensor& outputs, const Tensor& targets, const TaskModel& model) const override {
    return detection_loss(outputs, targets, Cells(outputs, model.info));
  }

  Tensor coverage(const Tensor& targets, Size2d grid, const ModelInfo& info) const override {
    const auto column = [&](std::int64_t place) { return slice(targets, 2, place, place + 1); };
    // Returns [N, boxes, cells]: the share of each cell along one axis that lies between a box's
    // two edges.
    const auto overlap = [&](std::int64_t first, std::int64_t cells, std::int64_t pixels) {
      const double scale = static_cast<double>(cells) / static_cast<double>(pixels);
      const Tensor starts = arange(cells, DType::Float32);
      return clamp(
          minimum(scale * column(first + 2), starts + 1) - maximum(scale * column(first), starts),
          0, 1);
    };
    const Size2d input = info.preprocessing.size;
    const Tensor areas = unsqueeze(overlap(1, grid.height, input.height), 3) *
                         unsqueeze(overlap(0, grid.width, input.width), 2);
    const Tensor classes =
        (column(4) == arange(std::ssize(info.classes), DType::Float32)).to(DType::Float32) *
        clamp(column(5), 0, 1);
    const Tensor covered = clamp(matmul(transpose(classes, 1, 2), flatten(areas, 2)), 0, 1);
    return reshape(covered, {targets.size(0), -1, grid.height, grid.width});
  }

  std::vector<std::vector<double>> measure(const Tensor& outputs, const data::Dataset& dataset,
                                           const std::vector<std::int64_t>& indices,
                                           const TaskModel& model) const override {
    const Cells cells(outputs, model.info);
    std::vector<std::vector<double>> rows(indices.size());
    const auto judge = [&](std::int64_t i, const std::vector<data::BoundingBox>& boxes) {
      rows[i] = to_values(match_boxes(boxes, dataset.boxes(indices[i])).verdicts);
    };
    if (uses_tiles(model.info, model.tiles)) {
      // Tiles run the network, which uses every thread already.
      for (std::int64_t i = 0; i < std::ssize(indices); ++i)
        judge(i, predict_tiled_boxes(dataset.image(indices[i]), model, kLeastScore));
    } else {
      data::for_each_image(std::ssize(indices), [&](std::int64_t i, int) {
        const Size2d size = dataset.image_size(indices[i]);
        judge(i, find_boxes(outputs[i], cells, size, model.info, kLeastScore));
      });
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
      image.error = count_box_errors(BoxError::Miss, image, dataset, threshold) +
                    count_box_errors(BoxError::FalseAlarm, image, dataset, threshold);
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

  std::string panels(const ReportInput& input) const override { return box_panels(input); }
};

}  // namespace

void add_to(TaskList<Task>& tasks) { tasks.push_back(std::make_shared<Detect>()); }

}  // namespace linnet::detect
