#include "data/src/table/cells.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/internal/text.h"

namespace linnet::data {
namespace {

bool is_one_of(const std::string& cell, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, lower_case(cell)) > 0;
}

bool is_blank(const std::string& cell) {
  return is_missing(cell) || is_one_of(cell, {"-", "?", "na"});
}

/// Without a plus, or the spaces and apostrophes that group digits, and with an ASCII minus.
std::string plain_number(std::string cell) {
  if (cell.starts_with("\xE2\x88\x92")) cell.replace(0, 3, "-");
  if (cell.starts_with('+')) cell.erase(0, 1);
  for (const std::string_view mark : {" ", "'", "\xC2\xA0", "\xE2\x80\xAF"}) {
    for (std::size_t at = 0; (at = cell.find(mark, at)) != std::string::npos;) {
      const std::size_t next = at + mark.size();
      if (std::min(cell.find_first_not_of("0123456789", next), cell.size()) != next + 3) break;
      cell.erase(at, mark.size());
    }
  }
  return cell;
}

/// Whether each `mark` could group thousands, as in 1,234,567.
bool may_group(std::string_view number, char mark) {
  if (number.starts_with('-')) number.remove_prefix(1);
  number = number.substr(0, number.find(mark == ',' ? '.' : ','));
  const std::size_t lead = number.find(mark);
  if (lead == std::string_view::npos || lead < 1 || lead > 3 || number[0] == '0') return false;
  for (std::size_t i = lead; i < number.size(); ++i) {
    if ((i - lead) % 4 == 0 ? number[i] != mark : std::isdigit(number[i] & 255) == 0) return false;
  }
  return (number.size() - lead) % 4 == 0;
}

std::optional<double> parse_decimal(std::string number, char mark) {
  const char other = mark == ',' ? '.' : ',';
  if (may_group(number, other)) std::erase(number, other);
  if (number.find(other) != std::string::npos) return {};
  std::ranges::replace(number, mark, '.');
  double value = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
  const bool is_whole = error == std::errc() && end == number.data() + number.size();
  return is_whole && std::isfinite(static_cast<float>(value)) ? std::optional(value) : std::nullopt;
}

constexpr std::string_view kListMarks = ";|,\n";

bool is_bracketed(std::string_view cell) { return cell.starts_with('[') && cell.ends_with(']'); }

/// "a; b" and "['a', 'b']" give a and b.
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

/// How the different cells of a column fall apart at some marks.
struct Splitting {
  Splitting(const std::vector<std::string>& all, const std::string& marks) {
    std::set cells(all.begin(), all.end());
    cells.erase("");
    std::set<std::string> parts;
    for (const std::string& cell : cells) {
      const std::vector<std::string> own = split_list(cell, marks);
      lengths.insert(own.size());
      for (const std::string& part : own) parts_recur = !parts.insert(part).second || parts_recur;
      const auto stands_alone = [&](const std::string& part) {
        return part != cell && cells.contains(part);
      };
      most_alone = std::max(most_alone, std::ranges::count_if(own, stands_alone));
    }
    has_fewer_parts = parts.size() < cells.size();
    are_numbers = data::are_numbers({parts.begin(), parts.end()});
  }

  std::set<std::size_t> lengths;
  std::ptrdiff_t most_alone = 0;  ///< Of one cell's parts, those that are whole cells too.
  bool parts_recur = false;
  bool has_fewer_parts = false;
  bool are_numbers = false;
};

}  // namespace

Column::Column(const ImageTable& table, std::size_t index)
    : table_(table), name_(table.header[index]) {
  for (const TableRow& row : table.rows) cells_.push_back(row[index]);
}

void Column::refuse(std::size_t row, std::string_view why) const {
  fail("row {} has '{}' in the column '{}', {}", table_.rows[row].number, cells_[row], name_, why);
}

bool Column::looks_numeric() const {
  std::int64_t lead = 0;
  for (const std::string& cell : cells_) {
    if (is_blank(cell)) continue;
    const std::string number = plain_number(cell);
    const std::size_t first = number.find_first_not_of("-.,($€£");
    lead += first != std::string::npos && std::isdigit(number[first] & 255) != 0 ? 1 : -1;
  }
  return lead > 0;
}

char Column::decimal_mark() const {
  std::optional<std::size_t> doubtful;
  for (std::size_t row = 0; row < cells_.size(); ++row) {
    const std::string number = plain_number(cells_[row]);
    const bool takes_point = parse_decimal(number, '.').has_value();
    if (takes_point != parse_decimal(number, ',').has_value()) return takes_point ? '.' : ',';
    // Spreadsheets separate by semicolons just where a comma is the decimal mark.
    const char* const marks = table_.separator == ';' ? ".," : ",";
    if (takes_point && number.find_first_of(marks) != std::string::npos && !doubtful)
      doubtful = row;
  }
  if (doubtful) {
    refuse(*doubtful,
           "where the mark may stand before decimals or between thousands; save the "
           "numbers without grouping, or with other than three decimals");
  }
  return '.';
}

std::vector<double> Column::numbers() const {
  const char mark = decimal_mark();
  std::vector<double> values(cells_.size(), NAN);
  for (std::size_t row = 0; row < cells_.size(); ++row) {
    if (is_blank(cells_[row])) continue;
    const std::optional<double> value = parse_decimal(plain_number(cells_[row]), mark);
    if (!value)
      refuse(row,
             "which is not a plain number. If these are names, give --task classify or multilabel");
    values[row] = *value;
  }
  return values;
}

std::optional<std::vector<double>> Column::flags() const {
  std::vector<double> values;
  for (const std::string& cell : cells_) {
    const std::string number = plain_number(cell);
    const double value =
        is_one_of(cell, {"true", "yes", "y", "x"}) ? 1
        : is_one_of(cell, {"false", "no", "n"})
            ? 0
            : parse_decimal(number, number.find(',') == 1 ? ',' : '.').value_or(-1);
    if (value != 0 && value != 1 && !is_blank(cell)) return {};
    values.push_back(is_blank(cell) ? NAN : value);
  }
  for (std::size_t row = 0, zeros = std::ranges::count(values, 0.0); row < values.size(); ++row) {
    if (zeros == 0 && cells_[row].empty()) values[row] = 0;
  }
  return values;
}

Column::Form Column::form() const {
  const auto rows_with = [&](std::string_view marks) {
    return std::ranges::count_if(
        cells_, [&](auto& cell) { return cell.find_first_of(marks) != cell.npos; });
  };
  if (std::ranges::all_of(cells_, [](auto& cell) { return cell.empty() || is_bracketed(cell); })) {
    return Form::Lists;
  }
  if (const auto lists = rows_with(";|\n"); lists > 0) {
    return 20 * lists > std::ssize(cells_) ? Form::Lists : Form::Unclear;
  }
  // A comma may be part of a name, as in "tench, Tinca tinca" or "Apple, scab".
  if (const Splitting by_comma(cells_, ","); by_comma.parts_recur) {
    return by_comma.most_alone > 0 || by_comma.lengths.size() > 1 ? Form::Lists : Form::Unclear;
  }
  const Splitting by_space(cells_, " ");
  return by_space.most_alone > 1 || by_space.has_fewer_parts ? Form::Unclear : Form::Names;
}

std::vector<std::vector<std::string>> Column::lists(const std::vector<std::string>& known) const {
  std::string marks(kListMarks);
  const bool has_marks = std::ranges::any_of(cells_, [&](auto& cell) {
    return is_bracketed(cell) || cell.find_first_of(marks) != cell.npos;
  });
  const Splitting by_space(cells_, " ");
  const auto has_space = [](const std::string& name) { return name.find(' ') != name.npos; };
  const bool words_are_tags =
      known.empty() ? by_space.most_alone > 0 || by_space.has_fewer_parts || by_space.are_numbers
                    : std::ranges::none_of(known, has_space);
  if (!has_marks && words_are_tags) marks = " ";
  std::vector<std::vector<std::string>> rows;
  rows.reserve(cells_.size());
  for (const std::string& cell : cells_)
    rows.push_back(split_list(is_missing(cell) ? "" : cell, marks));
  return rows;
}

bool is_missing(const std::string& cell) {
  return is_one_of(cell, {"", "n/a", "#n/a", "nan", "null"});
}

}  // namespace linnet::data
