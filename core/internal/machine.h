#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

// What the operating system grants this process. `root` holds proc/ and sys/.
namespace linnet {

/// The CPU time that all processes in one control group share.
struct CpuQuota {
  std::uint64_t group = 0;  ///< Its folder's inode, which is the same in every container.
  double cpus = 0;
};

struct CpuAllowance {
  std::vector<int> cores;  ///< The physical cores that are worth a thread, by their first CPU.
  std::vector<CpuQuota> quotas;  ///< The limits of the process's cgroup and its ancestors.
};

/// The logical CPUs that this process's threads may run on.
std::vector<int> usable_cpus();

CpuAllowance cpu_allowance(const std::vector<int>& cpus = usable_cpus(),
                           const std::filesystem::path& root = "/");

/// The threads that `mine` is worth, if each core and quota is divided among the processes that
/// have it. `on_host` lists those processes, this one included.
int fair_threads(const CpuAllowance& mine, const std::vector<CpuAllowance>& on_host);

/// Returns the tightest memory limit of the process's control groups, or the largest number.
std::uint64_t memory_limit(const std::filesystem::path& root = "/");

/// The bytes that `ulimit -v` and `ulimit -d` let this process map.
std::size_t address_space_limit();

/// Whether the CPU has AMX for bfloat16, and Linux grants its registers, which the first call asks
/// for.
bool can_use_amx();

}  // namespace linnet
