#pragma once

#include <list>
#include <mutex>
#include <vector>

#include "core/internal/parallel.h"
#include "core/internal/pool.h"

namespace linnet::deploy {

/// The buffers of one call: for each thread, an arena and then its scratch. A thread's arena is
/// touched only once it takes a whole sample.
class Workspace {
 public:
  struct Size {
    std::int64_t arena_bytes;
    std::int64_t scratch_bytes;
    int threads;
  };

  explicit Workspace(const Size& size)
      : pitch_(round_up(size.arena_bytes + size.scratch_bytes, 4096)),
        buffer_(size.threads * pitch_) {
    for (int thread = 0; thread < size.threads; ++thread) {
      stacks_.push_back(
          {arena(thread) + size.arena_bytes, static_cast<std::size_t>(size.scratch_bytes)});
    }
  }

  std::byte* arena(int thread) const { return buffer_.data() + thread * pitch_; }
  ScratchStack* scratch(int thread) { return &stacks_[thread]; }

 private:
  std::int64_t pitch_;
  Buffer buffer_;
  std::vector<ScratchStack> stacks_;
};

/// Takes an idle workspace for as long as it lives. Moving list entries allocates nothing.
class Lease {
 public:
  struct Pool {
    std::mutex mutex;
    std::list<Workspace> idle;
  };

  Lease(Pool& pool, const Workspace::Size& size) : pool_(pool) {
    const std::lock_guard lock(pool.mutex);
    if (pool.idle.empty()) pool.idle.emplace_back(size);
    held_.splice(held_.begin(), pool.idle, pool.idle.begin());
  }
  ~Lease() {
    const std::lock_guard lock(pool_.mutex);
    pool_.idle.splice(pool_.idle.begin(), held_);
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  Workspace* operator->() { return &held_.front(); }

 private:
  Pool& pool_;
  std::list<Workspace> held_;
};

}  // namespace linnet::deploy
