#include "vision/data/table/cell_lists.h"

#include <set>
#include <unordered_set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/internal/text.h"

namespace linnet::data {
namespace {

constexpr std::size_t kMostNamesInColumn = 1 << 16;
constexpr const char* kListMarks = ";|,\n";

bool is_bracketed(std::string_view cell) {
  // Python writes a tuple or a set of names as ('a', 'b') or {'a', 'b'}.
  const bool has_quote = cell.size() == 2 || (cell.size() > 2 && cell[1] == '\'');
  return (cell.starts_with('[') && cell.ends_with(']')) ||
         (has_quote && ((cell.starts_with('(') && cell.ends_with(')')) ||
                        (cell.starts_with('{') && cell.ends_with('}'))));
}

/// Statistics of the pieces that a column's values give when they are split at some characters.
struct Splitting {
  Splitting(const Column& column, const std::string& marks) {
    std::unordered_set<std::string_view> cells;
    for (std::size_t n = 0; n < column.value_count(); ++n) {
      if (!is_missing(column.value(n))) cells.insert(column.value(n));
    }
    std::unordered_set<std::string> parts;
    for (const std::string_view cell : cells) {
      const std::vector<std::string> own = split_list(cell, marks);
      lengths.insert(own.size());
      for (const std::string& part : own) {
        // More pieces than this cannot be classes, so they need not be remembered.
        const bool is_new =
            parts.size() > kMostNamesInColumn ? !parts.contains(part) : parts.insert(part).second;
        parts_recur = parts_recur || !is_new;
        are_numbers = are_numbers && part.find_first_not_of("0123456789") == part.npos;
        are_decimals = are_decimals && part.find_first_not_of("0123456789.-e ") == part.npos;
      }
      const auto stands_alone = [&](const std::string& part) {
        return part != cell && cells.contains(part);
      };
      most_alone = std::max(most_alone, std::ranges::count_if(own, stands_alone));
    }
    has_fewer_parts = parts.size() < cells.size() && parts.size() <= kMostNamesInColumn;
  }

  std::set<std::size_t> lengths;
  std::ptrdiff_t most_alone = 0;  ///< The most pieces of one cell that also occur as whole cells.
  bool parts_recur = false;
  bool has_fewer_parts = false;
  bool are_numbers = true;
  bool are_decimals = true;
};

std::int64_t rows_with_marks(const Column& column, std::string_view marks) {
  const std::vector<std::int64_t> counts = column.row_counts();
  std::int64_t rows = 0;
  for (std::size_t n = 0; n < counts.size(); ++n)
    rows += column.value(n).find_first_of(marks) != std::string::npos ? counts[n] : 0;
  return rows;
}

}  // namespace

CellForm form_of(const Column& column) {
  if (!column.find([](auto& cell) { return !is_missing(cell) && !is_bracketed(cell); })) {
    // Numbers that always come in twos or fours may be coordinates.
    const Splitting items(column, ", ");
    const bool may_be_vectors =
        items.are_decimals &&
        (!items.are_numbers || (items.lengths.size() == 1 && *items.lengths.begin() > 1));
    return may_be_vectors ? CellForm::Unclear : CellForm::Lists;
  }
  const auto is_usual = [&](std::int64_t rows) {
    return 20 * rows > std::ssize(column.row_values());
  };
  if (const std::int64_t lists = rows_with_marks(column, ";|"); lists > 0)
    return is_usual(lists) ? CellForm::Lists : CellForm::Unclear;
  // A line break may separate two labels, or only wrap a long name.
  if (const std::int64_t lists = rows_with_marks(column, "\n"); lists > 0) {
    if (const Splitting by_line(column, "\n"); by_line.parts_recur)
      return by_line.most_alone > 1 && is_usual(lists) ? CellForm::Lists : CellForm::Unclear;
  }
  // A comma may be part of a name, as in "tench, Tinca tinca" or "Apple, scab".
  if (const Splitting by_comma(column, ",");
      by_comma.parts_recur && *by_comma.lengths.rbegin() > 1) {
    const bool are_lists = by_comma.most_alone > 0 || by_comma.lengths.size() > 1;
    return are_lists && is_usual(rows_with_marks(column, ",")) ? CellForm::Lists
                                                               : CellForm::Unclear;
  }
  const Splitting by_space(column, " ");
  return by_space.most_alone > 1 || by_space.has_fewer_parts ? CellForm::Unclear : CellForm::Names;
}

std::string list_marks(const Column& column, const std::vector<std::string>& known) {
  const auto has_space = [](const std::string& name) { return name.find(' ') != name.npos; };
  // NumPy writes a list of numbers as [1 2].
  if (column.find([](auto& cell) { return is_bracketed(cell); }).has_value() &&
      std::ranges::none_of(known, has_space) && Splitting(column, ", ").are_numbers) {
    return ", ";
  }
  const auto has_marks = [](const std::string& cell) {
    return is_bracketed(cell) || cell.find_first_of(kListMarks) != cell.npos;
  };
  if (column.find(has_marks)) return kListMarks;
  if (!known.empty()) return std::ranges::any_of(known, has_space) ? kListMarks : " ";
  const Splitting words(column, " ");
  return words.most_alone > 0 || words.has_fewer_parts || words.are_numbers ? " " : kListMarks;
}

std::vector<std::string> split_list(std::string_view cell, std::string marks) {
  if (is_bracketed(cell)) {
    cell = cell.substr(1, cell.size() - 2);
    if (cell.starts_with('\'') || cell.starts_with('"')) marks += cell[0];
  }
  std::vector<std::string> names;
  while (!cell.empty()) {
    const std::size_t end = std::min(cell.find_first_of(marks), cell.size());
    if (std::string name = trimmed(cell.substr(0, end)); !name.empty())
      names.push_back(std::move(name));
    cell.remove_prefix(std::min(end + 1, cell.size()));
  }
  return names;
}

std::vector<bool> flags_in(const std::string& cell) {
  const bool is_tuple = cell.starts_with('(') && cell.ends_with(')');
  std::vector<bool> flags;
  for (const std::string& item :
       split_list(is_tuple ? cell.substr(1, cell.size() - 2) : cell, ";|, \r\n")) {
    const std::optional<double> flag =
        item.size() == 1 && !are_numbers({item}) ? std::nullopt : flag_of(item);
    // The "00" of "1,00" shows that the comma is a decimal mark.
    if (!flag || (item.size() > 1 && are_numbers({item}))) return {};
    flags.push_back(*flag == 1);
  }
  return flags;
}

std::size_t flag_list_length(const Column& column) {
  std::size_t length = 0;
  const auto differs = [&](const std::string& cell) {
    if (is_missing(cell)) return false;
    const std::size_t own = flags_in(cell).size();
    if (length == 0) length = own;
    return own < 2 || own != length;
  };
  return column.find(differs) ? 0 : length;
}

bool may_list_numbers(const Column& column) {
  // In a table that semicolons separate, only lists in rising order are a reason to doubt.
  const bool must_rise = column.table().separator == ';';
  const auto is_no_list = [&](const std::string& cell) {
    if (is_blank(cell)) return false;
    const std::vector<std::string> items = split_list(cell, ",");
    for (std::size_t n = 0; n < items.size(); ++n) {
      if (!are_numbers({items[n]}) || (items[n].size() > 1 && items[n][0] == '0')) return true;
      const auto rank = [&](std::size_t at) { return std::pair(items[at].size(), items[at]); };
      if (n > 0 && (must_rise ? rank(n) <= rank(n - 1) : items[n] == items[n - 1])) return true;
    }
    return false;
  };
  return rows_with_marks(column, ",") > 0 && !column.find(is_no_list) &&
         Splitting(column, ",").parts_recur;
}

void check_name_count(const Column& column, std::size_t count) {
  if (count > kMostNamesInColumn) {
    fail("the column '{}' is past the limit of {} different classes or tags", column.name(),
         kMostNamesInColumn);
  }
}

}  // namespace linnet::data
