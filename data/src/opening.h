#pragma once

#include <linnet/dataset.h>

#include <optional>
#include <string_view>
#include <vector>

#include "data/internal/roster.h"
#include "data/internal/split_record.h"

namespace linnet::data {

/// The steps from a list of images to checked and cached sets.
class Opening {
 public:
  /// `sides` is empty unless the data came split.
  Opening(std::string_view op, Dataset all, const std::vector<Side>& sides,
          const OpenOptions& options);

  Splits for_training(bool keep_unreadable = false);
  Splits for_scoring();

 private:
  void look_for_overlap();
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

  std::string_view op_;
  const OpenOptions& options_;
  Roster roster_;
  bool own_sides_;
  bool from_files_;
  std::optional<SplitRecord> recorded_;  // To replay.
  std::optional<SplitRecord> earlier_;
  std::uint64_t seed_;
  Splits result_;
};

}  // namespace linnet::data
