#pragma once

#include "tests/vision/data/fixtures.h"

namespace linnet::data {

inline Names kinds_of(const Splits& splits) {
  Names kinds;
  for (const Finding& finding : splits.findings) kinds.push_back(finding.kind);
  return kinds;
}

class Folders : public testing::Test {
 protected:
  /// Adds images that differ from all others of the test.
  void add(const fs::path& subfolder, int count, const std::string& prefix = "") {
    for (int i = 0; i < count; ++i) {
      folder_.write(subfolder / fmt::format("{}{}.png", prefix, i), new_png());
    }
  }

  File new_png() { return encode_png(noise_image(4, 3, next_seed_++)); }

  std::set<std::string> files_of(const Dataset& dataset) const {
    std::set<std::string> files;
    for (std::int64_t i = 0; i < dataset.size(); ++i) files.insert(dataset.name(i));
    return files;
  }

  Names skipped_files(const Splits& splits) const {
    Names names;
    for (const Skipped& skipped : splits.skipped) {
      EXPECT_FALSE(skipped.cause.empty());
      names.push_back(fs::path(skipped.name).lexically_relative(root_).string());
    }
    std::sort(names.begin(), names.end());
    return names;
  }

  TempFolder folder_;
  fs::path root_ = folder_.path;
  int next_seed_ = 0;
};

}  // namespace linnet::data
