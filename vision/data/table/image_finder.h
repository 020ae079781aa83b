#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "vision/data/src/file_list.h"
#include "vision/data/table/table.h"

// An Error thrown here gives only the cause. The caller adds the context, such as a file name.
namespace linnet::data {

/// How a cell names an image, from the strictest way to the loosest.
enum class CellMatch {
  Path,  ///< The cell is a path from the table's folder.
  Name,  ///< The cell is the name of a file in any folder.
  Stem,  ///< The cell is such a name without its extension.
};

/// Finds the images that the cells of tables name. It lists folders only if a cell is not a path.
class ImageFinder {
 public:
  /// `folder` is the one to search, or empty for all of `files`.
  explicit ImageFinder(const FileList& files, std::filesystem::path folder = {});

  /// Returns whether some image fits a cell of this table.
  bool knows(const std::string& cell, const std::filesystem::path& table, CellMatch match);

  /// Sets each row's `image`, which stays empty if there is none. If several folders hold the same
  /// names, all rows of one split take the same folder, so that a missing image is never replaced
  /// by another of its name. `named_part` is the split that the table's own name gives.
  void locate(Table& table, std::optional<Part> named_part);

 private:
  using Entry = std::pair<std::size_t, const std::filesystem::path*>;
  static constexpr std::size_t kMostComponents = 4;

  /// Returns the folder that the paths in a table start from.
  std::filesystem::path start_of(const std::filesystem::path& table) const;
  /// Returns the images whose paths, without their extension, have this ending in any letter case.
  std::span<const Entry> with_stem(std::string_view ending);
  /// Returns the images whose paths have this ending, with or without their extension.
  std::vector<const std::filesystem::path*> namesakes(std::string_view ending);
  std::size_t components_to_match(const Table& table);
  void search(Table& table, std::size_t components, std::optional<Part> part,
              std::optional<Part> named_part);

  const FileList& files_;
  std::filesystem::path folder_;
  std::optional<std::vector<std::filesystem::path>> in_folder_;
  /// For each length of ending, the images sorted by the hash of that ending.
  std::array<std::optional<std::vector<Entry>>, kMostComponents> by_ending_;
};

}  // namespace linnet::data
