#pragma once

#include <linnet/sample.h>

namespace linnet::data {

/// Gives the warp that stretches this part of the source over an output of this size.
Warp crop_warp(Size2d source, const BoundingBox& part, Size2d size);

/// Gives the warp that stretches the whole source over this part of an output of this size.
Warp placing_warp(Size2d source, const BoundingBox& part, Size2d size);

/// Gives the smallest upright box around the moved corners.
BoundingBox moved_box(BoundingBox box, const Warp& warp);

/// `warp.fill` counts as a share of the image's whole scale.
Image warp_image(const Image& image, const Warp& warp);
/// Takes the nearest pixel of 8-bit grey, or `kIgnoredPixel` outside it.
Image warp_mask(const Image& mask, const Warp& warp);
/// Interpolates one row-major plane bilinearly.
void warp_plane(const float* in, Size2d size, const Warp& warp, float fill, float* out);

/// Gives a warped copy of the sample, without copying its image first.
Sample warped(const Sample& sample, const Warp& warp);

/// Refuses a field with a value for each pixel whose size is not the image's.
void check_field_sizes(const Sample& sample);

/// Gives the image's level for a share of the way from black to white, which `range` may set.
double level_at(const Image& image, LevelRange range, double share);

/// Calls `body(image)` for each `Picture` among the fields.
template <typename Body>
void for_each_picture(Fields& fields, const Body& body) {
  for (NamedField& each : fields) {
    if (auto* const picture = dynamic_cast<Picture*>(&each.field())) body(picture->image);
  }
}

}  // namespace linnet::data
