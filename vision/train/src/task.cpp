#include <linnet/layers.h>
#include <linnet/task.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/model/internal/inference.h"
#include "vision/model/internal/tasks.h"

namespace linnet {

std::string TaskMetric::text() const {
  if (std::isnan(value)) return "-";
  return is_share ? fmt::format("{:.2f}%", 100 * value) : fmt::format("{:.4g}", value);
}

double TaskScores::metric(std::string_view name) const {
  const auto found = std::ranges::find(metrics, name, &TaskMetric::name);
  if (found == metrics.end()) fail("TaskScores::metric: there is no metric named {}", name);
  return found->value;
}

std::vector<ImageScore> TaskScores::mistakes() const {
  std::vector<ImageScore> wrong;
  std::ranges::copy_if(images, std::back_inserter(wrong),
                       [](auto& each) { return each.error > 0; });
  std::ranges::stable_sort(wrong, std::greater(), &ImageScore::error);
  return wrong;
}

void Task::prepare(data::Splits& /*splits*/, ModelInfo& /*info*/) const {}

TaskRecipe Task::recipe(const data::Dataset& /*train*/) const { return {}; }

std::unique_ptr<nn::Module> Task::network(const ModelInfo& info) const {
  return inference_for(name()).network(info);
}

nn::Module* Task::head(nn::Module& network) const {
  nn::Module* last = nullptr;
  for (const auto& [name, layer] : network.named_modules()) {
    if (dynamic_cast<nn::Linear*>(layer) != nullptr) last = layer;
  }
  return last;
}

std::vector<std::vector<double>> Task::measure(const Tensor& outputs,
                                               const data::Dataset& /*dataset*/,
                                               const std::vector<std::int64_t>& /*indices*/,
                                               const TaskModel& /*model*/) const {
  return rows_of(outputs);
}

std::vector<data::Finding> Task::review(const TaskScores& /*scores*/,
                                        data::Augment /*augment*/) const {
  return {};
}

TaskPrediction Task::predict(const data::Image& image, const TaskModel& model,
                             const PredictOptions& options) const {
  return inference_for(name()).predict(image, model, options);
}

std::string Task::panels(const ReportInput& /*input*/) const { return ""; }

}  // namespace linnet
