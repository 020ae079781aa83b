#pragma once

#include <linnet/targets.h>

#include <cstdint>
#include <string>
#include <vector>

#include "vision/data/table/cells.h"

// An Error thrown here gives only the cause. The caller adds the context, such as a file name.
namespace linnet::data {

/// The targets that one row gives its image.
struct RowTargets {
  /// The one class, or the multi-label classes in rising order.
  std::vector<std::int32_t> classes = {};
  std::vector<double> numbers = {};  ///< For regression, a number for each target.
  /// The index in the table of a column whose cell is missing. The row is then of no use.
  std::optional<std::size_t> gap = {};

  bool operator==(const RowTargets&) const = default;
};

struct TableTargets {
  std::vector<std::string> classes;
  std::vector<RowTargets> rows;
  std::vector<std::string> notes;  ///< See `Splits::notes`.
};

/// Reads the targets of every row. `known` are a model's classes, or are empty.
TableTargets read_targets(const std::vector<Column>& columns, TargetKind kind,
                          const std::vector<std::string>& known);

}  // namespace linnet::data
