#pragma once

#include <atomic>
#include <cstdint>

#include "core/internal/parallel.h"

namespace linnet::data {

/// Calls `body(index, worker)` for each index in [0, count), in parallel. Images differ widely in
/// cost, so each worker takes the next one as it comes free. Worker 0 is the calling thread. An
/// exception stops all of them.
template <typename Body>
void for_each_image(std::int64_t count, const Body& body) {
  std::atomic<std::int64_t> next = 0;
  run_workers(worker_count(count, 1), [&](int worker) {
    try {
      for (std::int64_t index = next++; index < count; index = next++) body(index, worker);
    } catch (...) {
      next = count;
      throw;
    }
  });
}

}  // namespace linnet::data
