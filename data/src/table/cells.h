#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/src/table/image_table.h"

// What the cells of one column mean. An Error from these names the row and the cell.
namespace linnet::data {

class Column {
 public:
  Column(const ImageTable& table, std::size_t index);

  const std::string& name() const { return name_; }
  const std::vector<std::string>& cells() const { return cells_; }

  /// Whether most of the cells that are filled start with a number, in any spelling.
  bool looks_numeric() const;
  /// NaN for an empty cell or one such as "N/A". The decimal mark is the whole column's.
  std::vector<double> numbers() const;
  /// Likewise, if each cell is 0, 1 or a word such as "yes". Where none is 0, an empty one is.
  std::optional<std::vector<double>> flags() const;
  /// Whether the cells are names, lists of names, or could be either.
  enum class Form { Names, Lists, Unclear };
  Form form() const;
  /// The tags in each cell. `known` are a model's, which settle what a space is, or none.
  std::vector<std::vector<std::string>> lists(const std::vector<std::string>& known) const;

  [[noreturn]] void refuse(std::size_t row, std::string_view why) const;

 private:
  char decimal_mark() const;

  const ImageTable& table_;
  std::string name_;
  std::vector<std::string> cells_;
};

/// Whether a cell is empty, or holds a program's word for that.
bool is_missing(const std::string& cell);

}  // namespace linnet::data
