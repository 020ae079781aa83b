#pragma once

#include <string>
#include <variant>
#include <vector>

// Predictions as the rows of a spreadsheet.
namespace linnet {

/// One cell of a `PredictionTable`: text or a number.
using TableCell = std::variant<std::string, double>;

/// One image's prediction as rows of a table, for CSV output. The columns depend only on the model
/// and the options.
struct PredictionTable {
  std::vector<std::string> columns = {};  ///< The names of the columns.
  /// The rows, each with a cell for every column. A detector gives one for each box, and the other
  /// built-in tasks one in all.
  std::vector<std::vector<TableCell>> rows = {};
};

/// Returns the cells as a line of CSV, including its newline. Text that a spreadsheet would run as
/// a formula gets an apostrophe before it, and control characters are spelled out.
std::string csv_line(const std::vector<TableCell>& cells);

}  // namespace linnet
