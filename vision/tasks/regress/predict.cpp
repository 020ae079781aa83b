#include "vision/tasks/regress/predict.h"

#include "vision/model/internal/inference.h"
#include "vision/tasks/registry.h"

namespace linnet::regress {

void Inference::check_options(const PredictOptions& options, const ModelInfo& info) const {
  refuse_options(options, info, {});
}

void add_to(TaskList<InferenceTask>& tasks) { tasks.push_back(std::make_shared<Inference>()); }

}  // namespace linnet::regress
