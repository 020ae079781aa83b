#include <linnet/arithmetic.h>
#include <linnet/loss.h>
#include <linnet/pooling.h>
#include <linnet/reduction.h>
#include <linnet/upsample.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/model/internal/tiles.h"
#include "vision/tasks/common.h"
#include "vision/tasks/registry.h"
#include "vision/tasks/segment/predict.h"
#include "vision/tasks/segment/present.h"

namespace linnet::segment {
namespace {

/// An image's counts of pixels for one class. `measure` gives these three for each class in turn.
struct Overlap {
  double both = 0;
  double truth = 0;
  double predicted = 0;

  static Overlap of(const ImageScore& image, std::size_t label) {
    return {image.values[3 * label], image.values[3 * label + 1], image.values[3 * label + 2]};
  }
  /// Returns the IoU, which is NaN if neither mask has the class.
  double iou() const { return both / (truth + predicted - both); }
  double wrong_pixels() const { return truth + predicted - 2 * both; }
};

std::vector<double> count_overlaps(const data::Image& truth, const data::Image& predicted,
                                   std::size_t classes) {
  std::vector<std::int64_t> counts(3 * classes);
  const std::uint8_t* guess = predicted.values().data();
  for (const std::uint8_t label : truth.values()) {
    if (label != data::kIgnoredPixel) {
      counts[3 * label] += *guess == label ? 1 : 0;
      ++counts[3 * label + 1];
      ++counts[3 * *guess + 2];
    }
    ++guess;
  }
  return {counts.begin(), counts.end()};
}

class Segment final : public Task, public Inference {
  data::TargetKind target_kind() const override { return data::TargetKind::Mask; }

  void prepare(data::Splits& /*splits*/, ModelInfo& info) const override {
    if (info.preprocessing.resize == data::Resize::Crop) {
      fail(
          "segment: a crop would leave the edges without a mask; use --resize squash, pad or tile");
    }
  }

  TaskRecipe recipe(const data::Dataset& train) const override {
    // A new decoder needs some 500 steps, however few the images.
    return {.epochs = std::clamp<std::int64_t>(4000 / train.size(), 10, 100),
            .batch_size = 8,
            .scratch_lr = 0.01,
            .pretrained_lr = 0.04,
            .head_lr = 0.01};
  }

  nn::Module* head(nn::Module& network) const override { return find_decoder(network); }

  Tensor loss(const Tensor& outputs, const Tensor& targets, const TaskModel& model) const override {
    check_mask_logits(outputs, model.info);
    const Size2d size(targets.size(1), targets.size(2));
    const Tensor logits = size == Size2d(outputs.size(2), outputs.size(3))
                              ? outputs
                              : upsample(outputs, {.size = size, .mode = UpsampleMode::Bilinear});
    // A plain mean would be NaN for a batch in which every pixel is ignored.
    const double pixels = std::max(1.0, sum(targets != data::kIgnoredPixel).item<double>());
    return cross_entropy(logits, targets,
                         {.ignore_index = data::kIgnoredPixel, .reduction = Reduction::Sum}) /
               pixels +
           dice_loss(logits, targets, {.ignore_index = data::kIgnoredPixel});
  }

  Tensor coverage(const Tensor& targets, Size2d grid, const ModelInfo& info) const override {
    const Tensor classes = reshape(arange(std::ssize(info.classes), targets.dtype()), {-1, 1, 1});
    return adaptive_avg_pool2d((unsqueeze(targets, 1) == classes).to(DType::Float32), grid);
  }

  std::vector<std::vector<double>> measure(const Tensor& outputs, const data::Dataset& dataset,
                                           const std::vector<std::int64_t>& indices,
                                           const TaskModel& model) const override {
    check_mask_logits(outputs, model.info);
    std::vector<std::vector<double>> rows;
    for (const std::int64_t index : indices) {
      const data::Image truth = dataset.mask(index);
      // The outputs cover the whole image, unless the model was trained on tiles.
      const bool has_outputs = !uses_tiles(model.info, {}) && !uses_tiles(model.info, model.tiles);
      const data::Image predicted =
          has_outputs ? mask_of(outputs[std::ssize(rows)], truth.size(), model.info)
                      : predict_mask(dataset.image(index), model, {.tiles = model.tiles});
      if (predicted.size() != truth.size())
        fail("segment: {} and its mask differ in size", dataset.name(index));
      rows.push_back(count_overlaps(truth, predicted, dataset.classes().size()));
    }
    return rows;
  }

  void summarise(TaskScores& scores, const data::Dataset& dataset,
                 const ModelInfo& /*info*/) const override {
    const std::size_t classes = dataset.classes().size();
    Overlap all;
    for (std::size_t label = 0; label < classes; ++label) {
      Overlap total;
      std::int64_t images = 0;
      for (const ImageScore& image : scores.images) {
        const Overlap own = Overlap::of(image, label);
        total = {total.both + own.both, total.truth + own.truth, total.predicted + own.predicted};
        images += own.truth > 0 ? 1 : 0;
      }
      all = {all.both + total.both, all.truth + total.truth};
      // A class without true pixels has no score. Pixels that were wrongly predicted as it still
      // count against their true class.
      const double dice = 2 * total.both / (total.truth + total.predicted);
      scores.per_class.push_back({dataset.classes()[label],
                                  images,
                                  {{"iou", images > 0 ? total.iou() : NAN, true},
                                   {"dice", images > 0 ? dice : NAN, true},
                                   {"precision", total.both / total.predicted, true},
                                   {"recall", total.both / total.truth, true}}});
    }
    for (ImageScore& image : scores.images) {
      double present = 0;
      for (std::size_t label = 0; label < classes; ++label) {
        const double iou = Overlap::of(image, label).iou();
        if (!std::isnan(iou)) image.error += (1 - iou - image.error) / ++present;
      }
    }
    scores.metrics = {mean_over_classes(scores, "iou", "mean_iou"),
                      {"pixel_accuracy", all.both / all.truth, true}};
  }

  double class_gain(const ImageScore& before, const ImageScore& after, std::size_t label,
                    const std::vector<double>& /*thresholds*/) const override {
    return Overlap::of(before, label).wrong_pixels() - Overlap::of(after, label).wrong_pixels();
  }

  const Presenter& presenter() const override { return mask_presenter(); }
  deploy::OutputKind output_kind() const override { return deploy::OutputKind::Classes; }

  Tensor random_targets(const ModelInfo& info, std::int64_t batch,
                        std::int64_t /*objects*/) const override {
    const Size2d size = info.preprocessing.size;
    return randint(0, std::ssize(info.classes), {batch, size.height, size.width});
  }

  std::string panels(const ReportInput& input) const override { return mask_panels(input); }
};

}  // namespace

void add_to(TaskList<Task>& tasks) { tasks.push_back(std::make_shared<Segment>()); }

}  // namespace linnet::segment
