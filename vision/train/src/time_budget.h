#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "vision/train/internal/distributed/process_group.h"

// The clock of a run that has to end within a given time, and the arithmetic of its plan.
namespace linnet::training {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  double restart() {
    const Clock::time_point start = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Counts from its construction. All ranks must make one plan, so they call its functions together
/// and get the same answer.
class TimeBudget {
 public:
  TimeBudget(distributed::ProcessGroup group, double seconds) : group_(group), seconds_(seconds) {}

  /// Returns the longest of the ranks' measurements.
  double slowest(double seconds) const {
    return std::ranges::max(group_.gather("planning the time", seconds));
  }
  double seconds_left() const { return seconds_ - slowest(watch_.seconds()); }

 private:
  distributed::ProcessGroup group_;
  double seconds_;
  Stopwatch watch_;
};

/// The seconds that the parts of a run take.
struct TimeCosts {
  double step = 0;
  double epoch_end = 0;  ///< Scoring and saving.
  double run_end = 0;    ///< What only the last epoch has besides.
};

struct TimePlan {
  std::int64_t epochs = 1;
  std::int64_t steps_per_epoch = 1;
};

/// Returns the longest run that fits in `seconds`, or else one of a single step. An epoch is about
/// one pass of `pass_steps`, or longer where scoring that often would take much of the time.
TimePlan plan_for(double seconds, const TimeCosts& costs, std::int64_t pass_steps);

}  // namespace linnet::training
