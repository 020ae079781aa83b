#include "core/internal/parallel.h"

#include <gmock/gmock.h>
#include <linnet/random.h>
#include <linnet/runtime.h>

#include <atomic>
#include <chrono>
#include <semaphore>
#include <thread>

#include "core/internal/threads.h"

namespace linnet {
namespace {

using namespace std::chrono_literals;

TEST(Parallel, CarriesAnExceptionOutOfTheRegion) {
  const auto body = [](int worker) {
    if (worker == 2) throw Error("from a worker");
  };
  EXPECT_THROW(run_workers(3, body), Error);
}

TEST(Parallel, AStalledThreadLeavesItsLaterWorkersToTheOthers) {
  constexpr int kWorkers = 8;
  std::atomic<int> done = 0;
  std::binary_semaphore all_done(0);
  bool was_relieved = false;
  // A new thread's team is whole, however busy the machine has been.
  std::thread([&] {
    const ScopedThreads two(2);
    run_workers(kWorkers, [&](int worker) {
      if (worker == 0) {
        was_relieved = all_done.try_acquire_for(30s);
      } else if (++done == kWorkers - 1) {
        all_done.release();
      }
    });
  }).join();
  EXPECT_TRUE(was_relieved);
  EXPECT_EQ(done, kWorkers - 1);
}

TEST(Parallel, TheCriticalPathCountsEveryWorkerOfAThread) {
  const ScopedThreads two(2);
  const CriticalPath path;
  run_workers(6, [](int) { std::this_thread::sleep_for(1ms); });
  const CriticalPath::Region& region = path.regions.at(0);
  EXPECT_GE(2 * region.longest_seconds, 0.999 * region.total_seconds);
  EXPECT_LT(region.longest_seconds, region.total_seconds);
}

TEST(Partition, SharesFollowOneAnotherAndCoverTheWork) {
  Generator generator(0);
  for (int trial = 0; trial < 500; ++trial) {
    const Partition partition = {1 + static_cast<int>(generator.below(9)),
                                 affordable_rounds(generator.uniform(0, 8), 1)};
    const std::int64_t count = generator.below(trial % 2 == 0 ? 20 : 100'000);
    std::int64_t end = 0;
    for (int worker = 0; worker < partition.workers(); ++worker) {
      const Range part = partition.share(count, worker);
      ASSERT_EQ(part.begin, end);
      ASSERT_GE(part.size(), 0);
      end = part.end;
    }
    ASSERT_EQ(end, count);
  }
}

TEST(Partition, RoundsShrinkAndAreEvenSoThatEqualCoresEndTogether) {
  const Partition partition = {2, affordable_rounds(1e12, 1)};
  std::vector<std::int64_t> sizes(partition.workers());
  for (int worker = 0; worker < partition.workers(); ++worker)
    sizes[worker] = partition.share(2000, worker).size();
  EXPECT_THAT(sizes, testing::ElementsAre(740, 740, 150, 150, 65, 65, 27, 27, 18, 18));
}

}  // namespace
}  // namespace linnet
