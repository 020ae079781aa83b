#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "vision/data/table/cells.h"

// Cells that hold several things, such as "a; b" or "[1, 0, 0]".
namespace linnet::data {

/// Whether the cells of a column are names, lists of names, or could be either.
enum class CellForm { Names, Lists, Unclear };
CellForm form_of(const Column& column);

/// The characters between the tags in a column's cells. `known` are a model's tags, which settle
/// what a space is, or none.
std::string list_marks(const Column& column, const std::vector<std::string>& known);

/// The items of a cell: "a; b" and "['a', 'b']" give a and b.
std::vector<std::string> split_list(std::string_view cell, std::string marks);

/// The 0s and 1s of a cell such as "[1, 0, 0]" or "1 0 0". Empty if it holds anything else.
std::vector<bool> flags_in(const std::string& cell);
/// The length of such lists, if every filled cell has one of the same length, and otherwise 0.
std::size_t flag_list_length(const Column& column);

/// Whether numbers with a decimal comma, such as "1,2", could as well be lists of class numbers.
bool may_list_numbers(const Column& column);

/// Refuses a column that holds more different classes or tags than the limit.
void check_name_count(const Column& column, std::size_t count);

}  // namespace linnet::data
