#pragma once

#include <linnet/dataset.h>

#include <vector>

#include "data/src/table/cells.h"

namespace linnet::data {

/// The kind of target in these columns. Doubt is an Error; `chosen` says that the user named them.
TargetKind kind_of_columns(const std::vector<Column>& columns, bool chosen);

/// Fills the source's classes, and its labels or values, for every row. An empty cell gives the
/// label -1 or NaN. `known` are a model's classes, or none.
void read_targets(const std::vector<Column>& columns, const std::vector<std::string>& known,
                  Source& source);

}  // namespace linnet::data
