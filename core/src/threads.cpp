#include "core/internal/threads.h"

#include <linnet/runtime.h>
#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>

#include "core/internal/check.h"

namespace linnet {
namespace {

constexpr int kMaxThreads = 1024;

/// Beside its stack, each thread that allocates makes glibc reserve an arena. The size of both is
/// the host program's to set, so threads get a third of the address space and no more start.
int threads_that_fit() {
  static const int count = [] {
    constexpr std::size_t kArenaBytes = std::size_t{64} << 20;
    std::size_t stack_bytes = 0;
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &stack_bytes);
    pthread_attr_destroy(&defaults);
    const std::size_t others = address_space_limit() / 3 / (stack_bytes + kArenaBytes);
    return static_cast<int>(std::min<std::size_t>(1 + others, kMaxThreads));
  }();
  return count;
}

struct ThreadSetting {
  /// Whether the user chose the count, through OpenMP, or by `set_num_threads`.
  std::atomic<bool> chosen =
      std::getenv("OMP_NUM_THREADS") != nullptr || omp_get_max_threads() != omp_get_num_procs();
  std::atomic<int> granted = machine_default();  ///< The cores that are this process's to use.
  std::atomic<int> count = chosen ? omp_get_max_threads() : granted.load();

  static int machine_default() {
    const CpuAllowance mine = cpu_allowance();
    return std::min(fair_threads(mine, {mine}), threads_that_fit());
  }
};

ThreadSetting& thread_setting() {
  static ThreadSetting setting;
  return setting;
}

thread_local int scoped_threads = 0;

}  // namespace

int num_threads() { return scoped_threads > 0 ? scoped_threads : thread_setting().count.load(); }

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail("set_num_threads: the count is {}, but must be from 1 to {}", count, kMaxThreads);
  }
  thread_setting().chosen = true;
  thread_setting().count = count;
}

ScopedThreads::ScopedThreads(int count) : outer_(scoped_threads) {
  if (count > 0) scoped_threads = count;
}

ScopedThreads::~ScopedThreads() { scoped_threads = outer_; }

int team_size() { return std::min(num_threads(), threads_that_fit()); }

int spare_cores() {
  // Where OpenMP pins its threads, a new one would inherit the core of the thread that starts it.
  if (omp_get_proc_bind() != omp_proc_bind_false) return 0;
  return std::max(0, thread_setting().granted - num_threads());
}

double cpu_quota() {
  static const double least = [] {
    double cpus = HUGE_VAL;
    for (const CpuQuota& quota : cpu_allowance().quotas) cpus = std::min(cpus, quota.cpus);
    return cpus;
  }();
  return least;
}

void share_host(const CpuAllowance& mine, const std::vector<CpuAllowance>& on_host) {
  ThreadSetting& setting = thread_setting();
  setting.granted = std::min(setting.granted.load(), fair_threads(mine, on_host));
  if (!setting.chosen) setting.count = std::min(setting.count.load(), setting.granted.load());
}

}  // namespace linnet
