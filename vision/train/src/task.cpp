#include <linnet/layers.h>
#include <linnet/task.h>

#include "core/internal/check.h"
#include "vision/model/internal/inference.h"
#include "vision/tasks/registry.h"

namespace linnet {

void Task::prepare(data::Splits& /*splits*/, ModelInfo& info) const {
  if (info.preprocessing.resize == data::Resize::Tile)
    fail("Trainer: only masks can be cut into tiles");
}

TaskRecipe Task::recipe(const data::Dataset& /*train*/) const { return {}; }

nn::Module* Task::head(nn::Module& network) const {
  nn::Module* last = nullptr;
  for (const auto& [name, layer] : network.named_modules()) {
    if (dynamic_cast<nn::Linear*>(layer) != nullptr) last = layer;
  }
  return last;
}

Tensor Task::loss(const Tensor& /*outputs*/, const Tensor& /*targets*/,
                  const TaskModel& /*model*/) const {
  fail("the task {} has no loss: override loss or batch_loss", name());
}

Tensor Task::batch_loss(const std::vector<Tensor>& outputs, const data::Batch& batch,
                        const TaskModel& model) const {
  return loss(outputs[0], batch.labels, model);
}

std::vector<std::vector<double>> Task::measure_batch(const std::vector<Tensor>& outputs,
                                                     const data::Batch& batch,
                                                     const data::Dataset& dataset,
                                                     const TaskModel& model) const {
  return measure(outputs[0], dataset, batch.indices, model);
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

std::string Task::panels(const ReportInput& /*input*/) const { return ""; }

const Presenter& Task::presenter() const {
  static const Presenter plain;
  return plain;
}

Tensor Task::random_targets(const ModelInfo& info, std::int64_t batch,
                            std::int64_t /*objects*/) const {
  return randint(0, 2, {batch, std::ssize(info.classes)}, DType::Float32);
}

std::vector<std::string> task_names() {
  std::vector<std::string> names;
  for (const auto& task : built_in_tasks<Task>()) names.push_back(task->name());
  return names;
}

std::shared_ptr<const Task> find_task(std::string_view name) { return task_named<Task>(name, {}); }

}  // namespace linnet
