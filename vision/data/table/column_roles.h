#pragma once

#include <linnet/dataset.h>

#include <optional>
#include <vector>

#include "vision/data/table/cells.h"
#include "vision/data/table/target_kind.h"

// Which columns of a table are targets, and which one keeps rows together. `columns` are all of the
// table's but those of the images and the split. An Error from these gives only the cause.
namespace linnet::data {

/// The columns that `options` name, or else all but IDs, groups, remarks and empty ones.
TargetColumns choose_targets(const std::vector<Column>& columns, const Table& table,
                             const OpenOptions& options);

/// The index in the table of the column that `options` name, or else of one such as patient_id
/// whose values repeat. Doubt is an Error that names --group.
std::optional<std::size_t> choose_group(const std::vector<Column>& columns,
                                        const std::vector<Column>& targets,
                                        const OpenOptions& options);

}  // namespace linnet::data
