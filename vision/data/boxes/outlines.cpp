#include "vision/data/boxes/outlines.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

/// Returns the points at `offsets` from the box's centre, rotated about that centre. The offsets
/// are fractions of half the box's width and height.
Polygon turned_in(const BoundingBox& box, const Polygon& offsets, double degrees) {
  const std::complex centre((box.left + box.right) / 2, (box.top + box.bottom) / 2);
  const std::complex turn = std::polar(1.0, degrees * std::numbers::pi / 180);
  Polygon corners;
  for (const auto& [x, y] : offsets) {
    const std::complex corner = centre + turn * std::complex(x * (box.right - box.left) / 2,
                                                             y * (box.bottom - box.top) / 2);
    corners.push_back({corner.real(), corner.imag()});
  }
  return corners;
}

/// Calls `visit` with a box, one pixel thick, for each line of each run inside the object.
template <typename Visit>
void for_each_line(const RunLengths& runs, const Visit& visit) {
  const BoundingBox& area = runs.area;
  const Size2d size(std::llround(area.bottom - area.top), std::llround(area.right - area.left));
  check_size("a mask of run lengths", size);
  const std::int64_t side = runs.by_columns ? size.height : size.width;
  std::int64_t at = 0;
  for (std::size_t run = 0; run < runs.lengths.size(); ++run) {
    const std::int64_t length = runs.lengths[run];
    if (length < 0 || length > size.height * size.width - at)
      fail("its run lengths overflow the mask");
    const std::int64_t end = at + length;
    while (run % 2 == 1 && at < end) {
      const std::int64_t line = at / side;
      const std::int64_t stop = std::min(end, (line + 1) * side);
      const auto across = static_cast<double>(line);
      const auto from = static_cast<double>(at - line * side);
      const auto to = static_cast<double>(stop - line * side);
      const BoundingBox box = runs.by_columns ? BoundingBox{across, from, across + 1, to}
                                              : BoundingBox{from, across, to, across + 1};
      visit(BoundingBox{area.left + box.left, area.top + box.top, area.left + box.right,
                        area.top + box.bottom});
      at = stop;
    }
    at = end;
  }
}

/// Returns the range of pixels, among `count`, whose centres lie from `low` up to `high`.
Range pixels_between(double low, double high, std::int64_t count) {
  const auto pixel = [&](double edge) {
    return static_cast<std::int64_t>(
        std::clamp(std::ceil(edge - 0.5), 0.0, static_cast<double>(count)));
  };
  return {pixel(low), pixel(high)};
}

void fill_row(std::int64_t y, double left, double right, std::uint8_t value, Image& mask) {
  const Range columns = pixels_between(left, right, mask.width());
  std::fill_n(mask.values().begin() + y * mask.width() + columns.begin, columns.size(), value);
}

/// Fills a polygon row by row with the even-odd rule: between each crossing of its edges and the
/// next.
void fill_polygon(const Polygon& polygon, Point scale, std::uint8_t value, Image& mask) {
  struct Edge {
    Point from;
    Point to;
    Range rows;
  };
  std::vector<Edge> waiting;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const Point& next = polygon[(i + 1) % polygon.size()];
    const Point from = {polygon[i].x * scale.x, polygon[i].y * scale.y};
    const Point to = {next.x * scale.x, next.y * scale.y};
    const Range rows =
        pixels_between(std::min(from.y, to.y), std::max(from.y, to.y), mask.height());
    if (rows.size() > 0) waiting.push_back({from, to, rows});
  }
  std::ranges::sort(waiting, std::greater(), [](const Edge& edge) { return edge.rows.begin; });
  std::vector<Edge> active;
  std::vector<double> crossings;
  for (std::int64_t y = waiting.empty() ? 0 : waiting.back().rows.begin;
       !waiting.empty() || !active.empty(); ++y) {
    for (; !waiting.empty() && waiting.back().rows.begin == y; waiting.pop_back())
      active.push_back(waiting.back());
    crossings.clear();
    for (const auto& [from, to, rows] : active) {
      crossings.push_back(
          std::lerp(from.x, to.x, (static_cast<double>(y) + 0.5 - from.y) / (to.y - from.y)));
    }
    std::ranges::sort(crossings);
    for (std::size_t i = 1; i < crossings.size(); i += 2)
      fill_row(y, crossings[i - 1], crossings[i], value, mask);
    std::erase_if(active, [&](const Edge& edge) { return edge.rows.end == y + 1; });
  }
}

}  // namespace

Polygon polygon_of(const std::vector<double>& coordinates) {
  if (coordinates.size() < 6 || coordinates.size() % 2 == 1) {
    fail("a polygon has {} numbers, but needs an x and a y for three points or more",
         coordinates.size());
  }
  Polygon polygon;
  for (std::size_t i = 0; i < coordinates.size(); i += 2)
    polygon.push_back({coordinates[i], coordinates[i + 1]});
  return polygon;
}

Polygon rectangle(const BoundingBox& box, double degrees) {
  if (degrees != 0) return turned_in(box, {{-1, -1}, {1, -1}, {1, 1}, {-1, 1}}, degrees);
  return {
      {box.left, box.top}, {box.right, box.top}, {box.right, box.bottom}, {box.left, box.bottom}};
}

Polygon ellipse(const BoundingBox& box, double degrees) {
  constexpr int kCorners = 64;
  Polygon circle;
  for (int i = 0; i < kCorners; ++i) {
    const double angle = 2 * std::numbers::pi * i / kCorners;
    circle.push_back({std::cos(angle), std::sin(angle)});
  }
  return turned_in(box, circle, degrees);
}

BoundingBox box_around(const Outline& outline) {
  std::optional<BoundingBox> all;
  const auto add = [&](const BoundingBox& box) {
    all = !all ? box
               : BoundingBox{std::min(all->left, box.left), std::min(all->top, box.top),
                             std::max(all->right, box.right), std::max(all->bottom, box.bottom)};
  };
  for (const Polygon& polygon : outline.polygons) {
    for (const auto& [x, y] : polygon) add({x, y, x, y});
  }
  if (outline.runs) for_each_line(*outline.runs, add);
  return all.value_or(BoundingBox());
}

void fill(const Outline& outline, Point scale, std::uint8_t value, Image& mask) {
  for (const Polygon& polygon : outline.polygons) fill_polygon(polygon, scale, value, mask);
  if (!outline.runs) return;
  for_each_line(*outline.runs, [&](const BoundingBox& line) {
    const Range rows = pixels_between(line.top * scale.y, line.bottom * scale.y, mask.height());
    for (std::int64_t y = rows.begin; y < rows.end; ++y) {
      fill_row(y, line.left * scale.x, line.right * scale.x, value, mask);
    }
  });
}

}  // namespace linnet::data
