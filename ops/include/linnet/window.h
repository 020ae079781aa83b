#pragma once

#include <linnet/size2d.h>

#include <cstdint>

namespace linnet {

/// The padding around an image, written as one number, {height, width} or {top, bottom, left,
/// right}.
struct Padding {
  /// Pads all four sides equally.
  constexpr Padding(std::int64_t all = 0) : Padding(all, all) {}
  /// Pads the top and bottom by `height` each, and the left and right by `width` each.
  constexpr Padding(std::int64_t height, std::int64_t width)
      : Padding(height, height, width, width) {}
  /// Pads the top, bottom, left and right by these amounts.
  constexpr Padding(std::int64_t above, std::int64_t below, std::int64_t before, std::int64_t after)
      : top(above), bottom(below), left(before), right(after) {}
  bool operator==(const Padding&) const = default;

  /// Returns "same" padding, which makes the output's size ceil(input / stride). An odd row or
  /// column goes at the bottom or right.
  static constexpr Padding same() {
    Padding padding;
    padding.is_same = true;
    return padding;
  }

  std::int64_t top;      ///< The rows added above the image.
  std::int64_t bottom;   ///< The rows added below the image.
  std::int64_t left;     ///< The columns added to the left of the image.
  std::int64_t right;    ///< The columns added to the right of the image.
  bool is_same = false;  ///< Whether the amounts follow from the input's size, as for `same()`.
};

/// The padding around a sequence, written as one number or {before, after}.
struct Padding1d {
  /// Pads both ends equally.
  constexpr Padding1d(std::int64_t both = 0) : Padding1d(both, both) {}
  /// Pads the start and the end by these amounts.
  constexpr Padding1d(std::int64_t at_start, std::int64_t at_end)
      : before(at_start), after(at_end) {}
  bool operator==(const Padding1d&) const = default;

  /// Returns "same" padding, which makes the output's length ceil(input / stride). An odd element
  /// goes at the end.
  static constexpr Padding1d same() {
    Padding1d padding;
    padding.is_same = true;
    return padding;
  }

  std::int64_t before;   ///< The elements added at the start.
  std::int64_t after;    ///< The elements added at the end.
  bool is_same = false;  ///< Whether the amounts follow from the input's size, as for `same()`.
};

}  // namespace linnet
