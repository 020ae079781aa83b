#include "core/src/team_governor.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

namespace linnet {
namespace {

/// A machine on which the threads beyond `free_cores` queue.
class Governor : public testing::Test {
 protected:
  /// Returns the share of the time that the team was larger than there was room for.
  double run(double seconds, double free_cores, double idle_elsewhere = 0) {
    constexpr double kTick = 0.001;
    double crowded = 0;
    for (const double end = now_ + seconds; now_ < end; now_ += kTick) {
      queued_ += kTick * std::max(team() - free_cores, 0.0);
      if (team() > free_cores) crowded += kTick;
      idle_ += kTick * (std::max(free_cores - team(), 0.0) + idle_elsewhere);
      if (governor_.is_due(now_))
        governor_.observe(now_, std::exchange(queued_, 0), std::exchange(idle_, 0), kWanted);
    }
    return crowded / seconds;
  }

  int team() const { return governor_.team(kWanted); }

  static constexpr int kWanted = 8;

 private:
  TeamGovernor governor_;
  double now_ = 100;
  double queued_ = 0;
  double idle_ = 0;
};

TEST(GovernorUnderAQuota, TellsBeingThrottledFromABusyNeighbour) {
  // Two threads use up the quota early in each period of 0.1 s, and both wait for the rest of it.
  // A loop ends every 7 ms.
  const auto least_team = [](double quota, double known_quota, double neighbour) {
    TeamGovernor governor(known_quota);
    int least = 2;
    double queued = 0;
    for (int tick = 0; tick < 3000; ++tick) {
      const int team = governor.team(2);
      const bool is_throttled = team * (tick % 100) >= 100 * quota;
      queued += 0.001 * (is_throttled ? team : neighbour * (team - 1));
      const double now = 100 + 0.001 * tick;
      if (!is_throttled && tick % 7 == 0 && governor.is_due(now))
        governor.observe(now, std::exchange(queued, 0), 0, 2);
      least = std::min(least, team);
    }
    return least;
  };
  for (const double quota : {1.1, 1.5, 1.7}) EXPECT_EQ(least_team(quota, quota, 0), 2) << quota;
  EXPECT_EQ(least_team(1.1, HUGE_VAL, 0), 1);
  EXPECT_EQ(least_team(1.7, 1.7, 1), 1);
}

TEST_F(Governor, KeepsTheTeamThroughAPassingJob) {
  run(1, kWanted);
  run(0.01, 1);
  for (int window = 0; window < 10; ++window) {
    run(0.05, kWanted);
    EXPECT_EQ(team(), kWanted);
  }
}

TEST_F(Governor, GivesWayToANeighbourAndComesBack) {
  run(0.3, 5.5);
  EXPECT_EQ(team(), 5);
  EXPECT_LT(run(60, 5.5), 0.01);
  run(5, kWanted);
  EXPECT_EQ(team(), kWanted);
  run(0.25, 0.1);
  EXPECT_EQ(team(), 1);
}

TEST_F(Governor, TriesLessAndLessWhereTheIdleCpusAreNotItsOwn) {
  run(0.3, 5.5, 4);
  EXPECT_LT(run(60, 5.5, 4), 0.05);
}

TEST_F(Governor, ComesBackInTheEndThoughNoCpuIsSeenIdle) {
  run(0.3, 1);
  run(10, kWanted, -kWanted);
  EXPECT_EQ(team(), 1);
  run(10, kWanted, -kWanted);
  EXPECT_EQ(team(), kWanted);
}

}  // namespace
}  // namespace linnet
