#pragma once

#include <vector>

#include "deploy/src/step.h"

namespace linnet::deploy {

/// All that one sample takes, from the caller's input to the caller's output.
struct Plan {
  std::vector<Step> steps;
  std::int64_t arena_bytes = 0;
  std::int64_t scratch_bytes = 0;
  std::vector<Tensor> constants;  // Those that slots point to.
};

/// `layout` is that of the caller's memory.
Plan make_plan(const Nodes& nodes, Layout layout, int threads);

}  // namespace linnet::deploy
