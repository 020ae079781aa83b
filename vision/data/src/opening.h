#pragma once

#include <linnet/dataset.h>

#include <optional>
#include <vector>

#include "vision/data/internal/roster.h"
#include "vision/data/internal/split_record.h"

namespace linnet::data {

/// The steps from a list of images to checked and cached sets. An Error gives only the cause.
class Opening {
 public:
  /// `parts` has one for each image, or is empty if all are to be split.
  Opening(Dataset all, const std::vector<Part>& parts, const OpenOptions& options);

  Splits for_training(bool keep_unreadable = false);
  Splits for_scoring();

  /// Whether an image was decoded, but is left out since it would leak.
  bool has_leaked(std::int64_t index) const {
    return roster_.items[index].side == Side::Unused && roster_.glances[index].readable();
  }

 private:
  bool has_side(Side side) const { return !roster_.on(side).empty(); }
  void keep_unseen_images();
  void clear_scored_of_training(const std::vector<Item>& listed, Side scored);
  void remove_leaks();
  void require_validation_images() const;
  void identify();
  void settle_sides();
  void survey_sample(Side side);
  void decode(bool keep_unreadable);
  void require_mostly_readable(const std::vector<std::string>& failures, Side ignored) const;
  void require_two_classes() const;
  void settle_defaults();
  void add_unreadable();
  void add(std::optional<Finding> finding);
  Splits finish();

  const OpenOptions& options_;
  Roster roster_;
  bool own_sides_ = false;  // Whether the data brings its own validation set.
  bool from_files_;
  std::optional<SplitRecord> recorded_;  // To replay.
  std::optional<SplitRecord> earlier_;
  std::uint64_t seed_;
  Splits result_;
};

}  // namespace linnet::data
