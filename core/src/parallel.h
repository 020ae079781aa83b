#pragma once

#include <cstdint>
#include <functional>

namespace linnet {

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
};

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// Part `part` of [0, count) cut into `parts` nearly equal pieces.
constexpr Range share(std::int64_t count, std::int64_t part, std::int64_t parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

/// Elements of cheap work below which another thread costs more than it saves.
inline constexpr std::int64_t kElementGrain = 16384;

/// How many threads to use for `count` items, if each should get at least `grain`.
int worker_count(std::int64_t count, std::int64_t grain);

/// Calls `body(worker)` for each worker in [0, workers), in parallel. An exception is carried out
/// of the OpenMP region and rethrown.
void run_workers(int workers, const std::function<void(int)>& body);

/// Gives each worker one contiguous share of [0, count).
void parallel_for(std::int64_t count, std::int64_t grain, const std::function<void(Range)>& body);

}  // namespace linnet
