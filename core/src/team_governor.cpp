#include "core/src/team_governor.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <utility>

namespace linnet {
namespace {

/// How far a file's second number has risen past `before`, which then takes its value. Nothing here
/// allocates, since a session's run must not.
double rise_of_counter(const char* path, double& before) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  std::array<char, 96> text = {};
  double total = 0;
  const bool is_known = read(file, text.data(), text.size() - 1) > 0 &&
                        std::sscanf(text.data(), "%*s %lf", &total) == 1;
  close(file);
  return is_known ? std::max(total - std::exchange(before, total), 0.0) : 0;
}

}  // namespace

void TeamGovernor::observe(double now, double queued, double idle, int wanted) {
  constexpr double kTolerated = 0.25;  // Threads in the queue, on average.
  constexpr double kLeastPause = 0.25;
  constexpr double kMostPause = 4;
  constexpr double kLeastIdleCpus = 0.6;
  // With no CPU idle a trial is likely to fail, but a rare one wins back a fair share.
  constexpr double kPauseIfNoneIdle = 15;
  const double window = now - std::exchange(window_start_, now);
  // Linux stops a group that has used its quota until the next period, usually of 0.1 s, and counts
  // that as time in the queue. Fewer threads would only leave some of the quota unused.
  constexpr double kThrottledSpan = 0.2;
  const double excess = std::max(team(wanted) - quota_, 0.0);
  throttling_ = std::min(throttling_ + excess * window, excess * std::max(window, kThrottledSpan));
  const double throttled = std::min(queued, throttling_);
  throttling_ -= throttled;
  const double waiting = (queued - throttled) / window;
  if (std::exchange(is_fresh_, false)) return;

  const bool is_crowded = team(wanted) > 1 && waiting > kTolerated;
  const bool was_on_trial = std::exchange(is_on_trial_, false);
  // One crowded window may be a passing job, unless the team has only just come back.
  if (is_crowded && (was_crowded_ || was_on_trial)) {
    withdrawn_ =
        std::min(withdrawn_ + static_cast<int>(std::ceil(waiting - kTolerated)), wanted - 1);
    pause_ = was_on_trial ? std::min(2 * pause_, kMostPause) : kLeastPause;
    trial_at_ = now + pause_;
    was_crowded_ = false;
    return;
  }
  was_crowded_ = is_crowded;
  const bool has_room = idle > kLeastIdleCpus * window;
  if (withdrawn_ > 0 && now >= trial_at_ + (has_room ? 0 : kPauseIfNoneIdle)) {
    withdrawn_ = 0;
    is_fresh_ = is_on_trial_ = true;
  }
}

// Linux gives the nanoseconds on a CPU, and then those in the queue.
double time_queued() {
  thread_local double nanoseconds = 0;
  return rise_of_counter("/proc/thread-self/schedstat", nanoseconds) * 1e-9;
}

// Linux gives the seconds since it started, and then the idle ones.
double time_idle() {
  thread_local double seconds = 0;
  return rise_of_counter("/proc/uptime", seconds);
}

}  // namespace linnet
