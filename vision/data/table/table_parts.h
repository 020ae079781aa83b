#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <string>
#include <vector>

#include "vision/data/table/table.h"

// How a table says which rows are for training, validation and testing. An Error from these gives
// only the cause, and the caller adds its own name.
namespace linnet::data {

/// The columns that speak of a split, none of which is a target.
struct SplitColumns {
  std::vector<std::size_t> found;
  std::vector<std::size_t> obeyed;  ///< One of those, or several such as is_val and is_test.
};

/// Sets each row's `part` from the column that `options` name, or else from one that shows itself
/// to be a split. A row whose cell is empty gets none. Doubt is an Error that names --split-column.
/// `is_alone` says that no other table gives a split.
SplitColumns obey_split_column(Table& table, const OpenOptions& options, bool is_alone);

/// Sets each row's `part` from the folders between `root` and its image, and returns true, if those
/// are folders such as train/ and test/.
bool obey_split_folders(Table& table, const std::filesystem::path& root);

}  // namespace linnet::data
