#include "core/internal/machine.h"

#include <fmt/format.h>
#include <omp.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#if defined(__x86_64__) && defined(__linux__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <numeric>
#include <set>
#include <sstream>
#include <string>

namespace linnet {
namespace {

namespace fs = std::filesystem;

/// Whether a list such as "rw,cpu,cpuacct" has this controller.
bool names_controller(const std::string& list, const std::string& controller) {
  return (',' + list + ',').find(',' + controller + ',') != std::string::npos;
}

/// Each line is "id:controllers:path". Version 2 has the id 0.
fs::path own_cgroup(const fs::path& root, bool version2, const std::string& controller) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    if (version2 ? id == "0" : names_controller(controllers, controller)) return path;
  }
  return {};
}

/// The folders of this process's control group, and of those above it that it can see.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // id, parent, device, top, mount point, options..., "-", type, source, the type's options.
    std::istringstream stream(line);
    const std::vector<std::string> fields(std::istream_iterator<std::string>(stream), {});
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (type != "cgroup2" && !(type == "cgroup" && names_controller(fields.back(), controller)))
      continue;
    folders.push_back(root / fs::path(fields[4]).relative_path());
    // A container's mount starts at its own group, not at the host's top.
    for (const fs::path& name :
         own_cgroup(root, type == "cgroup2", controller).lexically_relative(fields[3])) {
      if (name == "." || name == "..") break;
      folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

std::vector<CpuQuota> cpu_quotas(const fs::path& root) {
  std::vector<CpuQuota> quotas;
  for (const fs::path& folder : cgroup_folders(root, "cpu")) {
    // No quota is "max" in version 2, and -1 in version 1.
    double time = 0;
    double period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> time >> period)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> time;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    struct stat status = {};
    if (time > 0 && period > 0 && stat(folder.c_str(), &status) == 0) {
      quotas.push_back({status.st_ino, time / period});
    }
  }
  return quotas;
}

/// The file lists the core's CPUs in order, as "2,10" or "2-3".
int core_of(int cpu, const fs::path& root) {
  std::ifstream siblings(
      root / fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
  int first = 0;
  return siblings >> first ? first : cpu;
}

/// A loop waits for its slowest thread, so it runs at the count of its cores times the speed of the
/// slowest. This leaves out the slow cores if that product is higher without them. Linux gives each
/// CPU's speed as its capacity where they differ, and moves busy threads to the fast ones.
std::vector<int> worthwhile_cores(const std::set<int>& cores, const fs::path& root) {
  std::vector<std::pair<int, int>> ranked;  // The capacity and the core.
  for (const int core : cores) {
    int capacity = 0;
    if (!(std::ifstream(root / fmt::format("sys/devices/system/cpu/cpu{}/cpu_capacity", core)) >>
          capacity))
      return {cores.begin(), cores.end()};
    ranked.emplace_back(capacity, core);
  }
  std::ranges::sort(ranked, std::greater());
  std::size_t best = 0;
  const auto speed = [&](std::size_t last) { return (last + 1) * ranked[last].first; };
  for (std::size_t last = 1; last < ranked.size(); ++last)
    best = speed(last) >= speed(best) ? last : best;
  std::vector<int> kept;
  for (std::size_t i = 0; i <= best && i < ranked.size(); ++i) kept.push_back(ranked[i].second);
  return kept;
}

}  // namespace

std::vector<int> usable_cpus() {
  std::vector<int> cpus;
  // OpenMP has then bound this thread to one place, so its own mask no longer tells.
  if (omp_get_proc_bind() != omp_proc_bind_false) {
    for (int place = 0; place < omp_get_num_places(); ++place) {
      const std::size_t before = cpus.size();
      cpus.resize(before + omp_get_place_num_procs(place));
      omp_get_place_proc_ids(place, cpus.data() + before);
    }
  }
#ifdef __linux__
  if (cpu_set_t allowed; cpus.empty() && sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
    }
  }
#endif
  if (cpus.empty()) {
    cpus.resize(omp_get_num_procs());
    std::iota(cpus.begin(), cpus.end(), 0);
  }
  return cpus;
}

CpuAllowance cpu_allowance(const std::vector<int>& cpus, const fs::path& root) {
  std::set<int> cores;
  for (const int cpu : cpus) cores.insert(core_of(cpu, root));
  return {worthwhile_cores(cores, root), cpu_quotas(root)};
}

int fair_threads(const CpuAllowance& mine, const std::vector<CpuAllowance>& on_host) {
  const auto sharers = [&](const auto& has) {
    return static_cast<double>(std::count_if(on_host.begin(), on_host.end(), has));
  };
  double threads = 1e-6;  // So that six sixths round down to one.
  for (const int core : mine.cores) {
    threads +=
        1 / sharers([&](const CpuAllowance& other) {
          return std::find(other.cores.begin(), other.cores.end(), core) != other.cores.end();
        });
  }
  for (const CpuQuota& quota : mine.quotas) {
    const double processes = sharers([&](const CpuAllowance& other) {
      return std::any_of(other.quotas.begin(), other.quotas.end(),
                         [&](const CpuQuota& theirs) { return theirs.group == quota.group; });
    });
    // It takes two threads to use up 1.5 CPUs.
    threads = std::min(threads, std::ceil(quota.cpus) / processes);
  }
  return std::max(1, static_cast<int>(threads));
}

std::uint64_t memory_limit(const fs::path& root) {
  std::uint64_t least = UINT64_MAX;
  for (const fs::path& folder : cgroup_folders(root, "memory")) {
    // The first two are those of version 2, where no limit is "max".
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (std::uint64_t bytes = 0; std::ifstream(folder / file) >> bytes)
        least = std::min(least, bytes);
    }
  }
  return least;
}

std::size_t address_space_limit() {
  rlim_t least = RLIM_INFINITY;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) least = std::min(least, limit.rlim_cur);
  }
  return least;
}

bool can_use_amx() {
#if defined(__x86_64__) && defined(__linux__)
  static const bool granted = [] {
    // Headers before Linux 5.16 lack these.
    constexpr int kRequestPermission = 0x1023;
    constexpr int kTileData = 18;
    constexpr unsigned kAmxBFloat16 = 1U << 22;
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
    return (edx & kAmxBFloat16) != 0 && syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  }();
  return granted;
#else
  return false;
#endif
}

}  // namespace linnet
