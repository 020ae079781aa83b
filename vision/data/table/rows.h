#pragma once

#include <linnet/dataset.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// An Error thrown here gives only the cause. The caller adds the context, such as a file name.
namespace linnet::data {

struct TableRow {
  std::int64_t number = 0;  ///< The row's number, as a spreadsheet shows it.
  std::vector<std::string> cells = {};
  std::string image = {};  ///< The path of its image, once that has been found.
  /// The row's split, once a column, a name or a path has given it.
  std::optional<Part> part = {};
  std::uint32_t file = 0;  ///< An index into `Table::files`.

  /// Returns a cell, or an empty string past the row's end.
  const std::string& operator[](std::size_t column) const;
};

/// Parses the rows that are not empty, with their cells trimmed and no empty cells at the end. The
/// text is CSV, unless the separator is a space: then it is a list, in which a path may hold spaces
/// too.
std::vector<TableRow> parse_rows(std::string_view text, char separator);

/// Refuses a table that is past the limit on rows, on columns or on their product.
void check_table_size(std::size_t rows, std::size_t columns);

/// Returns whether a text ends as a file's name does, with a dot and three or four characters.
bool ends_in_extension(std::string_view text);

}  // namespace linnet::data
