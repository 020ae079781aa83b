#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "vision/data/src/file_list.h"
#include "vision/data/src/listing.h"

namespace linnet::data {

struct TableFile {
  std::filesystem::path path;
  std::optional<Part> part;  ///< The split that the table's name or folder gives.
};

/// Lists the images of one table, or of one table for each split with the training table first. An
/// Error names the table and the cause.
Listing list_tables(const std::vector<TableFile>& tables, const FileList& files,
                    const OpenOptions& options);

}  // namespace linnet::data
