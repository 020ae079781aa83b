#include "vision/tasks/classify/predict.h"

#include <linnet/arithmetic.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <numeric>

#include "core/internal/check.h"
#include "vision/model/internal/inference.h"
#include "vision/tasks/registry.h"

namespace linnet::classify {

std::vector<std::vector<double>> probabilities(const Tensor& logits, const ModelInfo& info) {
  check_rows(logits, info);
  const double temperature = info.confidence.temperature;
  return rows_of(softmax(logits.to(DType::Float64) / (temperature > 0 ? temperature : 1), 1));
}

Prediction Inference::predict(const data::Image& image, const TaskModel& model,
                              const PredictOptions& options) const {
  const std::vector<double> row = probabilities(infer(model, image), model.info)[0];
  std::vector<std::int64_t> labels(row.size());
  std::iota(labels.begin(), labels.end(), 0);
  const auto last =
      labels.begin() + std::min<std::int64_t>(options.top.value_or(1), std::ssize(labels));
  std::partial_sort(labels.begin(), last, labels.end(), [&](std::int64_t a, std::int64_t b) {
    return row[a] != row[b] ? row[a] > row[b] : a < b;
  });
  const bool is_unknown =
      row[labels[0]] <
      options.threshold.value_or(options.reject_unknown ? model.info.confidence.threshold : 0);
  return {.labels = {labels.begin(), last},
          .probabilities = row,
          .index = labels[0],
          .label = is_unknown ? "" : model.info.label(labels[0]),
          .is_unknown = is_unknown};
}

void Inference::check_options(const PredictOptions& options, const ModelInfo& info) const {
  refuse_options(options, info, {.threshold = true, .top = true});
  if (options.reject_unknown && !options.threshold && info.confidence.threshold == 0)
    fail("--reject-unknown needs a threshold, which this model has not stored; give --threshold");
}

void add_to(TaskList<InferenceTask>& tasks) { tasks.push_back(std::make_shared<Inference>()); }

}  // namespace linnet::classify
