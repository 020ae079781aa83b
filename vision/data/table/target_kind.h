#pragma once

#include <linnet/targets.h>

#include <string>
#include <vector>

#include "vision/data/table/cells.h"

// An Error thrown here gives only the cause. The caller adds the context, such as a file name.
namespace linnet::data {

/// The columns that hold a table's targets.
struct TargetColumns {
  std::vector<Column> columns;
  /// Whether the table looks like one of counts: it has three or more possible targets, all
  /// numbers.
  bool are_among_counts = false;
};

/// Infers the kind of target in these columns. If that is unclear, the Error names --task.
TargetKind kind_of_columns(const TargetColumns& targets);

/// Returns whether a column's name is one such as "label", "diagnosis" or "category_id".
bool is_named_like_classes(const std::string& name);

/// Throws for a table of boxes or of run-length masks, whose numbers would pass for regression
/// targets.
void refuse_boxes_and_masks(const std::vector<Column>& columns);

}  // namespace linnet::data
