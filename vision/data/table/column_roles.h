#pragma once

#include <linnet/dataset.h>

#include <optional>
#include <vector>

#include "vision/data/table/cells.h"
#include "vision/data/table/target_kind.h"

// These functions choose a table's target columns and its group column. `columns` are all of the
// table's but those of the images and the split. An Error from them gives only the cause.
namespace linnet::data {

/// Returns the columns that `options` name, or else all but IDs, groups, remarks and empty ones.
TargetColumns choose_targets(const std::vector<Column>& columns, const Table& table,
                             const OpenOptions& options);

/// Returns the index of the group column that `options` name, or else of one such as patient_id
/// whose values repeat. If that is unclear, the Error names --group.
std::optional<std::size_t> choose_group(const std::vector<Column>& columns,
                                        const std::vector<Column>& targets,
                                        const OpenOptions& options);

}  // namespace linnet::data
