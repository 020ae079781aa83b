#pragma once

#include <filesystem>
#include <vector>

#include "vision/data/src/file_list.h"

namespace linnet::data {

struct ClassFolder {
  std::filesystem::path path;
  std::vector<std::filesystem::path> images = {};
};

/// Any folders of images could be read as classes, and a classifier of "images" against "depth"
/// scores 100%. So this throws an Error, which says what it found, if the folders' names, label
/// files or paired images show that they are something else.
void check_are_classes(const std::vector<ClassFolder>& classes, const FileList& files);

}  // namespace linnet::data
