#pragma once

#include <linnet/size2d.h>

#include <cstdint>

namespace linnet {

/// Cells added around an image: (all), (height, width) or (top, bottom, left, right).
struct Padding {
  constexpr Padding(std::int64_t all = 0) : Padding(all, all) {}
  constexpr Padding(std::int64_t height, std::int64_t width)
      : Padding(height, height, width, width) {}
  constexpr Padding(std::int64_t above, std::int64_t below, std::int64_t before, std::int64_t after)
      : top(above), bottom(below), left(before), right(after) {}
  bool operator==(const Padding&) const = default;

  /// As much as makes the output ceil(input / stride), with the odd cell at the bottom and right.
  static constexpr Padding same() {
    Padding padding;
    padding.is_same = true;
    return padding;
  }

  std::int64_t top;
  std::int64_t bottom;
  std::int64_t left;
  std::int64_t right;
  bool is_same = false;
};

/// Cells added around a sequence: (both ends) or (before, after).
struct Padding1d {
  constexpr Padding1d(std::int64_t both = 0) : Padding1d(both, both) {}
  constexpr Padding1d(std::int64_t at_start, std::int64_t at_end)
      : before(at_start), after(at_end) {}
  bool operator==(const Padding1d&) const = default;

  /// As much as makes the output ceil(input / stride), with the odd cell at the end.
  static constexpr Padding1d same() {
    Padding1d padding;
    padding.is_same = true;
    return padding;
  }

  std::int64_t before;
  std::int64_t after;
  bool is_same = false;
};

}  // namespace linnet
