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

/// Returns the characters that separate the labels in a column's cells. `known` are a model's
/// classes, which settle whether a space is one of them, or are empty.
std::string list_marks(const Column& column, const std::vector<std::string>& known);

/// Splits a cell into its items: both "a; b" and "['a', 'b']" give a and b.
std::vector<std::string> split_list(std::string_view cell, std::string marks);

/// Returns the 0s and 1s of a cell such as "[1, 0, 0]" or "1 0 0", or an empty list if it holds
/// anything else.
std::vector<bool> flags_in(const std::string& cell);
/// Returns the length of the lists of 0s and 1s in a column, if every filled cell has one of the
/// same length, and otherwise 0.
std::size_t flag_list_length(const Column& column);

/// Returns whether numbers with a decimal comma, such as "1,2", could equally be lists of class
/// numbers.
bool may_list_numbers(const Column& column);

/// Throws if a column's `count` of different classes is past the limit.
void check_name_count(const Column& column, std::size_t count);

}  // namespace linnet::data
