#pragma once

#include <linnet/preprocessing.h>
#include <linnet/random.h>

#include <linnet/targets.h>
#include "vision/image/internal/resample.h"

namespace linnet::data {

inline bool mirrors(Augment augment) {
  return augment == Augment::Flips || augment == Augment::Photo;
}
/// Whether it varies the colours and, where the geometry allows, the crop.
inline bool jitters(Augment augment) {
  return augment == Augment::Jitter || augment == Augment::Photo;
}

/// Whether targets of this kind move with the pixels.
inline bool is_spatial(TargetKind kind) {
  return kind == TargetKind::Mask || kind == TargetKind::Boxes;
}

/// The part of loading an image that is the same in every epoch, and so can be cached.
struct Geometry {
  explicit Geometry(const Preprocessing& preprocessing, Augment augment = Augment::None,
                    bool shuffled = false, TargetKind kind = TargetKind::Label);
  bool operator==(const Geometry&) const = default;

  /// The same for the image's mask, which is never interpolated, and is padded as ignored.
  Geometry of_mask() const;

  Size2d size;  ///< Zero keeps the image's own.
  bool grey;
  Resize resize;  ///< Never Auto.
  double crop_fraction;
  Interpolation interpolation;
  double tile_scale;
  bool zooms;   ///< Whether a random crop is also of a random size.
  bool scenes;  ///< Whether the image is to be placed by `compose_scene`.
  bool random_crops;
  bool is_mask = false;
};

/// What an image is scaled to cover, before its centre is taken.
Size2d least_before_crop(const Geometry& geometry);

/// Gives the final size or, for random crops, the whole image with just enough detail for them.
Image prepare(Image image, const Geometry& geometry);

/// A part of an image and the size to give it.
struct Crop {
  /// Bilinear, as is usual for augmentation, which costs half as much as bicubic.
  Image apply(const Image& image) const {
    return resample(image, rows, columns, Interpolation::Bilinear);
  }

  Image apply_to_mask(const Image& mask) const { return sample_nearest(mask, rows, columns); }

  Sampling rows;
  Sampling columns;
};

/// Where an image lies within the input, if it is padded or squashed.
struct Inset {
  Size2d size;
  std::int64_t top;
  std::int64_t left;
};
Inset inset_of(Size2d image, Size2d input, Resize resize);

/// From the pixels of an image of this size to those of the input, and back.
BoundingBox into_input(BoundingBox box, Size2d image, const Inset& inset);
BoundingBox out_of_input(BoundingBox box, Size2d image, const Inset& inset);
/// Cut to the inset. It is empty if they do not meet.
BoundingBox clipped(BoundingBox box, const Inset& to);

/// From a prepared image to the final size.
Crop draw_crop(Size2d prepared, const Geometry& geometry, Generator& generator);

}  // namespace linnet::data
