#pragma once

#include <linnet/transforms.h>

#include "vision/image/internal/resample.h"

namespace linnet::data {

inline constexpr std::int64_t kMosaicImages = 4;

inline bool mirrors(Augment augment) {
  return augment == Augment::Flips || augment == Augment::Photo || augment == Augment::Aerial;
}
/// Returns whether the augmentation varies the colours and, where the geometry allows, the crop.
inline bool jitters(Augment augment) {
  return augment == Augment::Jitter || augment == Augment::Photo || augment == Augment::Aerial;
}

/// Returns whether targets of this kind always move with the pixels. `Custom` ones may or may not.
inline bool is_spatial(TargetKind kind) {
  return kind == TargetKind::Mask || kind == TargetKind::Boxes;
}

/// The resizing of an image that is the same in every epoch, so that its result can be cached. That
/// result is called the prepared image.
struct Geometry {
  explicit Geometry(const Preprocessing& preprocessing, Augment augment = Augment::None,
                    bool shuffled = false, TargetKind kind = TargetKind::Label,
                    const Transform& transform = {});
  bool operator==(const Geometry&) const = default;

  Size2d size;  ///< The input's size, or zero to keep the image's own.
  bool grey;
  Resize resize;  ///< How the image is resized, which is never `Auto`.
  double crop_fraction;
  Interpolation interpolation;
  double tile_scale;
  /// Whether the caller's transform crops to `size`, in place of the crop of the `Augment`.
  bool own_crop = false;
  bool zooms;         ///< Whether the `Augment` takes a crop of a random size.
  bool scenes;        ///< Whether the `Augment` places the image with `RandomZoom` or `Mosaic`.
  bool random_crops;  ///< Whether a prepared image still has to be cropped to its final size.
  /// For crops that zoom, how many pixels to keep along an axis for each pixel of the input.
  double detail = 0;
};

/// Returns the `Geometry::detail` that suits crops down to this share of the image's area, so that
/// only the smallest of them have to be enlarged.
double detail_for_crops(double least_area);

/// Returns the size that `Resize::Crop` scales an image to cover before it takes the centre.
Size2d least_before_crop(const Geometry& geometry);

/// Returns the warp that makes the prepared image. That has the final size or, if a random crop
/// follows, shows the whole image with enough detail for the crop.
Warp preparing_warp(Size2d source, const Geometry& geometry);
/// Makes a colour sample grey if the input is grey, and applies `preparing_warp`.
Sample prepare_sample(Sample sample, const Geometry& geometry);
Image prepare(Image image, const Geometry& geometry);
/// Turns the image and the pictures grey, where they are RGB.
void make_grey(Sample& sample);

/// A rectangle of whole pixels, such as where a padded or squashed image lies within the input.
struct Inset {
  Size2d size;
  std::int64_t top;
  std::int64_t left;
};
Inset inset_of(Size2d image, Size2d input, Resize resize);
BoundingBox box_of(const Inset& inset);

/// These map a box from the pixels of an image of this size to those of the input, and back.
BoundingBox into_input(BoundingBox box, Size2d image, const Inset& inset);
BoundingBox out_of_input(BoundingBox box, Size2d image, const Inset& inset);
/// Returns the box clipped to a rectangle. The result has no area if the two do not meet.
BoundingBox clipped(BoundingBox box, const Inset& to);

/// Draws the random crop of an `Augment`, as a warp from a prepared image to the final size.
Warp draw_crop(Size2d prepared, const Geometry& geometry, Generator& generator);

}  // namespace linnet::data
