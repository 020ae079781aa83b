#pragma once

#include <filesystem>
#include <string>

#include "vision/data/table/image_finder.h"
#include "vision/data/table/table.h"

// A table's separator and header are found from the cells that name images, so any lines may
// precede the header. An Error from these functions gives only the cause, and the caller adds the
// file's name.
namespace linnet::data {

/// What a sample of a text's first rows shows about it as a table.
struct TablePreview {
  char separator = ',';
  CellMatch match = CellMatch::Path;
  std::size_t rows = 0;
  /// How many different images the best column names, or 0 if the text is no table.
  std::size_t images = 0;
  /// Whether only plain numbers match images, and no header says that they are meant to.
  bool may_be_chance = false;
};

TablePreview preview_table(std::string_view text, const std::filesystem::path& file,
                           ImageFinder& finder);

/// Parses a table, but does not locate its images yet.
Table parse_image_table(std::string_view text, const std::filesystem::path& file,
                        ImageFinder& finder, const OpenOptions& options);

}  // namespace linnet::data
