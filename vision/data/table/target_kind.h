#pragma once

#include <linnet/targets.h>

#include <string>
#include <vector>

#include "vision/data/table/cells.h"

// An Error from these gives only the cause, and the caller adds its own name.
namespace linnet::data {

/// The columns that hold a table's targets.
struct TargetColumns {
  std::vector<Column> columns;
  /// Whether the table is one of tallies: it has three or more possible targets, all numbers.
  bool are_among_counts = false;
};

/// The kind of target in these columns. Doubt is an Error that names --task.
TargetKind kind_of_columns(const TargetColumns& targets);

/// Whether a column's name is one such as "label", "diagnosis" or "category_id".
bool is_named_like_classes(const std::string& name);

/// Refuses a table of boxes or of run-length masks, whose numbers would pass for quantities.
void refuse_boxes_and_masks(const std::vector<Column>& columns);

}  // namespace linnet::data
