#include <linnet/inference_task.h>
#include <linnet/models.h>

#include <algorithm>

#include "vision/model/internal/inference.h"
#include "vision/tasks/registry.h"

namespace linnet {

std::unique_ptr<nn::Module> InferenceTask::network(const ModelInfo& info) const {
  return nn::create_model(info.architecture,
                          {std::ssize(info.classes), info.preprocessing.channels});
}

Prediction InferenceTask::predict(const data::Image& image, const TaskModel& model,
                                  const PredictOptions& /*options*/) const {
  return {.values = infer(model, image).to_vector<double>()};
}

void InferenceTask::check_options(const PredictOptions& /*options*/,
                                  const ModelInfo& /*info*/) const {}

std::vector<std::string> InferenceTask::warnings(Size2d /*image*/, const ModelInfo& /*info*/,
                                                 const PredictOptions& /*options*/) const {
  return {};
}

bool is_built_in(std::string_view task) {
  return std::ranges::any_of(built_in_tasks<InferenceTask>(),
                             [&](const auto& each) { return each->name() == task; });
}

void refuse_options(const PredictOptions& options, const ModelInfo& info, UsedOptions used) {
  const auto refuse = [&](bool is_unused, std::string_view use) {
    if (is_unused) fail("{}, but the model's task is {}", use, info.task);
  };
  refuse(options.threshold && !used.threshold, "--threshold is for classes, tags, masks and boxes");
  refuse(options.tiles && !used.tiles, "--tiles and --no-tiles are for masks and boxes");
  refuse(options.top && !used.top, "--top is for classifiers");
  refuse(options.reject_unknown && !used.top, "--reject-unknown is for classifiers");
}

}  // namespace linnet
