#pragma once

#include "deploy/src/trace.h"

namespace linnet::deploy {

/// A node for each call and each constant. The calls have the shapes of one sample.
Nodes build_nodes(const std::vector<Call>& calls);

}  // namespace linnet::deploy
