#include "vision/data/src/prefetcher.h"

#include <system_error>
#include <tuple>
#include <utility>

namespace linnet::data::detail {

void Prefetcher::Crew::serve() {
  for (std::uint64_t served = 0;;) {
    std::unique_lock lock(mutex);
    wake.wait(lock, [&] { return is_stopping || jobs_started != served; });
    if (is_stopping) return;
    served = jobs_started;
    const std::shared_ptr<BatchJob> mine = job;
    lock.unlock();
    if (mine) mine->work();
  }
}

void Prefetcher::abandon_after_fork() {
  if (crew_ && crew_->process != getpid()) std::ignore = crew_.release();
}

Prefetcher::~Prefetcher() {
  abandon_after_fork();
  if (!crew_) return;
  {
    const std::lock_guard lock(crew_->mutex);
    if (crew_->job) crew_->job->cancel();
    crew_->is_stopping = true;
  }
  crew_->wake.notify_all();
  for (std::thread& thread : crew_->threads) thread.join();
}

void Prefetcher::start(std::shared_ptr<BatchJob> job, int threads) {
  abandon_after_fork();
  if (!crew_) crew_ = std::make_unique<Crew>();
  {
    const std::lock_guard lock(crew_->mutex);
    crew_->job = std::move(job);
    ++crew_->jobs_started;
  }
  crew_->wake.notify_all();
  try {
    while (std::ssize(crew_->threads) < threads)
      crew_->threads.emplace_back(&Crew::serve, crew_.get());
  } catch (const std::system_error&) {
    return;  // The system grants no more threads, so the caller's team loads the rest.
  }
}

std::shared_ptr<BatchJob> Prefetcher::take(std::int64_t epoch, std::int64_t first) {
  abandon_after_fork();
  if (!crew_) return {};
  const std::lock_guard lock(crew_->mutex);
  std::shared_ptr<BatchJob> job = std::exchange(crew_->job, nullptr);
  if (!job || (job->epoch() == epoch && job->first() == first)) return job;
  job->cancel();
  return {};
}

}  // namespace linnet::data::detail
