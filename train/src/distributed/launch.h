#pragma once

#include <optional>
#include <string>
#include <vector>

// What a launcher such as mpirun has arranged for this process.
namespace linnet::distributed {

/// How many processes it started: 1 if there is no MPI launcher, and none if it does not say.
std::optional<int> launched_ranks();

std::string host_name();

/// The numbers of the CPUs that this process may run on.
std::vector<int> usable_cpus();

/// The threads that `mine` is worth, if each CPU is divided among the ranks that may run on it.
/// `on_host` lists the CPUs of all ranks on this host, this one included.
int fair_threads(const std::vector<int>& mine, const std::vector<std::vector<int>>& on_host);

}  // namespace linnet::distributed
