#pragma once

#include <list>
#include <mutex>

#include "core/src/pool.h"
#include "deploy/src/plan.h"

namespace linnet::deploy {

/// The buffers of one call: for each thread, an arena and then its scratch. A thread's arena is
/// touched only once it takes a whole sample.
class Workspace {
 public:
  Workspace(const Plan& plan, int threads)
      : arena_bytes_(plan.arena_bytes),
        pitch_(round_up(arena_bytes_ + plan.scratch_bytes, 4096)),
        buffer_(threads * pitch_) {}

  std::byte* arena(int thread) const { return buffer_.data() + thread * pitch_; }
  std::byte* scratch(int thread) const { return arena(thread) + arena_bytes_; }

 private:
  std::int64_t arena_bytes_;
  std::int64_t pitch_;
  Buffer buffer_;
};

/// Takes an idle workspace for as long as it lives. Moving list entries allocates nothing.
class Lease {
 public:
  struct Pool {
    std::mutex mutex;
    std::list<Workspace> idle;
  };

  Lease(Pool& pool, const Plan& plan, int threads) : pool_(pool) {
    const std::lock_guard lock(pool.mutex);
    if (pool.idle.empty()) pool.idle.emplace_back(plan, threads);
    held_.splice(held_.begin(), pool.idle, pool.idle.begin());
  }
  ~Lease() {
    const std::lock_guard lock(pool_.mutex);
    pool_.idle.splice(pool_.idle.begin(), held_);
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  const Workspace* operator->() const { return &held_.front(); }

 private:
  Pool& pool_;
  std::list<Workspace> held_;
};

}  // namespace linnet::deploy
