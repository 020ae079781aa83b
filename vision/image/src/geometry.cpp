#include "vision/image/internal/geometry.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

constexpr double kSmallestCropArea = 0.35;
constexpr double kSmallestMaskCropArea = 0.6;
constexpr double kLargestCropStretch = 4.0 / 3;
/// Pixels kept along each axis, as a multiple of the final size. Only the smallest crops enlarge.
constexpr double kCropDetail = 1.5;
constexpr double kSceneDetail = 1.25;

/// A size that need not be whole.
struct Extent {
  Extent(double rows, double columns) : height(rows), width(columns) {}
  Extent(Size2d size) : Extent(static_cast<double>(size.height), static_cast<double>(size.width)) {}

  /// Halves go to the even neighbour, as in timm.
  Size2d divided_by(double ratio) const {
    return {std::max(1LL, std::llrint(height / ratio)), std::max(1LL, std::llrint(width / ratio))};
  }
  /// What to divide by to just cover, or just fit inside, `other`.
  double cover(Extent other) const { return std::min(height / other.height, width / other.width); }
  double fit(Extent other) const { return std::max(height / other.height, width / other.width); }

  double height;
  double width;
};

Image sampled(const Image& image, Sampling rows, Sampling columns, const Geometry& geometry) {
  return geometry.is_mask ? sample_nearest(image, rows, columns)
                          : resample(image, rows, columns, geometry.interpolation);
}

Image resized(const Image& image, Size2d size, const Geometry& geometry) {
  if (!geometry.is_mask) return resize(image, size, geometry.interpolation);
  const Extent source = image.size();
  return sample_nearest(image, Sampling::over(0, source.height, size.height),
                        Sampling::over(0, source.width, size.width));
}

/// An image too small for one tile is stretched to fill it.
Size2d size_before_tiling(Size2d source, const Geometry& geometry) {
  const Size2d scaled = Extent(source).divided_by(1 / geometry.tile_scale);
  return {std::max(scaled.height, geometry.size.height),
          std::max(scaled.width, geometry.size.width)};
}

/// The size to which timm scales an image before it takes the centre.
Size2d size_before_crop(Size2d source, const Geometry& geometry) {
  const Extent least = least_before_crop(geometry);
  if (least.height != least.width) return Extent(source).divided_by(Extent(source).cover(least));
  const auto side = static_cast<std::int64_t>(least.height);
  const std::int64_t shorter = std::min(source.height, source.width);
  return {side * source.height / shorter, side * source.width / shorter};
}

/// Computes only the pixels that the crop keeps.
Image crop_centre(Image image, Size2d scaled, const Geometry& geometry) {
  if (scaled == image.size() && scaled == geometry.size) return image;
  const auto middle = [](std::int64_t source, std::int64_t whole, std::int64_t kept) {
    const double step = static_cast<double>(source) / static_cast<double>(whole);
    return Sampling{std::rint(static_cast<double>(whole - kept) / 2) * step, step, kept};
  };
  return sampled(image, middle(image.height(), scaled.height, geometry.size.height),
                 middle(image.width(), scaled.width, geometry.size.width), geometry);
}

Image pad_with_black(const Image& image, const Geometry& geometry) {
  const Inset inset = inset_of(image.size(), geometry.size, Resize::Pad);
  const Image inner = resized(image, inset.size, geometry);
  Image padded(geometry.size, image.channels(), image.bits());
  if (geometry.is_mask) std::ranges::fill(padded.values(), kIgnoredPixel);
  paste(inner, inset.top, inset.left, padded);
  return padded;
}

Image shrink_for_crops(Image image, const Geometry& geometry) {
  const Extent source = image.size();
  const double excess = source.cover(geometry.size) / kCropDetail;
  if (excess <= 1) return image;
  return resized(image, source.divided_by(excess), geometry);
}

Image shrink_for_scenes(const Image& image, const Geometry& geometry) {
  const Size2d inner = inset_of(image.size(), geometry.size, geometry.resize).size;
  const double excess = Extent(image.size()).cover(inner) / kSceneDetail;
  return excess <= 1 ? image : resized(image, Extent(image.size()).divided_by(excess), geometry);
}

}  // namespace

Geometry::Geometry(const Preprocessing& preprocessing, Augment augment, bool shuffled,
                   TargetKind kind)
    : size(preprocessing.size),
      grey(preprocessing.channels == 1),
      resize(preprocessing.resize == Resize::Auto ? Resize::Crop : preprocessing.resize),
      crop_fraction(preprocessing.crop_fraction == 0 ? 1 : preprocessing.crop_fraction),
      interpolation(preprocessing.filter()),
      tile_scale(preprocessing.tile_scale == 0 ? 1 : preprocessing.tile_scale),
      zooms(jitters(augment) && (resize == Resize::Crop || kind == TargetKind::Mask)),
      scenes(kind == TargetKind::Boxes && augment != Augment::None),
      random_crops(zooms || scenes || (shuffled && resize == Resize::Tile)) {}

Geometry Geometry::of_mask() const {
  Geometry geometry = *this;
  geometry.is_mask = true;
  return geometry;
}

Size2d least_before_crop(const Geometry& geometry) {
  const Extent target = geometry.size;
  return {static_cast<std::int64_t>(target.height / geometry.crop_fraction),
          static_cast<std::int64_t>(target.width / geometry.crop_fraction)};
}

Image prepare(Image image, const Geometry& geometry) {
  if (geometry.grey) image = to_grey(std::move(image));
  if (geometry.size == Size2d()) return image;
  if (geometry.scenes) return shrink_for_scenes(image, geometry);
  if (geometry.resize == Resize::Pad) return pad_with_black(image, geometry);
  if (geometry.resize == Resize::Squash) return resized(image, geometry.size, geometry);
  const bool tiles = geometry.resize == Resize::Tile;
  const Size2d scaled = (tiles ? size_before_tiling : size_before_crop)(image.size(), geometry);
  if (!geometry.random_crops) return crop_centre(std::move(image), scaled, geometry);
  return tiles ? resized(image, scaled, geometry) : shrink_for_crops(std::move(image), geometry);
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

Crop draw_crop(Size2d prepared, const Geometry& geometry, Generator& generator) {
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
  return {Sampling::over(top, box.height, size.height),
          Sampling::over(left, box.width, size.width)};
}

}  // namespace linnet::data
