#pragma once

#include <linnet/session.h>

#include <string>
#include <vector>

#include "core/internal/launch.h"
#include "deploy/src/node.h"

namespace linnet::deploy {

/// Where a tensor of a launch starts.
struct Address {
  enum class Base { Constant, Arena, Input, Output };

  Base base = Base::Constant;
  std::size_t index = 0;  // Which of the caller's inputs or outputs.
  std::int64_t offset = 0;
  const void* constant = nullptr;
};

struct Launch {
  Kernel kernel;
  std::vector<Address> inputs;
  Address output;
};

/// The work of one node, or of a chain of layers.
struct Step {
  // For the profiler.
  std::string op;
  std::string arguments;
  std::vector<Launch> launches = {};
};

/// All that one sample takes, from the caller's inputs to the caller's outputs.
struct Plan {
  std::vector<Step> steps;
  std::int64_t arena_bytes = 0;
  Tensors constants;  // Keeps alive the constants that launches point to.
};

/// Plans the graph for the current `num_threads()`.
Plan make_plan(const Nodes& nodes, const SessionOptions& options);

}  // namespace linnet::deploy
