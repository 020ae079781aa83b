#pragma once

#include <linnet/image.h>
#include <linnet/tensor.h>

#include <optional>
#include <string_view>
#include <vector>

namespace linnet::data {

/// How an image reaches the model's size. Only `Crop` and `Tile` ever cut anything off.
enum class Resize {
  Auto,
  Crop,    ///< Keeps the shape and takes the centre.
  Squash,  ///< Stretches each axis.
  Pad,     ///< Keeps the shape and centres the image on black.
  Tile,    ///< Scales by `tile_scale` and takes a window: any when shuffling, or else the centre.
};

enum class Augment {
  None,
  Flips,   ///< Horizontal flips; with `Resize::Crop`, also shifts of up to 1/14 of each side.
  Photo,   ///< Horizontal flips and colour jitter; with `Resize::Crop` or masks, also random crops.
  Shifts,  ///< As `Flips`, but without the flips, which change any target that depends on left and
           ///< right.
  Jitter,  ///< As `Photo`, but without the flips.
  /// As `Photo`, with vertical flips and quarter turns, for images that have no up or down. An
  /// input that is not square gets only half turns.
  Aerial,
};

/// The levels of a 16-bit image that stand for 0 and 1. Those beyond them are clamped.
struct LevelRange {
  int black = 0;
  int white = 0;  ///< 0 is 65535.

  bool operator==(const LevelRange&) const = default;
};

/// How an image becomes a model's input. `open` and `complete` fill each field that is left at its
/// default from the data. Elsewhere such a field leaves the image as it is, and `Auto` crops.
struct Preprocessing {
  Size2d size = {};
  int channels = 0;  ///< Grey is repeated for 3, and colour turns grey for 1. Bands must match.
  Resize resize = Resize::Auto;
  double crop_fraction = 0;  ///< timm's crop_pct: `Crop` scales to size / crop_fraction first.
  std::optional<Interpolation> interpolation = {};  ///< Bicubic, unless the weights say otherwise.
  std::vector<double> mean = {};  ///< Of values in [0, 1]: one for each channel, or one for all.
  std::vector<double> deviation = {};
  LevelRange range = {};
  double tile_scale = 0;  ///< Input pixels for each of the image's, up to 1.

  /// The filter that resizes the images.
  Interpolation filter() const { return interpolation.value_or(Interpolation::Bicubic); }
  bool operator==(const Preprocessing&) const = default;
};

/// Float32 [1, C, H, W]: the very values that a loader without augmentation gives.
Tensor preprocess(const Image& image, const Preprocessing& preprocessing);

/// An 8-bit image of floating-point values [H, W] or [C, H, W], from black at 0 to white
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
