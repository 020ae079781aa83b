#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "vision/data/src/file_list.h"
#include "vision/data/src/listing.h"

namespace linnet::data {

struct TableFile {
  std::filesystem::path path;
  std::optional<Part> part;  ///< The one that its name or its folder gives.
};

/// Lists the images of one table, or of one for each part, starting with that for training. An
/// Error names the table and the cause.
Listing list_tables(const std::vector<TableFile>& tables, const FileList& files,
                    const OpenOptions& options);

}  // namespace linnet::data
