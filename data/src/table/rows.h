#pragma once

#include <cstdint>
#include <string>
#include <vector>

// An Error from these gives only the cause, and the caller adds its own name.
namespace linnet::data {

struct TableRow {
  std::int64_t number = 0;  ///< As a spreadsheet shows it.
  std::vector<std::string> cells = {};

  /// Empty past the row's end.
  const std::string& operator[](std::size_t column) const;
};

/// The rows that hold anything, with their cells trimmed and no empty ones at the end.
std::vector<TableRow> parse_csv(const std::string& text, char separator);

}  // namespace linnet::data
