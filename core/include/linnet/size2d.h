#pragma once

#include <cstdint>

namespace linnet {

/// A height and a width. One number means both.
struct Size2d {
  /// Makes a square size.
  constexpr Size2d(std::int64_t both = 0) : height(both), width(both) {}
  /// Makes a size of a height and a width, in that order.
  constexpr Size2d(std::int64_t rows, std::int64_t columns) : height(rows), width(columns) {}
  bool operator==(const Size2d&) const = default;

  std::int64_t height;  ///< The number of rows.
  std::int64_t width;   ///< The number of columns.
};

}  // namespace linnet
