#pragma once

#include <linnet/image.h>

#include "vision/image/internal/palette.h"

namespace linnet::data {

/// In 8-bit colour. 16 bits are stretched, since they seldom fill their scale.
Image to_draw_on(const Image& image);

}  // namespace linnet::data
