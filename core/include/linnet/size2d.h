#pragma once

#include <cstdint>

namespace linnet {

/// A height and a width. One number means both.
struct Size2d {
  constexpr Size2d(std::int64_t both = 0) : height(both), width(both) {}
  constexpr Size2d(std::int64_t rows, std::int64_t columns) : height(rows), width(columns) {}
  bool operator==(const Size2d&) const = default;

  std::int64_t height;
  std::int64_t width;
};

}  // namespace linnet
