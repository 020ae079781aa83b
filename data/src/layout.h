#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace linnet::data {

/// An entry where a class folder belongs. It may turn out to be a file or a broken link.
struct ClassEntry {
  std::string name;
  std::filesystem::path path;
};

/// Which folders of a data set are parts of a split, and which are classes.
struct FolderLayout {
  std::filesystem::path root;                     ///< Of the training images.
  std::map<Part, std::vector<ClassEntry>> parts;  ///< Always has Part::Train.
  std::vector<Finding> findings = {};
};

/// Throws where the folders look like a split but their roles are unclear.
FolderLayout find_layout(const std::filesystem::path& folder, const OpenOptions& options);

/// The part that a name such as "Training" or "val2017" stands for.
std::optional<Part> part_named(const std::string& name);
/// The best-named folder for each part that has one.
std::map<Part, std::filesystem::path> folders_by_part(
    const std::vector<std::filesystem::path>& folders);

}  // namespace linnet::data
