#pragma once

#include <linnet/random.h>
#include <linnet/sample.h>

#include <concepts>
#include <functional>
#include <initializer_list>
#include <utility>
#include <vector>

namespace linnet::data {

namespace detail {

struct TransformStep {
  std::function<void(Sample&, Generator&)> edit = {};
  /// If set, it returns what `edit` would make of a copy of the sample, without the cost of copying
  /// first.
  std::function<Sample(const Sample&, Generator&)> make = {};
  Size2d crop = {};  ///< The output size of a step that is a random crop, and otherwise zero.
  /// For a crop that zooms, how many source pixels it can use for each output pixel along an axis.
  double detail = 0;
};

struct TransformAccess;

}  // namespace detail

/// An augmentation: a change to a sample, usually a random one. A loader calls it from several
/// threads at once. Take all randomness from the generator, so that a seed repeats the run.
class Transform {
 public:
  /// Makes an empty transform, which changes nothing and is false as a bool.
  Transform() = default;
  /// Makes an empty transform, so that `nullptr` means no transform.
  Transform(std::nullptr_t) {}
  /// Wraps a callable that edits `(Sample&, Generator&)` or `(Image&, Generator&)` in place.
  /// Targets cannot follow an edit of the `Image` alone, so with masks, boxes or points that kind
  /// must not move any pixel.
  template <typename F>
  requires(!std::derived_from<F, Transform> &&
           (std::invocable<F&, Image&, Generator&> || std::invocable<F&, Sample&, Generator&>))
      Transform(F function) {
    if constexpr (std::invocable<F&, Image&, Generator&>) {
      add_image_edit(std::move(function));
    } else {
      add_edit(std::move(function));
    }
  }

  /// Returns whether the transform has any step.
  explicit operator bool() const { return !steps_.empty(); }
  /// Transforms a sample in place, moving its inputs and targets with the pixels.
  void operator()(Sample& sample, Generator& generator) const;
  /// Transforms an image in place.
  void operator()(Image& image, Generator& generator) const;

 protected:
  /// Appends a step to the transform. A derived class calls it in its constructor.
  void add_edit(std::function<void(Sample&, Generator&)> edit);

 private:
  friend struct detail::TransformAccess;

  void add_image_edit(std::function<void(Image&, Generator&)> edit);

  std::vector<detail::TransformStep> steps_;
};

/// A range from which a transform draws a random value. One number x converts to the range from -x
/// to x.
struct Interval {
  /// Makes the range from `-most` to `most`.
  constexpr Interval(double most = 0) : low(-most), high(most) {}
  /// Makes the range from `least` to `most`.
  constexpr Interval(double least, double most) : low(least), high(most) {}

  double low;   ///< The least value.
  double high;  ///< The greatest value.
};

/// Applies several transforms one after another, like torchvision's `Compose`.
struct Compose : Transform {
  ///@{
  /// Takes the transforms in the order in which to apply them.
  explicit Compose(const std::vector<Transform>& transforms);
  Compose(std::initializer_list<Transform> transforms) : Compose(std::vector(transforms)) {}
  ///@}
};

/// Applies another transform to a random share of the samples.
struct RandomApply : Transform {
  /// Applies `transform` with probability `p`.
  explicit RandomApply(Transform transform, double p = 0.5);
};

// These move every field with the pixels.

/// The options of `RandomResizedCrop`, with torchvision's defaults.
struct ResizedCropOptions {
  Interval scale = {0.08, 1};           ///< The range of the crop's share of the image's area.
  Interval ratio = {3.0 / 4, 4.0 / 3};  ///< The range of the crop's width over its height.
  Interpolation interpolation = Interpolation::Bilinear;  ///< The filter that resizes the crop.
};

/// Crops a region of random area and aspect ratio, and resizes it. If ten draws do not fit in the
/// image, it takes the largest central region of an allowed aspect ratio. Targets move with the
/// pixels.
struct RandomResizedCrop : Transform {
  /// Resizes each crop to `size` pixels.
  explicit RandomResizedCrop(Size2d size, const ResizedCropOptions& options = {});
};

/// The options of `RandomCrop`.
struct CropOptions {
  /// The rows and columns of padding that are added on each side before cropping.
  Size2d padding = {};
  /// Whether to pad an image that is smaller than the crop. Otherwise such an image is an Error.
  bool pad_if_needed = false;
  double fill = 0;  ///< The padding's level, from 0 for black to 1 for white.
};

/// Crops a window of a fixed size at a random place. Targets move with the pixels.
struct RandomCrop : Transform {
  /// Crops a window of `size` pixels.
  explicit RandomCrop(Size2d size, const CropOptions& options = {});
};

/// Mirrors left and right at random. Targets move with the pixels.
struct RandomHorizontalFlip : Transform {
  /// Flips with probability `p`.
  explicit RandomHorizontalFlip(double p = 0.5);
};

/// Mirrors top and bottom at random. Targets move with the pixels.
struct RandomVerticalFlip : Transform {
  /// Flips with probability `p`.
  explicit RandomVerticalFlip(double p = 0.5);
};

/// Rotates by 0, 90, 180 or 270 degrees. An image that is not square rotates only by 0 or 180, so
/// that it keeps its size. Targets move with the pixels.
struct RandomQuarterTurn : Transform {
  /// Gives each possible rotation the same probability.
  RandomQuarterTurn();
};

/// Translates by a random whole number of pixels along each axis, and keeps the size. Targets move
/// with the pixels.
struct RandomShift : Transform {
  /// Shifts by up to `fraction` of each side, either way. New pixels get the level `fill`, from 0
  /// for black to 1 for white.
  explicit RandomShift(double fraction = 1.0 / 14, double fill = 0);
};

/// The options of `RandomAffine`. The defaults change nothing.
struct AffineOptions {
  /// A fraction of the image's width, and a fraction of its height.
  struct Shares {
    /// Uses one fraction for both axes.
    constexpr Shares(double both = 0) : x(both), y(both) {}
    /// Takes the fraction of the width, and then that of the height.
    constexpr Shares(double across, double down) : x(across), y(down) {}
    double x;  ///< The fraction of the width.
    double y;  ///< The fraction of the height.
  };

  Interval degrees = {};    ///< The range of the clockwise rotation, in degrees.
  Shares translate = {};    ///< The largest shift either way, as fractions of the width and height.
  Interval scale = {1, 1};  ///< The range of the factor by which the image is enlarged.
  Interval shear = {};      ///< The range of the shear along x, in degrees.
  double fill = 0;          ///< The level of pixels from outside the image: 0 black, 1 white.
};

/// Shears, rotates and scales about the image's centre, and then translates, all at random. The
/// size stays the same, and targets move with the pixels.
struct RandomAffine : Transform {
  /// Takes the ranges to draw from, as in `RandomAffine({.degrees = 15, .translate = 0.1})`.
  explicit RandomAffine(const AffineOptions& options);
};

/// The options of `RandomZoom` and `Mosaic`.
struct ZoomOptions {
  /// The range of the zoom, where 1 is the size at which the image just fits the canvas.
  Interval zoom = {0.7, 1.35};
  /// The largest shift beyond the random placement, as a fraction of each side.
  double shift = 0.08;
  /// Whether to keep the aspect ratio, as `Resize::Pad` does. Otherwise the image is stretched, as
  /// by `Resize::Squash`.
  bool keep_shape = true;
};

/// Places the image on a black canvas at a random zoom and position, as is usual in training
/// detectors. Targets move with the pixels.
struct RandomZoom : Transform {
  /// Uses a canvas of `size` pixels. A size of zero stands for the image's own.
  explicit RandomZoom(Size2d size, const ZoomOptions& options = {});
};

/// The mosaic augmentation for detectors, which joins four samples in one image. It cuts a canvas
/// into four parts at a random point, and zooms the sample into the largest. Every field must be
/// `Boxes`.
struct Mosaic : Transform {
  /// Uses a canvas of `size` pixels, and calls `other` for each of the three other samples. A size
  /// of zero stands for the image's own.
  Mosaic(Size2d size, std::function<Sample(Generator&)> other,
         const ZoomOptions& options = {.zoom = {0.55, 1.25}, .shift = 0});
};

// These change the image, and each `Picture` among the inputs in the same way. No target changes.

/// The options of `ColorJitter`. For a strength x, a factor is drawn from 1 - x to 1 + x, but is
/// never negative. The defaults change nothing.
struct JitterOptions {
  double brightness = 0;  ///< The strength with which the brightness varies.
  double contrast = 0;    ///< The strength with which the contrast varies.
  double saturation = 0;  ///< The strength with which the saturation of an RGB image varies.
  /// The largest shift of an RGB image's hue either way, in turns of the colour wheel, up to 0.5.
  double hue = 0;
};

/// Varies the brightness, contrast and saturation in one pass, and then the hue. It changes each
/// `Picture` among the inputs in the same way, and no target.
struct ColorJitter : Transform {
  /// Takes the strengths, as in `ColorJitter({.brightness = 0.2, .contrast = 0.2})`.
  explicit ColorJitter(const JitterOptions& options);
};

/// Blurs with a Gaussian kernel, reflecting the image at its edges. It blurs each `Picture` among
/// the inputs too, and no target.
struct GaussianBlur : Transform {
  /// Takes the kernel's sides, which must be odd, and the range of the standard deviation in
  /// pixels. A single number for `sigma` is used for every image.
  explicit GaussianBlur(Size2d kernel_size, Interval sigma = {0.1, 2});
};

/// The options of `RandomErasing`.
struct ErasingOptions {
  double p = 0.5;                 ///< The probability of erasing anything.
  Interval scale = {0.02, 0.33};  ///< The range of the rectangle's share of the image's area.
  Interval ratio = {0.3, 3.3};    ///< The range of the rectangle's height over its width.
  double value = 0;               ///< The level to paint, before normalisation: 0 black, 1 white.
  bool noise = false;             ///< Whether to paint uniform noise instead of `value`.
};

/// Paints over a random rectangle of the image, and of each `Picture` among the inputs. No target
/// changes.
struct RandomErasing : Transform {
  /// Takes the probability, the rectangle's size and what to paint.
  explicit RandomErasing(const ErasingOptions& options = {});
};

}  // namespace linnet::data
