#pragma once

#include <string>
#include <variant>
#include <vector>

// Predictions as the rows of a spreadsheet.
namespace linnet {

using TableCell = std::variant<std::string, double>;

/// One image's prediction. The columns depend only on the model and the options, and each row has
/// a cell for each of them.
struct PredictionTable {
  std::vector<std::string> columns = {};
  std::vector<std::vector<TableCell>> rows = {};
};

/// Returns a line of CSV, with its end. Text that a spreadsheet would run as a formula gets an
/// apostrophe before it, and control characters are spelled out.
std::string csv_line(const std::vector<TableCell>& cells);

}  // namespace linnet
