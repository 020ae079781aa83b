#include "vision/model/internal/tasks.h"

#include <linnet/arithmetic.h>
#include <linnet/detector.h>
#include <linnet/models.h>
#include <linnet/reduction.h>
#include <linnet/segmenter.h>

#include <algorithm>

#include "vision/model/internal/cells.h"
#include "vision/model/internal/inference.h"
#include "vision/model/internal/masks.h"
#include "vision/model/internal/tiles.h"

namespace linnet {
namespace {

std::unique_ptr<nn::Module> with_classifier(const ModelInfo& info) {
  return nn::create_model(info.architecture,
                          {std::ssize(info.classes), info.preprocessing.channels});
}

template <typename Network>
std::unique_ptr<nn::Module> around_backbone(const ModelInfo& info) {
  return std::make_unique<Network>(
      nn::create_backbone(info.architecture, {0, info.preprocessing.channels}),
      std::ssize(info.classes));
}

TaskPrediction give_class(const data::Image& image, const TaskModel& model,
                          const PredictOptions& /*options*/) {
  const std::vector<double> row = class_probabilities(infer(model, image), model.info)[0];
  return {{std::ranges::max_element(row) - row.begin()}, row};
}

TaskPrediction give_tags(const data::Image& image, const TaskModel& model,
                         const PredictOptions& options) {
  const std::vector<double> row = tag_probabilities(infer(model, image), model.info)[0];
  std::vector<double> thresholds = model.info.thresholds;
  if (options.threshold || thresholds.empty()) {
    thresholds.assign(row.size(), options.threshold.value_or(kPlainThreshold));
  }
  return {tags_above(row, thresholds), row};
}

TaskPrediction give_values(const data::Image& image, const TaskModel& model,
                           const PredictOptions& /*options*/) {
  return {.values = infer(model, image).to_vector<double>()};
}

TaskPrediction give_mask(const data::Image& image, const TaskModel& model,
                         const PredictOptions& options) {
  return {.mask = predict_mask(image, model, options),
          .warnings = size_warnings(image.size(), model.info, options.tiles)};
}

TaskPrediction give_boxes(const data::Image& image, const TaskModel& model,
                          const PredictOptions& options) {
  const auto find =
      uses_tiles(model.info, options.tiles) ? detect::predict_tiled_boxes : detect::predict_boxes;
  return {.boxes = find(image, model, detect::threshold_of(model.info, options)),
          .warnings = size_warnings(image.size(), model.info, options.tiles)};
}

}  // namespace

TaskInference inference_for(std::string_view task) {
  if (task == "classify") return {with_classifier, give_class};
  if (task == "multilabel") return {with_classifier, give_tags};
  if (task == "segment") return {around_backbone<nn::Segmenter>, give_mask};
  if (task == "detect") return {around_backbone<nn::Detector>, give_boxes};
  return {with_classifier, give_values};
}

std::vector<std::vector<double>> class_probabilities(const Tensor& logits, const ModelInfo& info) {
  check_rows(logits, info);
  return rows_of(softmax(logits.to(DType::Float64), 1));
}

std::vector<std::int64_t> tags_above(const std::vector<double>& probabilities,
                                     const std::vector<double>& thresholds) {
  std::vector<std::int64_t> tags;
  for (std::int64_t tag = 0; tag < std::ssize(probabilities); ++tag) {
    if (probabilities[tag] >= thresholds.at(tag)) tags.push_back(tag);
  }
  return tags;
}

std::vector<std::vector<double>> tag_probabilities(const Tensor& logits, const ModelInfo& info) {
  check_rows(logits, info);
  return rows_of(sigmoid(logits.to(DType::Float64)));
}

}  // namespace linnet
