#pragma once

#include <vector>

#include "core/internal/machine.h"

// How many threads to use. `num_threads()` sets the shares of work, and so the bits of a result.
namespace linnet {

/// While one lives, `num_threads()` is `count` on this thread. 0 changes nothing.
class ScopedThreads {
 public:
  explicit ScopedThreads(int count);
  ~ScopedThreads();
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;

 private:
  int outer_;
};

/// How many threads take those shares: fewer, if more would use up the address space.
int team_size();

/// How many of this process's physical cores `num_threads()` leaves free for background work.
int spare_cores();

/// Returns the tightest CPU quota of the process's control groups, in CPUs, or infinity.
double cpu_quota();

/// Lowers the thread count to this process's fair part of its host, unless the user chose a count.
/// The spare cores are counted within that part in any case.
void share_host(const CpuAllowance& mine, const std::vector<CpuAllowance>& on_host);

}  // namespace linnet
