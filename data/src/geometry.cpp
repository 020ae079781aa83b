#include "data/src/geometry.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/src/pixels.h"

namespace linnet::data {
namespace {

constexpr double kSmallestCropArea = 0.35;
constexpr double kLargestCropStretch = 4.0 / 3;
/// Pixels kept along each axis, as a multiple of the final size. Only the smallest crops enlarge.
constexpr double kCropDetail = 1.5;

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

/// The size to which timm scales an image before it takes the centre.
Size2d size_before_crop(Size2d source, const Geometry& geometry) {
  const Extent target = geometry.size;
  const Extent least(std::floor(target.height / geometry.crop_fraction),
                     std::floor(target.width / geometry.crop_fraction));
  if (least.height != least.width) return Extent(source).divided_by(Extent(source).cover(least));
  const auto side = static_cast<std::int64_t>(least.height);
  const std::int64_t shorter = std::min(source.height, source.width);
  return {side * source.height / shorter, side * source.width / shorter};
}

/// Computes only the pixels that the crop keeps.
Image crop_centre(Image image, const Geometry& geometry) {
  const Size2d scaled = size_before_crop(image.size(), geometry);
  if (scaled == image.size() && scaled == geometry.size) return image;
  const auto middle = [](std::int64_t source, std::int64_t whole, std::int64_t kept) {
    const double step = static_cast<double>(source) / static_cast<double>(whole);
    return Sampling{std::rint(static_cast<double>(whole - kept) / 2) * step, step, kept};
  };
  return resample(image, middle(image.height(), scaled.height, geometry.size.height),
                  middle(image.width(), scaled.width, geometry.size.width), geometry.interpolation);
}

Image pad_with_black(const Image& image, const Geometry& geometry) {
  const Extent source = image.size();
  const Image inner =
      resize(image, source.divided_by(source.fit(geometry.size)), geometry.interpolation);
  Image padded(geometry.size, image.channels(), image.bits());
  const std::int64_t top = (padded.height() - inner.height()) / 2;
  const std::int64_t left = (padded.width() - inner.width()) / 2;
  const std::int64_t row = inner.width() * image.channels();
  with_value_type(image, [&]<typename T>(T) {
    for (std::int64_t y = 0; y < inner.height(); ++y) {
      std::copy_n(&inner.values<T>()[y * row], row,
                  &padded.values<T>()[((top + y) * padded.width() + left) * image.channels()]);
    }
  });
  return padded;
}

Image shrink_for_crops(Image image, const Geometry& geometry) {
  const Extent source = image.size();
  const double excess = source.cover(geometry.size) / kCropDetail;
  if (excess <= 1) return image;
  return resize(image, source.divided_by(excess), geometry.interpolation);
}

}  // namespace

Geometry::Geometry(const Preprocessing& preprocessing, Augment augment)
    : size(preprocessing.size),
      grey(preprocessing.channels == 1),
      resize(preprocessing.resize == Resize::Auto ? Resize::Crop : preprocessing.resize),
      crop_fraction(preprocessing.crop_fraction == 0 ? 1 : preprocessing.crop_fraction),
      interpolation(preprocessing.interpolation),
      random_crops(augment == Augment::Photo && resize == Resize::Crop) {}

Image prepare(Image image, const Geometry& geometry) {
  if (geometry.grey) image = to_grey(std::move(image));
  if (geometry.size == Size2d()) return image;
  if (geometry.random_crops) return shrink_for_crops(std::move(image), geometry);
  if (geometry.resize == Resize::Crop) return crop_centre(std::move(image), geometry);
  if (geometry.resize == Resize::Pad) return pad_with_black(image, geometry);
  return resize(image, geometry.size, geometry.interpolation);
}

Crop draw_crop(Size2d prepared, const Geometry& geometry, Generator& generator) {
  const Size2d size = geometry.size == Size2d() ? prepared : geometry.size;
  const Extent source = prepared;
  Extent box = size;
  box.width *= std::pow(kLargestCropStretch, generator.uniform(-1, 1));
  // The area is a share of the largest box of that shape which fits, so no draw is rejected.
  const double scale = source.cover(box) * std::sqrt(generator.uniform(kSmallestCropArea, 1));
  box = {box.height * scale, box.width * scale};
  const double top = generator.uniform() * (source.height - box.height);
  const double left = generator.uniform() * (source.width - box.width);
  return {Sampling::over(top, box.height, size.height),
          Sampling::over(left, box.width, size.width)};
}

}  // namespace linnet::data
