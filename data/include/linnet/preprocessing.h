#pragma once

#include <linnet/image.h>
#include <linnet/tensor.h>

#include <string_view>
#include <vector>

namespace linnet::data {

/// How an image reaches the model's size. Only `Crop` ever cuts anything off.
enum class Resize {
  Auto,
  Crop,    ///< Keeps the shape and takes the centre.
  Squash,  ///< Stretches each axis.
  Pad,     ///< Keeps the shape and centres the image on black.
};

enum class Augment {
  None,
  Flips,  ///< Horizontal flips; with `Resize::Crop`, also shifts of up to 1/14 of each side.
  Photo,  ///< Horizontal flips and colour jitter; with `Resize::Crop`, also random resized crops.
};

/// How an image becomes a model's input. `open` and `complete` fill each field that is left at its
/// default from the data. Elsewhere such a field leaves the image as it is, and `Auto` crops.
struct Preprocessing {
  Size2d size = {};
  int channels = 0;  ///< 1 or 3. Grey is repeated to make colour; colour turns grey by its luma.
  Resize resize = Resize::Auto;
  double crop_fraction = 0;  ///< timm's crop_pct: `Crop` scales to size / crop_fraction first.
  Interpolation interpolation = Interpolation::Bicubic;
  std::vector<double> mean = {};  ///< Of values in [0, 1]: one for each channel, or one for all.
  std::vector<double> deviation = {};

  bool operator==(const Preprocessing&) const = default;
};

/// Float32 [1, C, H, W]: the very values that a loader without augmentation gives.
Tensor preprocess(const Image& image, const Preprocessing& preprocessing);

/// An 8-bit image of floating-point values [H, W], [1, H, W] or [3, H, W], from black at 0 to white
/// at 1. Values outside that range are clamped, and NaN is black.
Image to_image(const Tensor& values);

// Lower-case names, such as "squash", "photo" and "bicubic". An unknown name is an Error.
std::string_view to_string(Resize resize);
std::string_view to_string(Augment augment);
std::string_view to_string(Interpolation interpolation);
Resize parse_resize(std::string_view name);
Augment parse_augment(std::string_view name);
Interpolation parse_interpolation(std::string_view name);

}  // namespace linnet::data
