#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "vision/data/table/table.h"

// What the cells of one column mean. An Error here names the row and the cell.
namespace linnet::data {

/// A view of one column of a table, whose rows must not change while it is in use. Most of it works
/// on the column's *values*: its different cells, in the order in which they first come.
class Column {
 public:
  Column(const Table& table, std::size_t index);

  const Table& table() const { return *table_; }
  std::size_t index() const { return index_; }
  const std::string& name() const { return table_->header()[index_]; }

  std::size_t value_count() const { return first_rows_.size(); }
  const std::string& value(std::size_t n) const { return table_->rows[first_rows_[n]][index_]; }
  /// Returns, for each row, the index of its value.
  const std::vector<std::uint32_t>& row_values() const { return row_values_; }
  /// Returns, for each value, how many rows hold it.
  std::vector<std::int64_t> row_counts() const;
  /// Returns the index of the first value that passes a test.
  template <typename Test>
  std::optional<std::size_t> find(const Test& test) const {
    for (std::size_t n = 0; n < value_count(); ++n) {
      if (test(value(n))) return n;
    }
    return {};
  }
  /// Returns whether some cell holds one of these characters.
  bool has_any_of(std::string_view marks) const {
    return find([&](auto& cell) { return cell.find_first_of(marks) != cell.npos; }).has_value();
  }
  /// Returns whether rows that agree in this column, and are not empty there, agree in the other
  /// too.
  bool determines(const Column& other) const;

  /// Returns whether most of the filled cells start with a number, in any spelling.
  bool looks_numeric() const;
  /// Returns each value as a number, or NaN for one such as "N/A". The decimal mark is inferred for
  /// the whole column.
  std::vector<double> numbers() const;
  /// Returns each value as 0, 1 or NaN, if all are such numbers or words such as "yes". If no value
  /// is 0, an empty cell counts as 0.
  std::optional<std::vector<double>> flags() const;

  /// Throws an Error that names the first row which holds this value.
  [[noreturn]] void refuse(std::size_t value, std::string_view why) const;

 private:
  char decimal_mark() const;

  const Table* table_;
  std::size_t index_;
  std::vector<std::uint32_t> first_rows_;
  std::vector<std::uint32_t> row_values_;
};

/// Returns whether a cell is empty, or holds a program's word for a missing value, such as "N/A".
bool is_missing(const std::string& cell);
/// Returns whether a cell is missing, or holds a sign that may mean so: "-", "?" or "NA".
bool is_blank(const std::string& cell);
/// Returns 1 for a cell such as "1", "1.0" or "yes", 0 for their opposites, and nothing for any
/// other.
std::optional<double> flag_of(const std::string& cell);

}  // namespace linnet::data
