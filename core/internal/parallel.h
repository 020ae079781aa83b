#pragma once

#include <cstdint>

#include <vector>
#include "core/internal/function_ref.h"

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

/// A guided schedule: rounds of one share for each thread. The first round has most of the work,
/// and later ones ever less. Those go to whichever thread is free, so a slow core holds nobody up.
/// That gains up to 5% where a shared host slows one core, and costs up to 2% where it does not.
struct Partition {
  int threads = 1;
  int rounds = 1;

  int workers() const { return threads * rounds; }
  /// A worker's part of [0, count). It may be empty.
  Range share(std::int64_t count, int worker) const;
};

/// For threads that each have `work` to do, where it takes `per_round` to repay a further round.
int affordable_rounds(double work, double per_round);

/// Elements of cheap work below which another thread costs more than it saves.
inline constexpr std::int64_t kElementGrain = 16384;

/// How many threads to use for `count` items, if each should get at least `grain`.
int worker_count(std::int64_t count, std::int64_t grain);

/// Calls `body(worker)` for each worker in [0, workers), in parallel. Thread i starts with worker
/// i, and then takes the first that is left. An exception is carried out
/// of the OpenMP region and rethrown. No `Scratch` may outlive the body that made it.
void run_workers(int workers, FunctionRef<void(int)> body);

/// Calls `work(thread, threads)` on each of up to `size` threads, and waits for them all.
using TeamRunner = void (*)(int size, FunctionRef<void(int, int)> work);
/// Takes threads from a host that has an OpenMP runtime of its own, since the idle threads of two
/// would spin against each other. A forked child goes back to Linnet's.
void set_team_runner(TeamRunner runner);

/// Gives each worker one contiguous share of [0, count).
void parallel_for(std::int64_t count, std::int64_t grain, FunctionRef<void(Range)> body);

/// While one lives, this thread runs the workers of each parallel region in turn, and times them.
/// That estimates what a machine with more cores would take.
struct CriticalPath {
  struct Region {
    int workers;
    double total_seconds;
    double longest_seconds;  // The time of the slowest thread, if threads shared the workers.
  };

  CriticalPath();
  ~CriticalPath();
  CriticalPath(const CriticalPath&) = delete;
  CriticalPath& operator=(const CriticalPath&) = delete;

  std::vector<Region> regions;
};

}  // namespace linnet
