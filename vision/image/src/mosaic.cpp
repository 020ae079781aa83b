#include <linnet/transforms.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/pixels.h"
#include "vision/image/internal/transform_steps.h"
#include "vision/image/internal/warp.h"

namespace linnet::data {
namespace {

void check_zoom(std::string_view op, Size2d size, const ZoomOptions& options) {
  if (size != Size2d()) check_size(op, size);
  check_interval(op, "zoom", options.zoom, 0);
  check_within(op, "shift", options.shift, 0, 1);
}

/// Draws where an image goes within `part` of a canvas. A zoom of 1 is the size at which the image
/// just fits the whole canvas.
Warp draw_zoom(Size2d image, Size2d canvas, Size2d part, const ZoomOptions& options,
               Generator& generator) {
  const Size2d fitted =
      inset_of(image, canvas, options.keep_shape ? Resize::Pad : Resize::Squash).size;
  const double zoom = draw_log_uniform(options.zoom, generator);
  const auto span = [&](std::int64_t Size2d::*side) {
    const double length = std::max(1.0, std::round(static_cast<double>(fitted.*side) * zoom));
    const auto room = static_cast<double>(part.*side);
    const double slack = generator.uniform() * (room - length);
    const double begin =
        std::round(slack + draw_uniform(options.shift, generator) * std::min(room, length));
    return std::pair(begin, begin + length);
  };
  const auto [top, bottom] = span(&Size2d::height);
  const auto [left, right] = span(&Size2d::width);
  return placing_warp(image, {left, top, right, bottom}, part);
}

/// Cuts a canvas at a random point, and returns its four parts with the largest first.
std::array<Inset, kMosaicImages> draw_parts(Size2d canvas, Generator& generator) {
  const auto cut = [&](std::int64_t side) { return side / 4 + generator.below(side / 2 + 1); };
  const std::int64_t y = cut(canvas.height);
  const std::int64_t x = cut(canvas.width);
  std::array<Inset, kMosaicImages> parts = {{{{y, x}, 0, 0},
                                             {{y, canvas.width - x}, 0, x},
                                             {{canvas.height - y, x}, y, 0},
                                             {{canvas.height - y, canvas.width - x}, y, x}}};
  std::ranges::stable_sort(parts, std::greater(),
                           [](const Inset& part) { return part.size.height * part.size.width; });
  return parts;
}

/// Returns a black sample that has the fields of `first`, without any boxes.
Sample empty_canvas(const Sample& first, Size2d size) {
  Sample canvas{Image(size, first.image.channels(), first.image.bits()), first.inputs,
                first.targets, first.range};
  for (Fields* fields : {&canvas.inputs, &canvas.targets}) {
    for (NamedField& each : *fields) {
      auto* const boxes = dynamic_cast<Boxes*>(&each.field());
      if (boxes == nullptr) fail("Mosaic: only Boxes can be joined, but '{}' is not", each.name());
      boxes->boxes.clear();
    }
  }
  return canvas;
}

void add_piece(const Sample& piece, const Inset& part, Sample& canvas) {
  paste(piece.image, part.top, part.left, canvas.image);
  const Warp shift = placing_warp(part.size, box_of(part), canvas.image.size());
  for (const auto fields : {&Sample::inputs, &Sample::targets}) {
    for (NamedField& each : canvas.*fields) {
      for (const BoundingBox& box : (piece.*fields).get<Boxes>(each.name()).boxes) {
        dynamic_cast<Boxes&>(each.field()).boxes.push_back(moved_box(box, shift));
      }
    }
  }
}

}  // namespace

RandomZoom::RandomZoom(Size2d size, const ZoomOptions& options) {
  check_zoom("RandomZoom", size, options);
  detail::TransformAccess::steps(*this) = {warping_step([=](Size2d image, Generator& generator) {
    const Size2d canvas = size == Size2d() ? image : size;
    return draw_zoom(image, canvas, canvas, options, generator);
  })};
}

Mosaic::Mosaic(Size2d size, std::function<Sample(Generator&)> other, const ZoomOptions& options) {
  check_zoom("Mosaic", size, options);
  if (!other) fail("Mosaic: there is no function that draws the other samples");
  const auto make = [=, other = std::move(other)](const Sample& first, Generator& generator) {
    Sample canvas = empty_canvas(first, size == Size2d() ? first.image.size() : size);
    const std::array parts = draw_parts(canvas.image.size(), generator);
    for (const Inset& part : parts) {
      if (part.size.height == 0 || part.size.width == 0) continue;
      const Sample drawn = &part == parts.data() ? Sample() : other(generator);
      // An image with other channels or bits cannot share the canvas, so the first is used again.
      const bool fits = drawn.image.channels() == first.image.channels() &&
                        drawn.image.bits() == first.image.bits();
      const Sample& piece = fits ? drawn : first;
      const Warp warp =
          draw_zoom(piece.image.size(), canvas.image.size(), part.size, options, generator);
      add_piece(warped(piece, warp), part, canvas);
    }
    return canvas;
  };
  detail::TransformAccess::steps(*this) = {
      {[make](Sample& sample, Generator& generator) { sample = make(sample, generator); }, make}};
}

}  // namespace linnet::data
