#pragma once

#include <algorithm>
#include <cmath>

// The overlap of two boxes. A box is anything with a left, top, right and bottom.
namespace linnet {

template <typename T>
struct Corners {
  T left, top, right, bottom;
};

template <typename Box>
auto area_of(const Box& box) {
  return (box.right - box.left) * (box.bottom - box.top);
}

template <typename Box>
auto shared_area(const Box& a, const Box& b) {
  const auto width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const auto height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  // x + |x| is 0 for a negative x. A branch in its place would be mispredicted in NMS.
  return (width + std::abs(width)) * (height + std::abs(height)) / 4;
}

template <typename Box>
auto iou_of(const Box& a, const Box& b) {
  const auto shared = shared_area(a, b);
  return shared > 0 ? shared / (area_of(a) + area_of(b) - shared) : 0;
}

}  // namespace linnet
