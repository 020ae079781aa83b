#include "vision/train/distributed/launch.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <limits>

#include "core/internal/check.h"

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

double rank_timeout() {
  constexpr double kDefaultSeconds = 1800;
  const char* const text = std::getenv("LINNET_RANK_TIMEOUT");
  if (text == nullptr || *text == '\0') return kDefaultSeconds;
  char* end = nullptr;
  const double seconds = std::strtod(text, &end);
  if (*end != '\0' || !(seconds >= 0)) {
    fail("LINNET_RANK_TIMEOUT is \"{}\", but must be a number of seconds, or 0 for no limit", text);
  }
  return seconds > 0 ? seconds : std::numeric_limits<double>::infinity();
}

}  // namespace linnet::distributed
