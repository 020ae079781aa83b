#pragma once

#include <linnet/dataset.h>

#include <vector>

#include "vision/data/src/image_stats.h"

namespace linnet::data {

/// What a set of images looks like, and the defaults that follow from it.
class DatasetStats {
 public:
  /// Of an evenly spaced sample, which it decodes.
  explicit DatasetStats(const Dataset& dataset);
  /// Of those images that are readable, of which there is at least one. It is an Error if any of
  /// `image_stats`, chosen or not, differ in their bands.
  DatasetStats(const Dataset& dataset, const std::vector<ImageStats>& image_stats,
               const std::vector<std::int64_t>& indices);

  /// Drops what these images cannot take from `suggested`, unless `binding` has it too. Grey
  /// weights are widened for colour images, whose colours may be what the targets are about, and
  /// bands have a normalisation of their own.
  Preprocessing adapt(Preprocessing suggested, const Preprocessing& binding) const;
  /// Fills all but the range, which stored models may leave open.
  Preprocessing complete(Preprocessing preprocessing) const;
  /// The range to use: that of the 16-bit images, if they fill only a small part of the scale.
  LevelRange range(const Preprocessing& preprocessing) const;
  Augment augment() const;
  Size2d median_size() const { return median_size_; }

  /// What this preprocessing loses of such images.
  std::vector<Finding> losses(const Preprocessing& preprocessing) const;
  /// Why a model with this preprocessing would see such images clamped or blank. Empty if it would
  /// not. It is an Error if the model takes other bands.
  std::string level_mismatch(const Preprocessing& preprocessing) const;

 private:
  enum class Kind { Small, Frames, Photos };

  /// Refuses a preprocessing for other channels than the images can be made into.
  void check_channels(const Preprocessing& preprocessing) const;
  /// The place among the moments of luma, or for images with bands of the first.
  int grey_channel() const { return bands_ == 0 ? 3 : 0; }

  Size2d input_size() const;
  Size2d input_size_for_boxes() const;
  /// The side that a fifth of the boxes are below, at this input. Infinite without boxes.
  double small_box_side(Size2d input) const;
  /// Of a channel, or of luma, with the range applied.
  std::pair<double, double> mean_and_deviation(int channel, LevelRange range) const;

  TargetKind target_kind_;
  Kind kind_ = Kind::Photos;
  Size2d median_size_;
  bool one_shape_ = true;
  double least_aspect_ = 1;  ///< Of the middle four fifths of the images.
  double most_aspect_ = 1;
  std::vector<std::pair<Size2d, double>> box_sides_;  ///< With the size of each one's image.
  int bands_ = 0;                                     ///< 0 for grey and colour images.
  std::int64_t colour_images_ = 0;
  LevelRange levels_ = {65535, 0};  ///< Of the 16-bit images.
  // For the 8-bit images and the 16-bit ones: their share, and their part of the moments.
  std::array<double, 2> shares_ = {};
  std::array<ImageStats::Moments, 2> moments_ = {};
};

/// The default input, by its area, for masks.
inline constexpr std::int64_t kMaskSide = 256;

/// Whether no field but the range is left for the data to decide.
bool is_complete(const Preprocessing& preprocessing);

}  // namespace linnet::data
