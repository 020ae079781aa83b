#pragma once

#include "deploy/src/node.h"

namespace linnet::deploy {

/// Throws unless the inputs of a node that computes are of the kinds that its op takes.
void check_operands(const Nodes& nodes, const Node& node);

/// Throws unless the nodes, which may come from any file, are safe to plan and run.
void validate(const Nodes& nodes);

}  // namespace linnet::deploy
