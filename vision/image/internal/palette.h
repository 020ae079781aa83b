#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace linnet::data {

using Colour = std::array<int, 3>;
inline constexpr Colour kIgnoredColour = {128, 128, 128};

/// Returns the colour in which a class is drawn. Hues lie a golden angle apart, so that the first
/// few classes differ most.
inline Colour class_colour(std::int64_t label) {
  Colour colour;
  for (int c = 0; c < 3; ++c) {
    const double turns = 0.12 + 0.382 * static_cast<double>(label) - c / 3.0;
    colour[c] = static_cast<int>(
        std::clamp(128 + 220 * std::cos(2 * std::numbers::pi * turns), 0.0, 255.0));
  }
  return colour;
}

}  // namespace linnet::data
