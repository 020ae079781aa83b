#pragma once

#include <linnet/inference_task.h>

#include <memory>
#include <string_view>
#include <vector>

#include "core/internal/check.h"

// The one list of built-in tasks. Each task's folder has predict.cpp, which is part of
// linnet::runtime, and train.cpp. A program links only the half that it asks for.
namespace linnet {

class Task;

template <typename Half>
using TaskList = std::vector<std::shared_ptr<const Half>>;

// clang-format off
namespace classify   { void add_to(TaskList<InferenceTask>& tasks); void add_to(TaskList<Task>& tasks); }
namespace multilabel { void add_to(TaskList<InferenceTask>& tasks); void add_to(TaskList<Task>& tasks); }
namespace regress    { void add_to(TaskList<InferenceTask>& tasks); void add_to(TaskList<Task>& tasks); }
namespace segment    { void add_to(TaskList<InferenceTask>& tasks); void add_to(TaskList<Task>& tasks); }
namespace detect     { void add_to(TaskList<InferenceTask>& tasks); void add_to(TaskList<Task>& tasks); }
// clang-format on

/// Returns the built-in tasks. `Half` is `InferenceTask` for the runtime, or `Task` for training.
template <typename Half>
TaskList<Half> built_in_tasks() {
  TaskList<Half> tasks;
  classify::add_to(tasks);
  multilabel::add_to(tasks);
  regress::add_to(tasks);
  segment::add_to(tasks);
  detect::add_to(tasks);
  return tasks;
}

bool is_built_in(std::string_view task);

/// Returns `given` if it is not null, and otherwise the built-in task of this name. It is an Error
/// if `given` has another name.
template <typename Half>
std::shared_ptr<const Half> task_named(std::string_view name, std::shared_ptr<const Half> given) {
  if (given && given->name() != name) {
    fail("the task is {}, but the model's is {}", given->name(), name);
  }
  if (given) return given;
  std::vector<std::string> names;
  for (const auto& task : built_in_tasks<Half>()) {
    if (names.emplace_back(task->name()) == name) return task;
  }
  fail("the task '{}' is none of {}. A program has to supply a task of its own", name,
       fmt::join(names, ", "));
}

}  // namespace linnet
