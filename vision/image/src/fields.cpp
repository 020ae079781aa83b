#include <linnet/sample.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

#include "core/internal/check.h"
#include "core/internal/overlap.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/input.h"
#include "vision/image/internal/palette.h"
#include "vision/image/internal/pixels.h"
#include "vision/image/internal/warp.h"

namespace linnet::data {
namespace {

/// A box of which a warp leaves less than this share is marked as one to ignore.
constexpr double kLeastVisible = 0.3;
constexpr double kPixelsForEachStroke = 400;

/// Blends a colour over a rectangle. An image that is not RGB gets the colour's luma.
void paint(Image& image, const BoundingBox& area, const Colour& colour, float opacity = 1) {
  if (!std::isfinite(area.left + area.top + area.right + area.bottom)) return;
  const BoundingBox box = clipped(area, {image.size(), 0, 0});
  const auto part = [&](int c) { return static_cast<float>(colour[c]); };
  const int channels = image.channels();
  with_value_type(image, [&]<typename T>(T) {
    for (auto y = std::llround(box.top); y < std::llround(box.bottom); ++y) {
      for (auto x = std::llround(box.left); x < std::llround(box.right); ++x) {
        T* const pixel = &image.values<T>()[(y * image.width() + x) * channels];
        for (int c = 0; c < channels; ++c) {
          const float ink = channels == 3 ? part(c) : luma(part(0), part(1), part(2));
          const auto old = static_cast<float>(pixel[c]);
          pixel[c] = static_cast<T>(std::lround(std::lerp(old, ink * kWhite<T> / 255, opacity)));
        }
      }
    }
  });
}

double stroke_for(const Image& image) {
  return std::ceil(static_cast<double>(std::max(image.height(), image.width())) /
                   kPixelsForEachStroke);
}

void append_lists(std::string& text, const Shape& shape, std::size_t axis,
                  const std::function<std::string()>& next) {
  if (axis == shape.size()) {
    text += next();
    return;
  }
  text += '[';
  for (std::int64_t i = 0; i < shape[axis]; ++i) {
    if (i > 0) text += ',';
    append_lists(text, shape, axis + 1, next);
  }
  text += ']';
}

std::vector<Keypoint> points_in(const Tensor& rows) {
  check_defined("Points", "the tensor", rows);
  if (rows.dim() != 2 || rows.size(1) < 2 || rows.size(1) > 3) {
    fail("Points: the tensor is {}, but must be [K, 3] or [K, 2]", rows.shape());
  }
  const std::vector<double> values = rows.to_vector<double>();
  std::vector<Keypoint> points(rows.size(0));
  for (const double* row = values.data(); Keypoint & point : points) {
    point = {row[0], row[1], rows.size(1) == 3 ? row[2] : 1};
    row += rows.size(1);
  }
  return points;
}

void check_partners(const Points& field) {
  const std::vector<std::int64_t>& mirror = field.mirror;
  bool is_valid = mirror.empty() || mirror.size() == field.points.size();
  for (std::int64_t k = 0; k < std::ssize(mirror) && is_valid; ++k) {
    is_valid = mirror[k] >= 0 && mirror[k] < std::ssize(mirror) && mirror[mirror[k]] == k;
  }
  if (is_valid) return;
  fail("Points: the mirror order {} must pair each of the {} points with itself or with one other",
       mirror, field.points.size());
}

}  // namespace

std::string Field::json() const {
  const Tensor given = tensor();
  const std::vector<double> values = given.to_vector<double>();
  auto at = values.begin();
  std::string text;
  append_lists(text, given.shape(), 0, [&]() -> std::string {
    const double value = *at++;
    if (!std::isfinite(value)) return "null";
    return given.dtype() == DType::Float32 ? fmt::format("{}", static_cast<float>(value))
                                           : fmt::format("{}", value);
  });
  return text;
}

std::int64_t Field::bytes() const {
  const Tensor given = tensor();
  return given.defined() ? given.numel() * static_cast<std::int64_t>(size_of(given.dtype())) : 0;
}

Tensor Label::tensor() const { return from_vector(std::vector{index}, {}); }

Values::Values(const Tensor& values) {
  check_defined("Values", "the tensor", values);
  values_ = empty(values.shape(), values.dtype()).copy_(values.detach());
}

Mask::Mask(Image levels) : classes(std::move(levels)) {
  if (classes.channels() != 1 || classes.bits() != 8) fail("the mask is not 8-bit grey");
}

Tensor Mask::tensor() const {
  Tensor result = empty({classes.height(), classes.width()}, DType::Int64);
  std::ranges::copy(classes.values(), result.mutable_data<std::int64_t>());
  return result;
}

void Mask::warp(const Warp& warp) { classes = warp_mask(classes, warp); }

void Mask::draw(Image& image) const {
  if (image.size() != size()) {
    fail("Mask::draw: the image is {}, but the mask is {}", describe(image.size()),
         describe(size()));
  }
  const std::span<const std::uint8_t> all = classes.values();
  const std::int64_t width = classes.width();
  for (std::int64_t y = 0; y < classes.height(); ++y) {
    for (std::int64_t x = 0, end = 0; x < width; x = end) {
      const int label = all[y * width + x];
      while (end < width && all[y * width + end] == label) ++end;
      const auto top = static_cast<double>(y);
      paint(image, {static_cast<double>(x), top, static_cast<double>(end), top + 1},
            label == kIgnoredPixel ? kIgnoredColour : class_colour(label), 0.5F);
    }
  }
}

PixelMap::PixelMap(const Tensor& values, float fill) : fill_(fill) {
  check_defined("PixelMap", "the tensor", values);
  if ((values.dim() != 2 && values.dim() != 3) || values.numel() == 0) {
    fail("PixelMap: the tensor is {}, but must be [C, H, W] or [H, W]", values.shape());
  }
  values_ = empty(values.shape()).copy_(values.detach().to(DType::Float32));
}

void PixelMap::warp(const Warp& warp) {
  check_size("Warp", warp.size);
  Shape shape = values_.shape();
  shape[shape.size() - 2] = warp.size.height;
  shape.back() = warp.size.width;
  const Tensor result = empty(shape);
  const Size2d from = size();
  for (std::int64_t c = 0; c < (shape.size() == 3 ? shape[0] : 1); ++c) {
    warp_plane(values_.data<float>() + c * from.height * from.width, from, warp, fill_,
               result.mutable_data<float>() + c * warp.size.height * warp.size.width);
  }
  values_ = result;
}

Tensor Boxes::tensor() const {
  Tensor rows = empty({std::ssize(boxes), 6});
  auto* out = rows.mutable_data<float>();
  for (const BoundingBox& box : boxes) {
    for (const double value :
         {box.left, box.top, box.right, box.bottom, static_cast<double>(box.label),
          box.kind == BoxKind::Object ? 1.0 : -1.0}) {
      *out++ = static_cast<float>(value);
    }
  }
  return rows;
}

void Boxes::warp(const Warp& warp) {
  for (BoundingBox& box : boxes) {
    const BoundingBox moved = moved_box(box, warp);
    box = clipped(moved, {warp.size, 0, 0});
    if (area_of(box) < kLeastVisible * area_of(moved)) box.kind = BoxKind::Difficult;
  }
  std::erase_if(boxes, [](const BoundingBox& box) { return area_of(box) <= 0; });
}

void Boxes::draw(Image& image) const {
  const double stroke = stroke_for(image);
  for (const BoundingBox& box : boxes) {
    for (const BoundingBox& edge : {BoundingBox{box.left, box.top, box.right, box.top + stroke},
                                    {box.left, box.bottom - stroke, box.right, box.bottom},
                                    {box.left, box.top, box.left + stroke, box.bottom},
                                    {box.right - stroke, box.top, box.right, box.bottom}}) {
      paint(image, edge, box.kind == BoxKind::Object ? class_colour(box.label) : kIgnoredColour);
    }
  }
}

Points::Points(std::vector<Keypoint> list, std::vector<std::int64_t> partners)
    : points(std::move(list)), mirror(std::move(partners)) {
  check_partners(*this);
}

Points::Points(const Tensor& rows, std::vector<std::int64_t> partners)
    : Points(points_in(rows), std::move(partners)) {}

Tensor Points::tensor() const {
  Tensor rows = empty({std::ssize(points), 3});
  auto* out = rows.mutable_data<float>();
  for (const Keypoint& point : points) {
    for (const double value : {point.x, point.y, point.visibility})
      *out++ = static_cast<float>(value);
  }
  return rows;
}

void Points::warp(const Warp& warp) {
  constexpr double kSlack = 1e-6;  // Rounding must not push a point over the edge that it lies on.
  const auto is_within = [](double at, std::int64_t side) {
    return at >= -kSlack && at <= static_cast<double>(side) + kSlack;
  };
  for (Keypoint& point : points) {
    std::tie(point.x, point.y) = warp.apply(point.x, point.y);
    if (!is_within(point.x, warp.size.width) || !is_within(point.y, warp.size.height))
      point.visibility = 0;
  }
  if (!warp.mirrors()) return;
  check_partners(*this);
  for (std::int64_t k = 0; k < std::ssize(mirror); ++k) {
    if (mirror[k] > k) std::swap(points[k], points[mirror[k]]);
  }
}

void Points::draw(Image& image) const {
  const double reach = 1.5 * stroke_for(image);
  for (std::int64_t k = 0; k < std::ssize(points); ++k) {
    const auto [x, y, visibility] = points[k];
    if (visibility > 0) paint(image, {x - reach, y - reach, x + reach, y + reach}, class_colour(k));
  }
}

Picture::Picture(Image pixels) : image(std::move(pixels)) { check_not_empty("Picture", image); }

Tensor Picture::tensor() const {
  const Tensor input = normalised_input("Picture", image, {}).contiguous();
  return linnet::detail::copy_of(input.data<float>(), input.numel(),
                                 {image.channels(), image.height(), image.width()}, DType::Float32);
}

void Picture::warp(const Warp& warp) { image = warp_image(image, warp); }

std::int64_t Picture::bytes() const {
  return image.height() * image.width() * image.channels() * (image.bits() / 8);
}

}  // namespace linnet::data
