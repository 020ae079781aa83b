#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "vision/data/src/file_list.h"

namespace linnet::data {

/// What the data.yaml of a YOLO dataset says.
struct YoloConfig {
  std::vector<std::string> classes = {};
  /// Whether the classes have names, and are not just numbered or unknown.
  bool has_names = false;
  std::size_t keypoint_numbers = 0;
  std::map<Part, std::vector<std::filesystem::path>> images = {};
  std::vector<std::string> files = {};  ///< The YAML file itself, and any lists of images.
  std::filesystem::path root = {};
};

/// Returns whether a YAML file describes a dataset, and not a model or a run.
bool is_yolo_config(const std::filesystem::path& file);

YoloConfig read_yolo_config(const FileList& files, const std::filesystem::path& file);

}  // namespace linnet::data
