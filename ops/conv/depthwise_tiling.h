#pragma once

#include <optional>

#include "ops/kernels/conv/conv.h"

namespace linnet {

/// None if dilation or padding would make a window absurdly large.
std::optional<kernels::DepthwiseTiling> tile_depthwise(const kernels::ConvPass& pass);

}  // namespace linnet
