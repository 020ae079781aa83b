#pragma once

#include <linnet/sample.h>

namespace linnet::data {

/// Returns the warp that stretches the rectangle `part` of the source over an output of this size.
Warp crop_warp(Size2d source, const BoundingBox& part, Size2d size);

/// Returns the warp that stretches the whole source over the rectangle `part` of an output of this
/// size.
Warp placing_warp(Size2d source, const BoundingBox& part, Size2d size);

/// Returns the smallest axis-aligned box around the warped corners of `box`.
BoundingBox moved_box(BoundingBox box, const Warp& warp);

/// Returns the warped image. `warp.fill` is a fraction of the full scale of its 8 or 16 bits.
Image warp_image(const Image& image, const Warp& warp);
/// Returns the warped 8-bit mask, which takes the nearest pixel, or `kIgnoredPixel` outside the
/// source.
Image warp_mask(const Image& mask, const Warp& warp);
/// Warps one row-major plane of floats with bilinear interpolation.
void warp_plane(const float* in, Size2d size, const Warp& warp, float fill, float* out);

/// Returns a warped copy of the sample, without copying its image first.
Sample warped(const Sample& sample, const Warp& warp);

/// Refuses a field with a value for each pixel whose size is not the image's.
void check_field_sizes(const Sample& sample);

/// Returns the image's level at `share` of the way from black to white. For 16 bits, `range` sets
/// those two.
double level_at(const Image& image, LevelRange range, double share);

/// Calls `body(image)` for each `Picture` among the fields.
template <typename Body>
void for_each_picture(Fields& fields, const Body& body) {
  for (NamedField& each : fields) {
    if (auto* const picture = dynamic_cast<Picture*>(&each.field())) body(picture->image);
  }
}

}  // namespace linnet::data
