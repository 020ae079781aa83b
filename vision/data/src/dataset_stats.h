#pragma once

#include <linnet/dataset.h>

#include <vector>

#include "vision/data/src/image_stats.h"

namespace linnet::data {

/// Statistics of a set of images, and the default preprocessing and augmentation that follow from
/// them.
class DatasetStats {
 public:
  /// Decodes an evenly spaced sample of the dataset, and measures that.
  explicit DatasetStats(const Dataset& dataset);
  /// Measures the readable images among `indices`, of which there must be at least one. It is an
  /// Error if any of `image_stats`, chosen or not, differ in their bands.
  DatasetStats(const Dataset& dataset, const std::vector<ImageStats>& image_stats,
               const std::vector<std::int64_t>& indices);

  /// Returns `suggested` without the settings that do not suit these images, unless `binding` has
  /// them too. Grey weights are widened to three channels for colour images, since the targets may
  /// depend on colour, and images with bands get a normalisation of their own.
  Preprocessing adapt(Preprocessing suggested, const Preprocessing& binding) const;
  /// Fills in each field that is left at its default, except `range`, which a stored model may
  /// leave unset.
  Preprocessing complete(Preprocessing preprocessing) const;
  /// Returns the range of levels to use. It is that of the 16-bit images if they fill only a small
  /// part of the scale.
  LevelRange range(const Preprocessing& preprocessing) const;
  Augment augment() const;
  Size2d median_size() const { return median_size_; }

  /// Returns warnings about what this preprocessing loses of these images, such as their edges or
  /// colour.
  std::vector<Finding> losses(const Preprocessing& preprocessing) const;
  /// Returns why a model with this preprocessing would see these images clamped or blank, or an
  /// empty string if it would not. It is an Error if the model takes other bands.
  std::string level_mismatch(const Preprocessing& preprocessing) const;

 private:
  enum class Kind { Small, Frames, Photos };

  /// Throws if the images cannot be converted to the preprocessing's channels.
  void check_channels(const Preprocessing& preprocessing) const;
  /// Returns the index of luma in the moments, or that of the first band for images with bands.
  int grey_channel() const { return bands_ == 0 ? 3 : 0; }

  Size2d input_size() const;
  Size2d input_size_for_boxes() const;
  /// Returns the side, in pixels of this input, that a fifth of the boxes are smaller than. It is
  /// infinite if there are no boxes.
  double small_box_side(Size2d input) const;
  /// Returns the mean and standard deviation of a channel or of luma, with `range` applied.
  std::pair<double, double> mean_and_deviation(int channel, LevelRange range) const;

  TargetKind target_kind_;
  Kind kind_ = Kind::Photos;
  Size2d median_size_;
  bool one_shape_ = true;
  double least_aspect_ = 1;  ///< The least aspect ratio among the middle four fifths of the images.
  double most_aspect_ = 1;
  /// The size of each box's image, and the square root of the box's area.
  std::vector<std::pair<Size2d, double>> box_sides_;
  int bands_ = 0;  ///< The number of bands, or 0 for grey and colour images.
  std::int64_t colour_images_ = 0;
  LevelRange levels_ = {65535, 0};  ///< The lowest and highest level in the 16-bit images.
  // These hold, for the 8-bit images and then the 16-bit ones, their share of all images and their
  // contribution to the moments.
  std::array<double, 2> shares_ = {};
  std::array<ImageStats::Moments, 2> moments_ = {};
};

/// The default input for masks has about the area of a square with this side.
inline constexpr std::int64_t kMaskSide = 256;

/// Returns whether every field but `range` is set, so that the data has nothing left to decide.
bool is_complete(const Preprocessing& preprocessing);

}  // namespace linnet::data
