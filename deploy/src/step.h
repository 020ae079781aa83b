#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "core/src/parallel.h"
#include "deploy/src/node.h"

// A session's unit of work: one op on one sample. In its buffers, a value with four axes is
// channels-last, and any other is row-major.
namespace linnet::deploy {

/// Every buffer can be read this far past its end, and scratch written too.
inline constexpr std::int64_t kSlackBytes = 64;

/// One thread's part of a step.
struct Task {
  std::byte* arena;
  std::byte* scratch;  // Its own.
  const void* input;   // The caller's, at this sample.
  float* output;
  int part = 0;
  int parts = 1;

  Range share_of(std::int64_t count) const { return share(count, part, parts); }
};

/// Where a value lies.
struct Slot {
  std::int64_t offset = 0;  // In the arena.
  std::optional<Grid> grid = {};
  const void* constant = nullptr;

  std::int64_t value_bytes() const { return grid ? 1 : sizeof(float); }
  std::byte* to(const Task& task) const { return task.arena + offset; }
  template <typename T>
  const T* from(const Task& task) const {
    return static_cast<const T*>(constant != nullptr ? constant : to(task));
  }
};

struct Step {
  std::function<void(const Task&)> run;
  std::int64_t values = 0;  // That it reads or writes, whichever is more.
  std::int64_t scratch_bytes = 0;
  // For the profiler.
  std::string_view algorithm = {};
  double flops = 0;
  std::string op = {};
  std::string arguments = {};
};

}  // namespace linnet::deploy
