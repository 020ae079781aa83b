#pragma once

#include "deploy/src/node.h"
#include "deploy/src/trace.h"

namespace linnet::deploy {

/// Restates calls, whose shapes are for one sample, in the few ops of a graph.
Nodes lower(const std::vector<Call>& calls);

}  // namespace linnet::deploy
