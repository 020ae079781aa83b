#include "vision/image/internal/geometry.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "vision/image/internal/pixels.h"
#include "vision/image/internal/transform_steps.h"
#include "vision/image/internal/warp.h"

namespace linnet::data {
namespace {

constexpr double kSmallestCropArea = 0.35;
constexpr double kSmallestMaskCropArea = 0.6;
constexpr double kLargestCropStretch = 4.0 / 3;
/// The pixels that are cached along each axis, as a multiple of the final size. Only the smallest
/// random crops then have to be enlarged.
constexpr double kCropDetail = 1.5;
constexpr double kSceneDetail = 1.25;

/// A height and width that need not be whole numbers.
struct Extent {
  Extent(double rows, double columns) : height(rows), width(columns) {}
  Extent(Size2d size) : Extent(static_cast<double>(size.height), static_cast<double>(size.width)) {}

  /// Returns the size divided by `ratio`. Halves round to the even neighbour, as in timm.
  Size2d divided_by(double ratio) const {
    return {std::max(1LL, std::llrint(height / ratio)), std::max(1LL, std::llrint(width / ratio))};
  }
  /// These return the divisor that makes this size just cover `other`, or just fit inside it.
  double cover(Extent other) const { return std::min(height / other.height, width / other.width); }
  double fit(Extent other) const { return std::max(height / other.height, width / other.width); }

  double height;
  double width;
};

/// Returns the size to which `Resize::Tile` scales an image. One that would be smaller than a tile
/// is stretched to fill it.
Size2d size_before_tiling(Size2d source, const Geometry& geometry) {
  const Size2d scaled = Extent(source).divided_by(1 / geometry.tile_scale);
  return {std::max(scaled.height, geometry.size.height),
          std::max(scaled.width, geometry.size.width)};
}

/// Returns the size to which timm scales an image before it takes the centre.
Size2d size_before_crop(Size2d source, const Geometry& geometry) {
  const Extent least = least_before_crop(geometry);
  if (least.height != least.width) return Extent(source).divided_by(Extent(source).cover(least));
  const auto side = static_cast<std::int64_t>(least.height);
  const std::int64_t shorter = std::min(source.height, source.width);
  return {side * source.height / shorter, side * source.width / shorter};
}

/// The size of a prepared image, and where the whole source image lies in it.
struct Framing {
  Framing(Size2d whole) : image{whole, 0, 0}, size(whole) {}
  Framing(const Inset& inset, Size2d canvas) : image(inset), size(canvas) {}

  Inset image;
  Size2d size;
};

Framing framing_of(Size2d source, const Geometry& geometry) {
  const auto shrunk = [&](Size2d to_cover, double detail) {
    return Extent(source).divided_by(std::max(1.0, Extent(source).cover(to_cover) / detail));
  };
  Size2d size = geometry.size;
  if (size == Size2d()) return source;
  if (geometry.scenes) return shrunk(inset_of(source, size, geometry.resize).size, kSceneDetail);
  if (geometry.resize == Resize::Pad || geometry.resize == Resize::Squash) {
    if (geometry.own_crop && geometry.detail > 0) {
      size =
          Extent(size).divided_by(1 / std::clamp(Extent(source).fit(size), 1.0, geometry.detail));
    }
    return {inset_of(source, size, geometry.resize), size};
  }
  const bool tiles = geometry.resize == Resize::Tile;
  if (!tiles && geometry.detail > 0) return shrunk(size, geometry.detail);
  const Size2d scaled = (tiles ? size_before_tiling : size_before_crop)(source, geometry);
  if (geometry.random_crops) return scaled;
  const auto margin = [](std::int64_t spare) {
    return std::llrint(static_cast<double>(spare) / 2);
  };
  return {{scaled, -margin(scaled.height - size.height), -margin(scaled.width - size.width)}, size};
}

}  // namespace

Geometry::Geometry(const Preprocessing& preprocessing, Augment augment, bool shuffled,
                   TargetKind kind, const Transform& transform)
    : size(preprocessing.size),
      grey(preprocessing.channels == 1),
      resize(preprocessing.resize == Resize::Auto ? Resize::Crop : preprocessing.resize),
      crop_fraction(preprocessing.crop_fraction == 0 ? 1 : preprocessing.crop_fraction),
      interpolation(preprocessing.filter()),
      tile_scale(preprocessing.tile_scale == 0 ? 1 : preprocessing.tile_scale) {
  for (const detail::TransformStep& step : detail::TransformAccess::steps(transform)) {
    if (step.crop == Size2d()) continue;
    own_crop = own_crop || step.crop == size || size == Size2d();
    detail = std::max(detail, step.detail);
  }
  zooms = !own_crop && jitters(augment) && (resize == Resize::Crop || kind == TargetKind::Mask);
  scenes = !own_crop && kind == TargetKind::Boxes && augment != Augment::None;
  random_crops = own_crop || zooms || scenes || (shuffled && resize == Resize::Tile);
  if (!own_crop) detail = zooms ? kCropDetail : 0;
}

double detail_for_crops(double least_area) {
  return std::max(1.0, kCropDetail * std::sqrt(kSmallestCropArea / least_area));
}

Size2d least_before_crop(const Geometry& geometry) {
  const Extent target = geometry.size;
  return {static_cast<std::int64_t>(target.height / geometry.crop_fraction),
          static_cast<std::int64_t>(target.width / geometry.crop_fraction)};
}

Warp preparing_warp(Size2d source, const Geometry& geometry) {
  const Framing framing = framing_of(source, geometry);
  Warp warp = placing_warp(source, box_of(framing.image), framing.size);
  warp.interpolation = geometry.interpolation;
  return warp;
}

void make_grey(Sample& sample) {
  const auto convert = [](Image& image) {
    if (image.channels() == 3) image = to_grey(std::move(image));
  };
  convert(sample.image);
  for (Fields* fields : {&sample.inputs, &sample.targets}) for_each_picture(*fields, convert);
}

Sample prepare_sample(Sample sample, const Geometry& geometry) {
  if (geometry.grey) make_grey(sample);
  sample.warp(preparing_warp(sample.image.size(), geometry));
  return sample;
}

Image prepare(Image image, const Geometry& geometry) {
  return prepare_sample({std::move(image)}, geometry).image;
}

BoundingBox box_of(const Inset& inset) {
  const Extent size = inset.size, corner = Size2d(inset.top, inset.left);
  return {corner.width, corner.height, corner.width + size.width, corner.height + size.height};
}

Inset inset_of(Size2d image, Size2d input, Resize resize) {
  if (input == Size2d()) return {image, 0, 0};
  if (resize != Resize::Pad) return {input, 0, 0};
  const Size2d size = Extent(image).divided_by(Extent(image).fit(input));
  return {size, (input.height - size.height) / 2, (input.width - size.width) / 2};
}

BoundingBox into_input(BoundingBox box, Size2d image, const Inset& inset) {
  const Extent from = image, to = inset.size, corner = Size2d(inset.top, inset.left);
  for (double* x : {&box.left, &box.right}) *x = corner.width + *x * to.width / from.width;
  for (double* y : {&box.top, &box.bottom}) *y = corner.height + *y * to.height / from.height;
  return box;
}

BoundingBox out_of_input(BoundingBox box, Size2d image, const Inset& inset) {
  const Extent from = inset.size, to = image, corner = Size2d(inset.top, inset.left);
  for (double* x : {&box.left, &box.right}) *x = (*x - corner.width) * to.width / from.width;
  for (double* y : {&box.top, &box.bottom}) *y = (*y - corner.height) * to.height / from.height;
  return box;
}

BoundingBox clipped(BoundingBox box, const Inset& to) {
  const Extent size = to.size, corner = Size2d(to.top, to.left);
  for (double* x : {&box.left, &box.right})
    *x = std::clamp(*x, corner.width, corner.width + size.width);
  for (double* y : {&box.top, &box.bottom})
    *y = std::clamp(*y, corner.height, corner.height + size.height);
  return box;
}

Warp draw_crop(Size2d prepared, const Geometry& geometry, Generator& generator) {
  const Size2d size = geometry.size == Size2d() ? prepared : geometry.size;
  const Extent source = prepared;
  Extent box = size;
  if (geometry.zooms) {
    box.width *= std::pow(kLargestCropStretch, generator.uniform(-1, 1));
    // The area is a share of the largest box of that shape which fits, so no draw is rejected.
    const bool crops = geometry.resize == Resize::Crop;
    const double area = generator.uniform(crops ? kSmallestCropArea : kSmallestMaskCropArea, 1);
    const double scale = std::min(source.cover(box), crops ? HUGE_VAL : 1) * std::sqrt(area);
    box = {box.height * scale, box.width * scale};
  }
  const auto offset = [&](double room) {
    const double at = generator.uniform() * room;
    return geometry.zooms ? at : std::round(at);
  };
  const double top = offset(source.height - box.height);
  const double left = offset(source.width - box.width);
  return crop_warp(prepared, {left, top, left + box.width, top + box.height}, size);
}

}  // namespace linnet::data
