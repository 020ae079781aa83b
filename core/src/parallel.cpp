#include "core/src/parallel.h"

#include <linnet/runtime.h>

#include <algorithm>
#include <exception>

namespace linnet {

int worker_count(std::int64_t count, std::int64_t grain) {
  return static_cast<int>(
      std::clamp<std::int64_t>(count / std::max<std::int64_t>(grain, 1), 1, num_threads()));
}

void run_workers(int workers, const std::function<void(int)>& body) {
  if (workers == 1) return body(0);
  std::exception_ptr failure;
  // The team always has the same size, since libgomp ends the threads that a smaller one leaves
  // out.
#pragma omp parallel for schedule(static, 1) num_threads(num_threads())
  for (int worker = 0; worker < workers; ++worker) {
    try {
      body(worker);
    } catch (...) {
#pragma omp critical(linnet_worker_failure)
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void parallel_for(std::int64_t count, std::int64_t grain, const std::function<void(Range)>& body) {
  if (count <= 0) return;
  const int workers = worker_count(count, grain);
  run_workers(workers, [&](int worker) { body(share(count, worker, workers)); });
}

}  // namespace linnet
