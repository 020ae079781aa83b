#include "vision/train/internal/registry.h"

#include "core/internal/check.h"

namespace linnet {
namespace {

std::vector<std::shared_ptr<const Task>> built_in_tasks() {
  return {make_classify_task(), make_multilabel_task(), make_regress_task(), make_segment_task(),
          make_detect_task()};
}

}  // namespace

std::vector<std::string> task_names() {
  std::vector<std::string> names;
  for (const auto& task : built_in_tasks()) names.push_back(task->name());
  return names;
}

std::shared_ptr<const Task> find_task(std::string_view name) {
  for (const auto& task : built_in_tasks()) {
    if (task->name() == name) return task;
  }
  fail("the task '{}' is none of {}. A program has to supply a task of its own", name,
       fmt::join(task_names(), ", "));
}

std::shared_ptr<const Task> task_for(data::TargetKind kind) {
  for (const auto& task : built_in_tasks()) {
    if (task->target_kind() == kind) return task;
  }
  fail("no built-in task takes these targets");
}

}  // namespace linnet
