#pragma once

#include <linnet/image.h>
#include <linnet/targets.h>

#include <cstdint>
#include <optional>
#include <vector>

// The shapes that labelling tools draw around objects. An Error here gives only the cause.
namespace linnet::data {

struct Point {
  double x = 0;
  double y = 0;
};
using Polygon = std::vector<Point>;

/// A run-length encoded bitmap. The runs are outside and inside the object in turn.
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

/// Makes a polygon from the coordinates x, y, x, y and so on. Fewer than three points are an Error.
Polygon polygon_of(const std::vector<double>& coordinates);
/// Returns the corners of a box that is rotated clockwise about its centre.
Polygon rectangle(const BoundingBox& box, double degrees = 0);
/// Returns a polygon for the ellipse within a box, rotated clockwise about its centre.
Polygon ellipse(const BoundingBox& box, double degrees = 0);

/// Returns the smallest axis-aligned box around an outline. Runs that overflow their bitmap are an
/// Error.
BoundingBox box_around(const Outline& outline);

/// Sets the pixels of an 8-bit grey mask whose centres lie within the outline, once that is
/// multiplied by `scale`.
void fill(const Outline& outline, Point scale, std::uint8_t value, Image& mask);

}  // namespace linnet::data
