#pragma once

#include <linnet/dataset.h>

#include <cstdint>
#include <vector>

#include "vision/data/src/image_stats.h"

namespace linnet::data {

enum class Split { Train, Validation, Test, Unused };

/// What a record says of an image.
enum class Seen {
  Never,
  HeldOut,
  Trained,
  Perhaps,  ///< Trained or new: an abridged record cannot tell.
};

/// What opening has learned of one image.
struct Item {
  /// Whether it is on one of the two sides that a split's record lists.
  bool is_train_or_validation() const {
    return split == Split::Train || split == Split::Validation;
  }

  std::int64_t label = 0;  ///< For tags or a mask, the rarest of its classes.
  Split split = Split::Train;
  Seen seen = Seen::Never;
  std::int64_t original = 0;  ///< The index of one image that stands for all copies of this one.
  std::int64_t group = 0;  ///< The index of one image that stands for all that must share a side.
  std::uint64_t content = 0;     ///< A digest of the file or the pixels; 0 if not known.
  std::uint64_t content_v1 = 0;  ///< As version 1 made it, if such a record is at hand.
  /// How far its sketch lies from the nearest outside its group, as a share of its contrast.
  float clearance = 0;
  bool is_resaved = false;  ///< Whether it looks like an image that a record was trained on.
  std::uint32_t key = 0;    ///< A digest of the name within its folder.
};

/// A dataset that is being opened.
struct SampleTable {
  std::int64_t size() const { return std::ssize(items); }
  bool has_labels() const { return all.target_kind() == TargetKind::Label; }
  /// Gives the name of each `Item::label`. A dataset without classes has one.
  std::vector<std::string> strata() const {
    return all.classes().empty() ? std::vector<std::string>(1) : all.classes();
  }
  /// The indices of the images on a side.
  std::vector<std::int64_t> indices_in(Split split) const {
    std::vector<std::int64_t> indices;
    for (std::int64_t i = 0; i < size(); ++i) {
      if (items[i].split == split) indices.push_back(i);
    }
    return indices;
  }
  /// For each group, by its index, whether any of its training or validation images passes the
  /// test.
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
