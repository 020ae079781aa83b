#pragma once

#include <optional>
#include <string>

// What a launcher such as mpirun has arranged for this process.
namespace linnet::distributed {

/// How many processes it started: 1 if there is no MPI launcher, and none if it does not say.
std::optional<int> launched_ranks();

std::string host_name();

/// The seconds that a rank waits for the others, from LINNET_RANK_TIMEOUT. Infinite for 0.
double rank_timeout();

}  // namespace linnet::distributed
