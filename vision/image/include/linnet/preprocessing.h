#pragma once

#include <linnet/image.h>
#include <linnet/tensor.h>

#include <optional>
#include <string_view>
#include <vector>

namespace linnet::data {

/// How an image is brought to the size of the model's input. Only `Crop` and `Tile` cut anything
/// off.
enum class Resize {
  Auto,    ///< Lets `open` choose from the data. Where nothing has chosen, it means `Crop`.
  Crop,    ///< Keeps the aspect ratio, scales to cover the input, and takes the centre.
  Squash,  ///< Stretches each axis to the input's size.
  Pad,     ///< Keeps the aspect ratio, scales to fit inside the input, and pads with black.
  /// Scales by `Preprocessing::tile_scale` and takes a window of the input's size: a random one
  /// when the loader shuffles, and otherwise the centre.
  Tile,
};

/// A ready-made augmentation. Masks and boxes move with the pixels. With boxes, every choice but
/// `None` zooms at random in place of cropping or shifting. For other transforms, see
/// `LoaderOptions::transform`.
enum class Augment {
  None,   ///< Leaves the images as they are.
  Flips,  ///< Flips horizontally. With `Resize::Crop`, it also shifts by up to 1/14 of each side.
  /// Flips horizontally, and varies brightness, contrast and saturation by up to 20%. With
  /// `Resize::Crop` or masks, it also takes random resized crops.
  Photo,
  /// Shifts as `Flips` does, but never flips, so it suits targets that depend on left and right.
  Shifts,
  Jitter,  ///< Varies colours and crops as `Photo` does, but never flips.
  /// Adds vertical flips and quarter turns to `Photo`, for images that have no up or down. An input
  /// that is not square gets only half turns.
  Aerial,
};

/// The levels of a 16-bit image that are mapped to 0 and 1 before normalisation. Levels outside the
/// range are clamped. It has no effect on 8-bit images.
struct LevelRange {
  int black = 0;  ///< The level that is mapped to 0.
  int white = 0;  ///< The level that is mapped to 1. The default, 0, stands for 65535.

  bool operator==(const LevelRange&) const = default;
};

/// How an image becomes a model's input: it is resized, scaled to [0, 1] and normalised. `open` and
/// `complete` choose each field that is left at its default from the data. Elsewhere such a field
/// leaves the image as it is.
struct Preprocessing {
  Size2d size = {};  ///< The input's height and width in pixels. Zero keeps the image's own size.
  /// The input's channels, or 0 for the image's own. With 3 a grey image is repeated, and with 1 a
  /// colour image is made grey. An image with bands must have exactly this many.
  int channels = 0;
  Resize resize = Resize::Auto;  ///< How the image is brought to `size`.
  /// The share of each side that `Resize::Crop` keeps, like timm's `crop_pct`: the image is first
  /// scaled to cover `size / crop_fraction`. It is from 0.01 to 1, and 0 stands for 1.
  double crop_fraction = 0;
  /// The filter that resizes the image. By default it is that of the pretrained weights, or else
  /// bicubic.
  std::optional<Interpolation> interpolation = {};
  /// The mean that is subtracted from values in [0, 1]: one for each channel, or one for all. Empty
  /// stands for 0.
  std::vector<double> mean = {};
  /// The standard deviation that values are divided by once `mean` is subtracted: one for each
  /// channel, or one for all. Empty stands for 1.
  std::vector<double> deviation = {};
  LevelRange range = {};  ///< The levels of a 16-bit image that count as black and white.
  /// The factor, up to 1, by which `Resize::Tile` scales the image before it takes a window. 0
  /// stands for 1.
  double tile_scale = 0;

  /// Returns `interpolation`, or bicubic if that is not set.
  Interpolation filter() const { return interpolation.value_or(Interpolation::Bicubic); }
  bool operator==(const Preprocessing&) const = default;
};

/// Resizes and normalises an image, and returns a model's input: float32 [1, C, H, W]. The values
/// are exactly those that a `Loader` without augmentation gives.
Tensor preprocess(const Image& image, const Preprocessing& preprocessing);

/// Converts a floating-point tensor [H, W] or [C, H, W] to an 8-bit image, with 0 as black and 1 as
/// white. Values outside that range are clamped, and NaN is black.
Image to_image(const Tensor& values);

///@{
/// Returns the enumerator's name in lower case, such as "squash", "photo" or "bicubic".
std::string_view to_string(Resize resize);
std::string_view to_string(Augment augment);
std::string_view to_string(Interpolation interpolation);
///@}
/// Parses "auto", "crop", "squash", "pad" or "tile". Any other name is an Error.
Resize parse_resize(std::string_view name);
/// Parses "none", "flips", "photo", "shifts", "jitter" or "aerial". Any other name is an Error.
Augment parse_augment(std::string_view name);
/// Parses "bilinear" or "bicubic". Any other name is an Error.
Interpolation parse_interpolation(std::string_view name);

}  // namespace linnet::data
