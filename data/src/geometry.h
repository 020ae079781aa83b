#pragma once

#include <linnet/preprocessing.h>
#include <linnet/random.h>

#include "data/src/resample.h"

namespace linnet::data {

/// The part of loading an image that is the same in every epoch, and so can be cached.
struct Geometry {
  Geometry(const Preprocessing& preprocessing, Augment augment);
  bool operator==(const Geometry&) const = default;

  Size2d size;  ///< Zero keeps the image's own.
  bool grey;
  Resize resize;  ///< Never Auto.
  double crop_fraction;
  Interpolation interpolation;
  bool random_crops;
};

/// Gives the final size or, for random crops, the whole image with just enough detail for them.
Image prepare(Image image, const Geometry& geometry);

/// A part of an image and the size to give it.
struct Crop {
  /// Bilinear, as is usual for augmentation, which costs half as much as bicubic.
  Image apply(const Image& image) const {
    return resample(image, rows, columns, Interpolation::Bilinear);
  }

  Sampling rows;
  Sampling columns;
};

/// From a prepared image to the final size.
Crop draw_crop(Size2d prepared, const Geometry& geometry, Generator& generator);

}  // namespace linnet::data
