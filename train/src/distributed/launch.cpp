#include "train/src/distributed/launch.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <numeric>
#include <thread>

namespace linnet::distributed {
namespace {

std::optional<int> count_in_variable(const char* name) {
  const char* const text = std::getenv(name);
  const long count = text == nullptr ? 0 : std::strtol(text, nullptr, 10);
  return count > 0 ? std::optional(static_cast<int>(count)) : std::nullopt;
}

}  // namespace

std::optional<int> launched_ranks() {
  // Open MPI's mpirun; then MPICH's, Intel's and srun --mpi=pmi2.
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const std::optional<int> count = count_in_variable(name)) return count;
  }
  if (std::getenv("PMIX_RANK") != nullptr) return count_in_variable("SLURM_STEP_NUM_TASKS");
  return 1;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<int> usable_cpus() {
  std::vector<int> cpus;
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
    }
    return cpus;
  }
#endif
  cpus.resize(std::thread::hardware_concurrency());
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

int fair_threads(const std::vector<int>& mine, const std::vector<std::vector<int>>& on_host) {
  std::map<int, int> users;
  for (const std::vector<int>& cpus : on_host) {
    for (const int cpu : cpus) ++users[cpu];
  }
  double worth = 1e-6;  // So that six sixths round down to one.
  for (const int cpu : mine) worth += 1.0 / users.at(cpu);
  return std::max(1, static_cast<int>(worth));
}

}  // namespace linnet::distributed
