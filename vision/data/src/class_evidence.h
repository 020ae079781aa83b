#pragma once

#include <filesystem>
#include <vector>

#include "vision/data/src/file_list.h"

namespace linnet::data {

struct ClassFolder {
  std::filesystem::path path;
  std::vector<std::filesystem::path> images = {};
};

/// Throws an Error, which says what it found, if the folders' names, label files or paired images
/// show that the folders are not classes. Without this check any folders of images would pass, and
/// a classifier of "images" against "depth" would score 100%.
void check_are_classes(const std::vector<ClassFolder>& classes, const FileList& files);

}  // namespace linnet::data
