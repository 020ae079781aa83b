#pragma once

#include <unistd.h>

#include <condition_variable>
#include <thread>

#include "vision/data/src/batch_job.h"

namespace linnet::data::detail {

/// Threads that work on a loader's next batch until it is asked for. They sleep between batches.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  /// Waits only for the samples that are being loaded.
  ~Prefetcher();

  /// Sets at least this many threads to work on the job.
  void start(std::shared_ptr<BatchJob> job, int threads);
  /// Returns the started job if it is for this position of this epoch, and cancels it otherwise.
  std::shared_ptr<BatchJob> take(std::int64_t epoch, std::int64_t first);

 private:
  struct Crew {
    void serve();

    pid_t process = getpid();
    std::mutex mutex;
    std::condition_variable wake;
    std::shared_ptr<BatchJob> job;
    std::uint64_t jobs_started = 0;
    bool is_stopping = false;
    std::vector<std::thread> threads;
  };

  /// Forgets the threads in a forked child, which has none of them, and so must neither wait for
  /// them nor trust their job.
  void abandon_after_fork();

  std::unique_ptr<Crew> crew_;
};

}  // namespace linnet::data::detail
