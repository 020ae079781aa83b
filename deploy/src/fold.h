#pragma once

#include "deploy/src/node.h"

namespace linnet::deploy {

/// Moves each scale or shift of whole channels, such as batch norm's, into the weights before it,
/// and each activation into the op before it.
Nodes fold(Nodes nodes);

}  // namespace linnet::deploy
