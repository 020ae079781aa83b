#pragma once

#include <filesystem>
#include <string>

#include "vision/data/table/image_finder.h"
#include "vision/data/table/table.h"

// The cells that name images are what tells a table's separator and its header, whatever stands
// above that. An Error from these gives only the cause, and the caller adds its own name.
namespace linnet::data {

/// What a sample of a text's first rows shows.
struct TablePreview {
  char separator = ',';
  CellMatch match = CellMatch::Path;
  std::size_t rows = 0;
  std::size_t images = 0;  ///< How many different ones the best column names; 0 if it is no table.
  /// Whether only plain numbers match images, and no header says that they are meant to.
  bool may_be_chance = false;
};

TablePreview preview_table(std::string_view text, const std::filesystem::path& file,
                           ImageFinder& finder);

/// Parses a table, but does not locate its images yet.
Table parse_image_table(std::string_view text, const std::filesystem::path& file,
                        ImageFinder& finder, const OpenOptions& options);

}  // namespace linnet::data
