#pragma once

#include <linnet/preprocessing.h>
#include <linnet/random.h>

namespace linnet::data {

/// The part of loading an image that is the same in every epoch, and so can be cached.
struct Geometry {
  Geometry(const Preprocessing& preprocessing, Augment augment);
  bool operator==(const Geometry&) const = default;

  ImageSize size;  ///< Zero keeps the image's own.
  bool grey;
  Resize resize;  ///< Never Auto.
  double crop_fraction;
  Interpolation interpolation;
  bool random_crops;
};

/// Gives the final size or, for random crops, the whole image with just enough detail for them.
Image prepare(Image image, const Geometry& geometry);

/// A random part of a prepared image, at the final size.
Image random_crop(const Image& image, const Geometry& geometry, Generator& generator);

}  // namespace linnet::data
