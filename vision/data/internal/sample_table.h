#pragma once

#include <linnet/dataset.h>

#include <cstdint>
#include <vector>

#include "vision/data/src/image_stats.h"

namespace linnet::data {

/// The split that an image is in while data is being opened. Unlike the public `Part`, it can say
/// that the image is left out.
enum class Split { Train, Validation, Test, Unused };

/// How the run that wrote a SplitRecord used an image.
enum class Seen {
  Never,
  Validated,
  Trained,
  Perhaps,  ///< The image was trained on or is new; an abridged record cannot tell which.
};

/// What is known of one image while its dataset is being opened.
struct Item {
  /// Returns whether the image is in one of the two splits that a SplitRecord lists.
  bool is_train_or_validation() const {
    return split == Split::Train || split == Split::Validation;
  }

  /// The class by which the split is stratified. For an image with several classes, it is the
  /// rarest.
  std::int64_t label = 0;
  Split split = Split::Train;
  Seen seen = Seen::Never;
  std::int64_t original = 0;  ///< The index of the image that represents all copies of this one.
  /// The index of the image that represents all those which must stay in the same split as this
  /// one.
  std::int64_t group = 0;
  std::uint64_t content = 0;  ///< A digest of the file or the pixels, or 0 if it is not known.
  /// The digest as format version 1 computed it. It is set only if a record of that version is in
  /// use.
  std::uint64_t content_v1 = 0;
  /// The distance from the image's sketch to the nearest one outside its group, relative to its
  /// contrast.
  float clearance = 0;
  /// Whether the image looks like a re-encoded or resized copy of one that a record's run trained
  /// on.
  bool is_resaved = false;
  std::uint32_t key = 0;  ///< A digest of the image's name within its folder.
};

/// A dataset that is being opened, with an Item and an ImageStats for each image.
struct SampleTable {
  std::int64_t size() const { return std::ssize(items); }
  bool has_labels() const { return all.target_kind() == TargetKind::Label; }
  /// Returns the name of each value of `Item::label`. A dataset without classes has a single one.
  std::vector<std::string> strata() const {
    return all.classes().empty() ? std::vector<std::string>(1) : all.classes();
  }
  /// Returns the indices of the images in a split.
  std::vector<std::int64_t> indices_in(Split split) const {
    std::vector<std::int64_t> indices;
    for (std::int64_t i = 0; i < size(); ++i) {
      if (items[i].split == split) indices.push_back(i);
    }
    return indices;
  }
  /// Returns, for each value of `Item::group`, whether any training or validation image of that
  /// group passes the test.
  template <typename Test>
  std::vector<bool> groups_with(const Test& test) const {
    std::vector<bool> found(items.size());
    for (const Item& item : items) {
      if (item.is_train_or_validation() && test(item)) found[item.group] = true;
    }
    return found;
  }

  Dataset all;
  std::vector<Item> items = {};
  std::vector<ImageStats> image_stats = {};  ///< Empty until the images have been decoded.
};

}  // namespace linnet::data
