// Threads and memory under the limits of other people's machines.
#include "core/internal/machine.h"

#include <gmock/gmock.h>
#include <linnet/random.h>
#include <linnet/runtime.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <latch>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "core/internal/parallel.h"
#include "core/internal/pool.h"
#include "core/internal/threads.h"

namespace linnet {
namespace {

/// A host of 8 cores, on which CPUs n and n + 8 share one.
class FakeHost : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = std::filesystem::temp_directory_path() / "linnet-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    root_ = name;
    for (int cpu = 0; cpu < 16; ++cpu) {
      put("sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/thread_siblings_list",
          std::to_string(cpu % 8) + "," + std::to_string(cpu % 8 + 8));
    }
  }
  void TearDown() override { remove_all(root_); }

  void put(const std::string& path, const std::string& text) const {
    create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }

  void join_version2(const std::string& group) const {
    put("proc/self/mountinfo",
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate");
    put("proc/self/cgroup", "0::" + group);
  }

  CpuAllowance allowance(const std::vector<int>& cpus = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) const {
    return cpu_allowance(cpus, root_);
  }
  static int threads(const CpuAllowance& mine) { return fair_threads(mine, {mine}); }
  std::uint64_t memory() const { return memory_limit(root_); }

 private:
  std::filesystem::path root_;
};

TEST_F(FakeHost, HyperThreadsCountOnce) {
  EXPECT_EQ(threads(allowance()), 8);
  EXPECT_EQ(threads(allowance({0, 1, 8, 9})), 2);
  EXPECT_EQ(threads(allowance({8, 9, 10})), 3);
  EXPECT_EQ(threads(allowance({20, 21})), 2);  // Of unknown topology.
}

TEST_F(FakeHost, SlowCoresCountOnlyWhereTheyAddSpeed) {
  const auto threads_with = [&](int fast_cores, int slow_capacity) {
    for (int cpu = 0; cpu < 8; ++cpu) {
      put("sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cpu_capacity",
          std::to_string(cpu < 8 - fast_cores ? slow_capacity : 1024));
    }
    return threads(allowance());
  };
  EXPECT_EQ(threads_with(4, 1024), 8);
  EXPECT_EQ(threads_with(4, 600), 8);
  EXPECT_EQ(threads_with(4, 400), 4);
  EXPECT_EQ(threads_with(2, 400), 8);
}

TEST_F(FakeHost, TheTightestMemoryLimitCounts) {
  join_version2("/pods/app");
  put("sys/fs/cgroup/pods/app/memory.max", "max");
  EXPECT_EQ(memory(), UINT64_MAX);
  put("sys/fs/cgroup/pods/memory.max", "4000");
  put("sys/fs/cgroup/pods/app/memory.high", "5000");
  EXPECT_EQ(memory(), 4000);
  put("proc/self/mountinfo", "31 22 0:27 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory");
  put("proc/self/cgroup", "5:cpu:/other\n4:memory:/job");
  put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "3000");
  EXPECT_EQ(memory(), 3000);
}

TEST_F(FakeHost, TheTightestQuotaOfNestedGroupsCounts) {
  join_version2("/pods/pod:1/app");
  put("sys/fs/cgroup/other/cpu.max", "100000 100000");
  put("sys/fs/cgroup/pods/pod:1/app/cpu.max", "max 100000");
  EXPECT_EQ(threads(allowance()), 8);
  put("sys/fs/cgroup/pods/pod:1/app/cpu.max", "300000 50000");
  EXPECT_EQ(threads(allowance()), 6);
  put("sys/fs/cgroup/pods/cpu.max", "250000 100000");
  EXPECT_EQ(threads(allowance()), 3);
  EXPECT_EQ(threads(allowance({0, 1})), 2);
  join_version2("/");  // As a container sees its own group.
  put("sys/fs/cgroup/cpu.max", "10000 100000");
  EXPECT_EQ(threads(allowance()), 1);
}

TEST_F(FakeHost, AVersion1QuotaCountsWhereTheMountStartsAtTheContainer) {
  put("proc/self/mountinfo",
      "31 25 0:27 /docker/a /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
      "32 25 0:28 /docker/a /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct");
  put("proc/self/cgroup", "5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a/job\n0::/");
  const auto set_quota = [&](const std::string& group, const std::string& time) {
    put("sys/fs/cgroup/cpu,cpuacct/" + group + "cpu.cfs_quota_us", time);
    put("sys/fs/cgroup/cpu,cpuacct/" + group + "cpu.cfs_period_us", "100000");
  };
  set_quota("job/", "-1");
  EXPECT_EQ(threads(allowance()), 8);
  set_quota("", "400000");
  EXPECT_EQ(threads(allowance()), 4);
  set_quota("job/", "200000");
  EXPECT_EQ(threads(allowance()), 2);
}

TEST_F(FakeHost, ProcessesDivideTheCoresAndQuotasThatTheyShare) {
  const CpuAllowance low = allowance({0, 1, 2, 3});
  EXPECT_EQ(fair_threads(low, {low, allowance({4, 5, 6})}), 4);
  EXPECT_EQ(fair_threads(low, {low, allowance({8, 9, 10, 11}), allowance({4, 5})}), 2);
  EXPECT_EQ(fair_threads(low, std::vector(5, low)), 1);

  put("sys/fs/cgroup/first/cpu.max", "200000 100000");
  put("sys/fs/cgroup/second/cpu.max", "200000 100000");
  join_version2("/first");
  const CpuAllowance first = allowance();
  join_version2("/second");
  EXPECT_EQ(fair_threads(first, {first, allowance()}), 2);
  EXPECT_EQ(fair_threads(first, {first, first}), 1);
}

/// How many threads take part when each of `num_threads()` workers allocates.
std::int64_t threads_at_work() {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  run_workers(num_threads(), [&](int) {
    const std::lock_guard lock(mutex);
    threads.insert(std::this_thread::get_id());
  });
  return std::ssize(threads);
}

TEST(Fork, BothProcessesKeepTheirThreadsWhateverAnotherThreadIsDoing) {
  const ScopedThreads three(3);
  std::latch started(1);
  std::atomic<bool> done = false;
  std::thread busy([&] {
    started.count_down();
    while (!done) {
#ifndef LINNET_SANITIZE  // A sanitizer's allocator does not survive a fork while it is in use.
      const Buffer buffer(1 << 20);
#endif
      for (int i = 0; i < 10; ++i) random_state();
    }
  });
  started.wait();
  for (int round = 0; round < 20 && !HasFailure(); ++round) {
    EXPECT_EQ(threads_at_work(), 3);
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);  // Ends a child that hangs.
      _exit(rand({100000}).numel() == 100000 && threads_at_work() == 3 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0) << "round " << round;
  }
  done = true;
  busy.join();
}

/// Runs statements in a new process, which has yet to read its environment and its limits.
class StartupDeathTest : public testing::Test {
 protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    set("OMP_NUM_THREADS", nullptr);
  }
  void TearDown() override {
    for (const auto& [name, value] : before_) assign(name, value ? value->c_str() : nullptr);
  }

  void set(const char* name, const char* value) {
    const char* const old = std::getenv(name);
    before_.emplace(before_.begin(), name, old ? std::optional<std::string>(old) : std::nullopt);
    assign(name, value);
  }

 private:
  static void assign(const char* name, const char* value) {
    value != nullptr ? setenv(name, value, 1) : unsetenv(name);
  }

  std::vector<std::pair<const char*, std::optional<std::string>>> before_;
};

int threads_on_a_crowded_host() {
  const CpuAllowance mine = cpu_allowance();
  share_host(mine, std::vector(mine.cores.size(), mine));
  return num_threads();
}

TEST_F(StartupDeathTest, TheUsersThreadCountWins) {
  EXPECT_EXIT(_exit((set_num_threads(5), threads_on_a_crowded_host())), testing::ExitedWithCode(5),
              "");
}

TEST_F(StartupDeathTest, SpareCoresAreThoseOfThisProcessThatNoThreadUses) {
  const CpuAllowance mine = cpu_allowance();
  const int cores = std::min(fair_threads(mine, {mine}), 200);
  EXPECT_EXIT(_exit((set_num_threads(1), std::min(spare_cores(), 199))),
              testing::ExitedWithCode(cores - 1), "");
  EXPECT_EXIT(_exit((set_num_threads(1), threads_on_a_crowded_host(), spare_cores())),
              testing::ExitedWithCode(0), "");
}

TEST_F(StartupDeathTest, OmpNumThreadsWins) {
  set("OMP_NUM_THREADS", "37");
  EXPECT_EXIT(_exit(threads_on_a_crowded_host()), testing::ExitedWithCode(37), "");
}

TEST_F(StartupDeathTest, BoundThreadsStillSeeAllCpus) {
  set("OMP_PROC_BIND", "true");
  EXPECT_EXIT(_exit(static_cast<int>(usable_cpus().size() % 256)),
              testing::ExitedWithCode(static_cast<int>(usable_cpus().size() % 256)), "");
}

TEST_F(StartupDeathTest, BoundThreadsStillShareTheHost) {
  set("OMP_PROC_BIND", "true");
  EXPECT_EXIT(_exit(threads_on_a_crowded_host()), testing::ExitedWithCode(1), "");
}

TEST_F(StartupDeathTest, ManyThreadsAndTensorsFitInALimitedAddressSpace) {
#ifdef LINNET_SANITIZE
  GTEST_SKIP() << "the sanitizers reserve terabytes";
#endif
  const auto run = [] {
    const rlimit limit = {1000000 << 10, 1000000 << 10};
    setrlimit(RLIMIT_AS, &limit);
    set_num_threads(200);
    if (threads_at_work() < 2) _exit(1);
    std::vector<Tensor> tensors(100);
    for (Tensor& tensor : tensors) tensor = empty({1 << 20});
    try {
      empty({1 << 28});
    } catch (const Error& error) {
      std::fputs(error.what(), stderr);
    }
    _exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "ulimit -v or -d allows 976 MiB");
}

}  // namespace
}  // namespace linnet
