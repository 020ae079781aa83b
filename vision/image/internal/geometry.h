#pragma once

#include <linnet/transforms.h>

#include "vision/image/internal/resample.h"

namespace linnet::data {

inline constexpr std::int64_t kMosaicImages = 4;

inline bool mirrors(Augment augment) {
  return augment == Augment::Flips || augment == Augment::Photo || augment == Augment::Aerial;
}
/// Whether it varies the colours and, where the geometry allows, the crop.
inline bool jitters(Augment augment) {
  return augment == Augment::Jitter || augment == Augment::Photo || augment == Augment::Aerial;
}

/// Whether targets of this kind always move with the pixels. `Custom` ones may or may not.
inline bool is_spatial(TargetKind kind) {
  return kind == TargetKind::Mask || kind == TargetKind::Boxes;
}

/// The part of loading an image that is the same in every epoch, and so can be cached.
struct Geometry {
  explicit Geometry(const Preprocessing& preprocessing, Augment augment = Augment::None,
                    bool shuffled = false, TargetKind kind = TargetKind::Label,
                    const Transform& transform = {});
  bool operator==(const Geometry&) const = default;

  Size2d size;  ///< Zero keeps the image's own.
  bool grey;
  Resize resize;  ///< Never Auto.
  double crop_fraction;
  Interpolation interpolation;
  double tile_scale;
  bool own_crop = false;  ///< Whether the transform crops to `size`, in place of the preset.
  bool zooms;             ///< Whether the preset takes a crop of a random size.
  bool scenes;            ///< Whether the preset places the image by `RandomZoom` or `Mosaic`.
  bool random_crops;      ///< Whether a prepared image has yet to be given its final size.
  double detail = 0;      ///< For crops that zoom, the pixels to keep for each one of the input's.
};

/// Gives the `detail` at which only the smallest crops of this share of the area enlarge.
double detail_for_crops(double least_area);

/// What an image is scaled to cover, before its centre is taken.
Size2d least_before_crop(const Geometry& geometry);

/// Leads to the final size or, for random crops, to the whole image with enough detail for them.
Warp preparing_warp(Size2d source, const Geometry& geometry);
/// Turns colour grey if the input is grey, and applies `preparing_warp`.
Sample prepare_sample(Sample sample, const Geometry& geometry);
Image prepare(Image image, const Geometry& geometry);
/// Turns the image and the pictures grey, where they are RGB.
void make_grey(Sample& sample);

/// Where an image lies within the input, if it is padded or squashed.
struct Inset {
  Size2d size;
  std::int64_t top;
  std::int64_t left;
};
Inset inset_of(Size2d image, Size2d input, Resize resize);
BoundingBox box_of(const Inset& inset);

/// From the pixels of an image of this size to those of the input, and back.
BoundingBox into_input(BoundingBox box, Size2d image, const Inset& inset);
BoundingBox out_of_input(BoundingBox box, Size2d image, const Inset& inset);
/// Cut to the inset. It is empty if they do not meet.
BoundingBox clipped(BoundingBox box, const Inset& to);

/// Draws the presets' crop, from a prepared image to the final size.
Warp draw_crop(Size2d prepared, const Geometry& geometry, Generator& generator);

}  // namespace linnet::data
