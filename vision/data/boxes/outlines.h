#pragma once

#include <linnet/image.h>
#include <linnet/targets.h>

#include <cstdint>
#include <optional>
#include <vector>

// The shapes that labelling tools draw around objects. An Error from these gives only the cause.
namespace linnet::data {

struct Point {
  double x = 0;
  double y = 0;
};
using Polygon = std::vector<Point>;

/// A bitmap as the lengths of its runs, which are outside and inside the object in turn.
struct RunLengths {
  BoundingBox area = {};  ///< The pixels that the bitmap covers.
  bool by_columns = false;
  std::vector<std::int64_t> lengths = {};
};

/// The area of one object: any number of polygons, or a bitmap.
struct Outline {
  std::vector<Polygon> polygons = {};
  std::optional<RunLengths> runs = {};

  bool empty() const { return polygons.empty() && !runs; }
};

/// The polygon whose points are x, y, x, y and so on. Fewer than three points are an Error.
Polygon polygon_of(const std::vector<double>& coordinates);
/// The corners of a box that is turned clockwise about its centre.
Polygon rectangle(const BoundingBox& box, double degrees = 0);
/// The ellipse within a box, turned clockwise about its centre.
Polygon ellipse(const BoundingBox& box, double degrees = 0);

/// The smallest upright box around an outline. Runs that overflow their bitmap are an Error.
BoundingBox box_around(const Outline& outline);

/// Sets the pixels of an 8-bit grey mask whose centres lie within the outline, once that is
/// multiplied by `scale`.
void fill(const Outline& outline, Point scale, std::uint8_t value, Image& mask);

}  // namespace linnet::data
