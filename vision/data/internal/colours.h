#pragma once

#include <linnet/image.h>

#include "vision/image/internal/palette.h"

namespace linnet::data {

/// Returns an 8-bit RGB copy of an image to draw on. 16-bit levels are stretched, since they seldom
/// fill their scale.
Image to_draw_on(const Image& image);

}  // namespace linnet::data
