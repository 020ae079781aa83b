#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace linnet::data {

/// An entry where a class folder belongs. It may turn out to be a file or a broken link.
struct ClassEntry {
  std::string name;
  std::filesystem::path path;
};

/// Which folders of a data set are parts of a split, and which are classes.
struct ClassTree {
  std::filesystem::path root;                     ///< Of the training images.
  std::map<Part, std::vector<ClassEntry>> parts;  ///< Always has Part::Train.
};

/// Throws where the folders look like a split but their roles are unclear.
ClassTree find_class_tree(const std::filesystem::path& folder, const OpenOptions& options);

}  // namespace linnet::data
