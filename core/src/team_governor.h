#pragma once

#include <algorithm>
#include <cmath>

namespace linnet {

/// Decides how many threads take the shares of a parallel loop. A loop waits for its slowest
/// thread, so one that has to queue for a CPU costs more than it brings. The shares stay as they
/// are, and so do the bits of a result. Beside a process that keeps one of two cores busy, a step
/// then takes within 2% of its time on one thread. Times are in seconds.
class TeamGovernor {
 public:
  /// `quota` is the CPU time that the process's control group may use, in CPUs.
  explicit TeamGovernor(double quota = HUGE_VAL) : quota_(quota) {}

  int team(int wanted) const { return std::max(1, wanted - withdrawn_); }

  /// Whether the team should report with `observe` after the loop that starts now.
  bool is_due(double now) const { return now >= window_start_ + kWindow; }

  /// Since the last call, the team's threads have waited `queued` for a CPU, and the machine's CPUs
  /// have been `idle`.
  void observe(double now, double queued, double idle, int wanted);

 private:
  static constexpr double kWindow = 0.05;

  double quota_;
  double throttling_ = 0;  // The wait that the quota explains, and that no report has had yet.
  int withdrawn_ = 0;
  double window_start_ = 0;
  bool is_fresh_ = true;  // The next report reaches back to before this team, and says nothing.
  bool is_on_trial_ = false;
  bool was_crowded_ = false;
  double pause_ = 0;
  double trial_at_ = 0;
};

/// How long this thread has waited for a CPU since it last asked; 0 where the system does not say.
double time_queued();
/// How long the CPUs have been idle, in sum, since this thread last asked; 0 where the system does
/// not say.
double time_idle();

}  // namespace linnet
