#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace linnet::data {

enum class Side { Train, Validation, Unused };

/// What a folder holds, before any image has been decoded.
struct Catalogue {
  Source source = {};
  std::vector<Side> sides = {};  ///< Empty unless the folder brings its own validation set.
  /// An image's name within the folder, and a digest of its content. Neither changes when the
  /// folder is moved or copied.
  std::function<std::string(std::int64_t)> key = {};
  std::function<std::uint64_t(std::int64_t)> digest = {};
  std::vector<Skipped> skipped = {};
  bool is_idx = false;  ///< Then the images are in memory, and the classes are only numbers.
};

// An Error from these gives only the cause, and the caller adds its own name.

/// Nothing if the folder holds no IDX files.
std::optional<Catalogue> catalogue_idx(const std::filesystem::path& folder);
Catalogue catalogue_classes(const std::filesystem::path& folder);

/// Sorted, and without hidden and system entries.
std::vector<std::filesystem::path> visible_entries(const std::filesystem::path& folder);

/// By its exact name, or else in any letter case.
std::optional<std::int64_t> find_class(const std::vector<std::string>& classes,
                                       const std::string& name);

/// For ASCII letters only, whatever the locale.
std::string lower_case(std::string text);

}  // namespace linnet::data
