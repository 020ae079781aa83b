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

/// The class folders of each split of a dataset.
struct ClassTree {
  std::filesystem::path root;  ///< The folder that holds the training images.
  /// The entries of each split, always including Part::Train.
  std::map<Part, std::vector<ClassEntry>> parts;
};

/// Finds the splits and classes under a folder. It throws if the folders look like splits but their
/// roles are unclear.
ClassTree find_class_tree(const std::filesystem::path& folder, const OpenOptions& options);

}  // namespace linnet::data
