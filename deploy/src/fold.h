#pragma once

#include "deploy/src/node.h"

namespace linnet::deploy {

/// Moves each scale or shift of whole channels, such as batch norm's, into the weights before it,
/// and each activation into the op before it.
Nodes fold(Nodes nodes);

/// One value for each channel of `layer`, if that is all that `factor` broadcasts to; or none. It
/// meets the layer's result in the shape `view`.
Tensor channel_values(const Node& layer, const Shape& view, const Node& factor);

}  // namespace linnet::deploy
