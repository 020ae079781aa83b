#pragma once

#include <linnet/targets.h>

#include <cstdint>
#include <string>
#include <vector>

#include "vision/data/table/cells.h"

// An Error from these gives only the cause, and the caller adds its own name.
namespace linnet::data {

/// What one row says of its image.
struct RowTargets {
  std::vector<std::int32_t> classes = {};  ///< Its one class, or its tags in rising order.
  std::vector<double> numbers = {};        ///< One for each name, if the targets are quantities.
  /// The index in the table of a column whose cell is missing. The row is then of no use.
  std::optional<std::size_t> gap = {};

  bool operator==(const RowTargets&) const = default;
};

struct TableTargets {
  std::vector<std::string> classes;
  std::vector<RowTargets> rows;
  std::vector<std::string> notes;  ///< See `Splits::notes`.
};

/// Reads the targets of every row. `known` are a model's classes, or none.
TableTargets read_targets(const std::vector<Column>& columns, TargetKind kind,
                          const std::vector<std::string>& known);

}  // namespace linnet::data
