#pragma once

#include "deploy/src/node.h"

namespace linnet::deploy {

/// Whether a session has a kernel for `node` that reads bytes, if its inputs are stored so.
bool can_read_bytes(const Nodes& nodes, const Node& node);

/// Throws unless the nodes, which may come from any file, are safe to plan and run.
void validate(const Nodes& nodes);

}  // namespace linnet::deploy
