#pragma once

#include <linnet/dataset.h>

#include <optional>
#include <vector>

#include "vision/data/internal/sample_table.h"
#include "vision/data/internal/split_record.h"

namespace linnet::data {

/// Turns a list of images into checked and cached splits. An Error gives only the cause.
class SplitBuilder {
 public:
  /// `parts` gives the data's own split for each image, or is empty if it has none.
  SplitBuilder(Dataset all, const std::vector<Part>& parts, const OpenOptions& options);

  Splits for_training(bool keep_unreadable = false);
  Splits for_scoring();

  /// Returns whether an image was decoded, but is left out because it would leak between splits.
  bool has_leaked(std::int64_t index) const {
    return samples_.items[index].split == Split::Unused && samples_.image_stats[index].readable();
  }

 private:
  bool has_images_in(Split split) const { return !samples_.indices_in(split).empty(); }
  void keep_unseen_images();
  void clear_scored_of_training(const std::vector<Item>& listed, Split scored);
  void remove_leaks();
  void require_validation_images() const;
  void identify();
  void assign_splits();
  void estimate_defaults(Split split);
  void decode(bool keep_unreadable);
  void require_mostly_readable(const std::vector<std::string>& failures, Split ignored) const;
  void require_two_classes() const;
  void settle_defaults();
  void add_unreadable();
  void add(std::optional<Finding> finding);
  Splits finish();

  const OpenOptions& options_;
  SampleTable samples_;
  bool has_own_validation_ = false;  // Whether the data brings its own validation set.
  bool from_files_;
  std::optional<SplitRecord> recorded_;  // The split to replay, from `OpenOptions::split`.
  std::optional<SplitRecord> earlier_;
  std::uint64_t seed_;
  Splits result_;
};

}  // namespace linnet::data
