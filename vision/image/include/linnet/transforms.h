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
  /// If set, this gives what `edit` would make of a copy, and saves that copy.
  std::function<Sample(const Sample&, Generator&)> make = {};
  Size2d crop = {};   ///< A random crop always gives this size.
  double detail = 0;  ///< A crop that zooms can use this many pixels for each one that it gives.
};

struct TransformAccess;

}  // namespace detail

/// A change to a sample, usually a random one. A loader calls it from several threads at once, and
/// all of its randomness should come from the generator.
class Transform {
 public:
  /// Makes a transform that changes nothing, and is false as a bool.
  Transform() = default;
  Transform(std::nullptr_t) {}
  /// Wraps a callable of `(Sample&, Generator&)` or of `(Image&, Generator&)`. No field follows the
  /// second kind, so with masks, boxes or points it must not move any pixel.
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

  explicit operator bool() const { return !steps_.empty(); }
  /// Changes the sample, or an image that has no fields, in place.
  void operator()(Sample& sample, Generator& generator) const;
  void operator()(Image& image, Generator& generator) const;

 protected:
  void add_edit(std::function<void(Sample&, Generator&)> edit);

 private:
  friend struct detail::TransformAccess;

  void add_image_edit(std::function<void(Image&, Generator&)> edit);

  std::vector<detail::TransformStep> steps_;
};

/// The least and the greatest value of a random draw. One number x means from -x to x.
struct Interval {
  constexpr Interval(double most = 0) : low(-most), high(most) {}
  constexpr Interval(double least, double most) : low(least), high(most) {}

  double low;
  double high;
};

/// Applies the transforms one after another.
struct Compose : Transform {
  explicit Compose(const std::vector<Transform>& transforms);
  Compose(std::initializer_list<Transform> transforms) : Compose(std::vector(transforms)) {}
};

/// Applies the transform with probability `p`.
struct RandomApply : Transform {
  explicit RandomApply(Transform transform, double p = 0.5);
};

// These move every field with the pixels.

struct ResizedCropOptions {
  Interval scale = {0.08, 1};           ///< The crop's share of the image's area.
  Interval ratio = {3.0 / 4, 4.0 / 3};  ///< The crop's width over its height.
  Interpolation interpolation = Interpolation::Bilinear;
};

/// Cuts out a part of random area and shape, and resizes it to `size`. If ten draws do not fit, it
/// takes the largest central part of an allowed shape.
struct RandomResizedCrop : Transform {
  explicit RandomResizedCrop(Size2d size, const ResizedCropOptions& options = {});
};

struct CropOptions {
  Size2d padding = {};         ///< The rows and columns that are first added on each side.
  bool pad_if_needed = false;  ///< Whether to pad an image that is too small, or to refuse it.
  double fill = 0;             ///< The padding's level: 0 black, 1 white.
};

/// Cuts out a window of this size at a random place.
struct RandomCrop : Transform {
  explicit RandomCrop(Size2d size, const CropOptions& options = {});
};

/// Mirrors left and right with probability `p`.
struct RandomHorizontalFlip : Transform {
  explicit RandomHorizontalFlip(double p = 0.5);
};

/// Mirrors top and bottom with probability `p`.
struct RandomVerticalFlip : Transform {
  explicit RandomVerticalFlip(double p = 0.5);
};

/// Turns by 0, 90, 180 or 270 degrees. An image that is not square turns only by 0 or 180, so that
/// it keeps its size.
struct RandomQuarterTurn : Transform {
  RandomQuarterTurn();
};

/// Shifts by whole pixels, up to `fraction` of each side, over the level `fill`: 0 black, 1 white.
struct RandomShift : Transform {
  explicit RandomShift(double fraction = 1.0 / 14, double fill = 0);
};

struct AffineOptions {
  /// Shares of the width and of the height. One number means both.
  struct Shares {
    constexpr Shares(double both = 0) : x(both), y(both) {}
    constexpr Shares(double across, double down) : x(across), y(down) {}
    double x;
    double y;
  };

  Interval degrees = {};    ///< The angle of rotation, clockwise.
  Shares translate = {};    ///< The largest shift either way.
  Interval scale = {1, 1};  ///< The factor by which the picture grows.
  Interval shear = {};      ///< The angle of a shear along x, in degrees.
  double fill = 0;          ///< The level of pixels from outside the image: 0 black, 1 white.
};

/// Shears, rotates and scales about the centre, and then shifts. The size stays as it is.
struct RandomAffine : Transform {
  explicit RandomAffine(const AffineOptions& options);
};

struct ZoomOptions {
  Interval zoom = {0.7, 1.35};  ///< The factor on the size at which the image just fits.
  double shift = 0.08;          ///< The largest further shift, as a share of each side.
  bool keep_shape = true;       ///< Whether to fit as `Resize::Pad` does, or else as `Squash`.
};

/// Draws the image at a random zoom and place on a black canvas of this size, as detectors are
/// trained. A size of zero is the image's own.
struct RandomZoom : Transform {
  explicit RandomZoom(Size2d size, const ZoomOptions& options = {});
};

/// Cuts a canvas of this size into four parts at a random point. The sample is zoomed into the
/// largest, and three that `other` draws into the rest. Every field must be `Boxes`.
struct Mosaic : Transform {
  Mosaic(Size2d size, std::function<Sample(Generator&)> other,
         const ZoomOptions& options = {.zoom = {0.55, 1.25}, .shift = 0});
};

// These change the image, and each `Picture` among the inputs in the same way. No target changes.

/// Each factor is drawn from 1 - x to 1 + x, but is never negative.
struct JitterOptions {
  double brightness = 0;
  double contrast = 0;
  double saturation = 0;  ///< It changes only images of three channels, as does `hue`.
  double hue = 0;  ///< The largest shift either way, in turns of the colour wheel, up to 0.5.
};

/// Varies the brightness, contrast and saturation in one pass, and then the hue.
struct ColorJitter : Transform {
  explicit ColorJitter(const JitterOptions& options);
};

/// Blurs with a Gaussian of a random standard deviation, in pixels; one number fixes it. The
/// kernel's sides are odd, and the image is reflected at its edges.
struct GaussianBlur : Transform {
  explicit GaussianBlur(Size2d kernel_size, Interval sigma = {0.1, 2});
};

struct ErasingOptions {
  double p = 0.5;                 ///< The probability of erasing anything.
  Interval scale = {0.02, 0.33};  ///< The rectangle's share of the image's area.
  Interval ratio = {0.3, 3.3};    ///< The rectangle's height over its width.
  double value = 0;               ///< The level to paint, before normalisation: 0 black, 1 white.
  bool noise = false;             ///< Whether to paint uniform noise instead of `value`.
};

/// Paints over a random rectangle.
struct RandomErasing : Transform {
  explicit RandomErasing(const ErasingOptions& options = {});
};

}  // namespace linnet::data
