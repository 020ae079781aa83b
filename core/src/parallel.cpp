#include "core/internal/parallel.h"

#include <linnet/runtime.h>
#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <utility>

#include "core/internal/pool.h"
#include "core/internal/threads.h"
#include "core/src/team_governor.h"

namespace linnet {
namespace {

constexpr int kMostRounds = 5;

void run_own_team(int size, FunctionRef<void(int, int)> work) {
#pragma omp parallel num_threads(size)
  work(omp_get_thread_num(), omp_get_num_threads());
}

std::atomic<TeamRunner> team_runner = run_own_team;

// A forked child has none of OpenMP's threads, and libgomp would wait for them. A pause ends those
// of the thread that forks, and changes no setting; each process starts its own when it needs them.
[[maybe_unused]] const int pauses_before_fork = pthread_atfork(
    [] { omp_pause_resource_all(omp_pause_soft); }, nullptr, [] { team_runner = run_own_team; });

// The sanitizers are there to see threads meet, however slowly, and to see each buffer's end.
#ifdef LINNET_SANITIZE
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Each thread's own memory for the `Scratch` of its workers, so that they take no lock and find it
/// in their caches. It grows to what was needed, up to a limit; the rest comes from the pool.
class ThreadScratch {
 public:
  ~ThreadScratch() { is_gone_ = true; }

  /// A static object's destructor may still run ops, after the main thread's has gone.
  static bool is_available() { return !kSanitized && !is_gone_; }

  void run(FunctionRef<void(int)> body, int worker) {
    if (const std::size_t wanted = std::min(stack_.most_used, kMostBytes); wanted > stack_.size) {
      lines_ = std::vector<Line>(wanted / sizeof(Line));
      stack_ = {lines_.front().bytes, wanted};
    }
    const ScopedScratch scratch(&stack_);
    body(worker);
  }

 private:
  static inline thread_local bool is_gone_ = false;
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20;

  struct alignas(64) Line {
    std::byte bytes[64];
  };

  // Not from the pool, which is locked while a fork ends the threads.
  std::vector<Line> lines_;
  ScratchStack stack_;
};

thread_local bool is_worker = false;
thread_local CriticalPath* critical_path = nullptr;

void run_worker(FunctionRef<void(int)> body, int worker, int thread, ScratchStack* stacks) {
  struct Role {
    Role() { is_worker = true; }
    ~Role() { is_worker = false; }
  } const role;
  if (stacks == nullptr && !ThreadScratch::is_available()) return body(worker);
  thread_local ThreadScratch own;
  if (stacks == nullptr) return own.run(body, worker);
  const ScopedScratch scratch(stacks + thread);
  body(worker);
}

}  // namespace

Range Partition::share(std::int64_t count, int worker) const {
  // What is left as each round begins. The first suits a core at 0.6 of another's speed.
  constexpr std::array<double, kMostRounds> kLeft = {1, 0.26, 0.11, 0.045, 0.018};
  const auto start = [&](int round) {
    return round == rounds
               ? count
               : count - static_cast<std::int64_t>(kLeft[round] * static_cast<double>(count));
  };
  const int round = worker / threads;
  const Range part = linnet::share(start(round + 1) - start(round), worker % threads, threads);
  return {start(round) + part.begin, start(round) + part.end};
}

int affordable_rounds(double work, double per_round) {
  return static_cast<int>(std::min<double>(1 + work / per_round, kMostRounds));
}

int worker_count(std::int64_t count, std::int64_t grain) {
  return static_cast<int>(
      std::clamp<std::int64_t>(count / std::max<std::int64_t>(grain, 1), 1, num_threads()));
}

void run_workers(int workers, FunctionRef<void(int)> body) {
  if (workers == 1 || is_worker) {
    for (int worker = 0; worker < workers; ++worker) body(worker);
    return;
  }
  ScratchStack* const stacks = ScopedScratch::current();
  if (critical_path != nullptr) {
    const double start = seconds_now();
    double now = start;
    std::vector<double> busy(num_threads());
    for (int worker = 0; worker < workers; ++worker) {
      run_worker(body, worker, 0, stacks);
      const double before = std::exchange(now, seconds_now());
      *std::ranges::min_element(busy) += now - before;
    }
    critical_path->regions.push_back({workers, now - start, std::ranges::max(busy)});
    return;
  }
  std::exception_ptr failure;
  thread_local TeamGovernor governor(cpu_quota());
  const bool reports = !kSanitized && governor.is_due(seconds_now());
  const int team = governor.team(team_size());
  std::atomic<int> claimed = 0;
  double queued = 0;
  std::mutex mutex;
  const auto work = [&](int thread, int threads) {
    const auto claim = [&] { return workers > threads ? threads + claimed++ : workers; };
    for (int worker = thread; worker < workers; worker = claim()) {
      try {
        run_worker(body, worker, thread, stacks);
      } catch (...) {
        const std::lock_guard lock(mutex);
        failure = std::current_exception();
      }
    }
    if (!reports) return;
    const double mine = time_queued();
    const std::lock_guard lock(mutex);
    queued += mine;
  };
  // The team does not follow `workers`, since libgomp ends the threads that a smaller one leaves
  // out.
  team_runner.load()(team, work);
  if (reports) governor.observe(seconds_now(), queued, time_idle(), team_size());
  if (failure) std::rethrow_exception(failure);
}

void set_team_runner(TeamRunner runner) { team_runner = runner; }

void parallel_for(std::int64_t count, std::int64_t grain, FunctionRef<void(Range)> body) {
  if (count <= 0) return;
  const int workers = worker_count(count, grain);
  run_workers(workers, [&](int worker) { body(share(count, worker, workers)); });
}

CriticalPath::CriticalPath() { critical_path = this; }

CriticalPath::~CriticalPath() { critical_path = nullptr; }

}  // namespace linnet
