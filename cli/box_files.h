#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <string>
#include <vector>

#include "json.h"

namespace linnet::cli {

/// Writes predicted boxes as a labelling tool takes them back.
class BoxFiles {
 public:
  /// `format` is "yolo" or "coco". It refuses a folder that has labels of another origin.
  BoxFiles(std::filesystem::path folder, const std::string& format,
           const std::vector<std::string>& classes);

  /// `name` is the image's path within the folder that was given, and `stem` is unique.
  void add(const std::filesystem::path& name, const std::string& stem, Size2d size,
           const std::vector<data::BoundingBox>& boxes);
  void finish();

 private:
  std::filesystem::path folder_;
  Json coco_;  // Null for YOLO.
};

}  // namespace linnet::cli
