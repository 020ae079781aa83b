#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <string>
#include <vector>

#include "vision/data/table/table.h"

// How a table says which rows are for training, validation and testing. An Error here gives
// only the cause, and the caller adds its own name.
namespace linnet::data {

/// The columns that describe a split, and so are not targets.
struct SplitColumns {
  std::vector<std::size_t> found;
  /// The columns that are used: one, or several such as is_val and is_test.
  std::vector<std::size_t> obeyed;
};

/// Sets each row's split from the column that `options` name, or else from one whose name or cells
/// show it to be a split. A row whose cell is empty gets none. If that is unclear, the Error names
/// --split-column. `is_alone` says that no other table gives a split.
SplitColumns obey_split_column(Table& table, const OpenOptions& options, bool is_alone);

/// Sets each row's split from the folders between `root` and its image, and returns true, if those
/// are folders such as train/ and test/.
bool obey_split_folders(Table& table, const std::filesystem::path& root);

}  // namespace linnet::data
