#include "vision/tasks/multilabel/predict.h"

#include <linnet/activation.h>

#include "vision/model/internal/inference.h"
#include "vision/tasks/registry.h"

namespace linnet::multilabel {

std::vector<std::vector<double>> probabilities(const Tensor& logits, const ModelInfo& info) {
  check_rows(logits, info);
  return rows_of(sigmoid(logits.to(DType::Float64)));
}

std::vector<std::int64_t> tags_above(const std::vector<double>& probabilities,
                                     const std::vector<double>& thresholds) {
  std::vector<std::int64_t> tags;
  for (std::int64_t tag = 0; tag < std::ssize(probabilities); ++tag) {
    if (probabilities[tag] >= thresholds.at(tag)) tags.push_back(tag);
  }
  return tags;
}

Prediction Inference::predict(const data::Image& image, const TaskModel& model,
                              const PredictOptions& options) const {
  const std::vector<double> row = probabilities(infer(model, image), model.info)[0];
  std::vector<double> thresholds = model.info.thresholds;
  if (options.threshold || thresholds.empty()) {
    thresholds.assign(row.size(), options.threshold.value_or(kPlainThreshold));
  }
  return {tags_above(row, thresholds), row};
}

void Inference::check_options(const PredictOptions& options, const ModelInfo& info) const {
  refuse_options(options, info, {.threshold = true});
}

void add_to(TaskList<InferenceTask>& tasks) { tasks.push_back(std::make_shared<Inference>()); }

}  // namespace linnet::multilabel
