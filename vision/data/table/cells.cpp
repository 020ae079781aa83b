#include "vision/data/table/cells.h"

#include <linnet/text.h>

#include <cmath>
#include <unordered_map>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"

namespace linnet::data {
namespace {

constexpr std::size_t kLongestNumber = 100;

bool is_one_of(const std::string& cell, std::initializer_list<std::string_view> words) {
  // Most cells are told apart without the cost of folding their case.
  if (cell.size() > 8 || std::isdigit(cell.c_str()[0] & 255) != 0) return false;
  return std::ranges::count(words, lower_case(cell)) > 0;
}

/// Returns a number's text with an ASCII minus, and without a plus or the spaces and apostrophes
/// that group digits.
std::string plain_number(std::string cell) {
  if (cell.starts_with("\xE2\x88\x92")) cell.replace(0, 3, "-");
  if (cell.starts_with('+')) cell.erase(0, 1);
  if (cell.find_first_of(" '\xC2\xE2") == cell.npos || cell.size() > kLongestNumber) return cell;
  for (const std::string_view mark : {" ", "'", "\xC2\xA0", "\xE2\x80\xAF"}) {
    for (std::size_t at = 0; (at = cell.find(mark, at)) != std::string::npos;) {
      const std::size_t next = at + mark.size();
      if (std::min(cell.find_first_not_of("0123456789", next), cell.size()) != next + 3) break;
      cell.erase(at, mark.size());
    }
  }
  return cell;
}

/// Returns whether each `mark` could be a thousands separator, as in 1,234,567.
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
  const std::optional<double> value = parse_double(number);
  return value && std::isfinite(static_cast<float>(*value)) ? value : std::nullopt;
}

}  // namespace

Column::Column(const Table& table, std::size_t index) : table_(&table), index_(index) {
  std::unordered_map<std::string_view, std::uint32_t> seen;
  row_values_.reserve(table.rows.size());
  for (const TableRow& row : table.rows) {
    const auto [entry, is_new] = seen.try_emplace(row[index], first_rows_.size());
    if (is_new) first_rows_.push_back(row_values_.size());
    row_values_.push_back(entry->second);
  }
}

void Column::refuse(std::size_t value, std::string_view why) const {
  constexpr std::size_t kShown = 100;
  const std::string& cell = this->value(value);
  std::string shown = to_utf8(cell.substr(0, kShown)) + (cell.size() > kShown ? "..." : "");
  for (std::size_t at = 0; (at = shown.find_first_of("\r\n", at)) != shown.npos;)
    shown.replace(at, 1, shown[at] == '\n' ? "\\n" : "");
  fail("{} has '{}' in the column '{}', {}", table_->place(table_->rows[first_rows_[value]]), shown,
       name(), why);
}

std::vector<std::int64_t> Column::row_counts() const {
  std::vector<std::int64_t> counts(value_count());
  for (const std::uint32_t n : row_values_) ++counts[n];
  return counts;
}

bool Column::determines(const Column& other) const {
  for (std::size_t row = 0; row < row_values_.size(); ++row) {
    const std::uint32_t n = row_values_[row];
    if (other.row_values_[row] != other.row_values_[first_rows_[n]] && !value(n).empty())
      return false;
  }
  return true;
}

bool Column::looks_numeric() const {
  const std::vector<std::int64_t> counts = row_counts();
  std::int64_t lead = 0;
  for (std::size_t n = 0; n < value_count(); ++n) {
    if (is_blank(value(n))) continue;
    const std::string number = plain_number(value(n));
    const std::size_t first = number.find_first_not_of("-.,($€£");
    lead += first != number.npos && std::isdigit(number[first] & 255) != 0 ? counts[n] : -counts[n];
  }
  return lead > 0;
}

char Column::decimal_mark() const {
  std::optional<std::size_t> doubtful;
  for (std::size_t n = 0; n < value_count(); ++n) {
    if (value(n).find_first_of(".,") == std::string::npos) continue;
    const std::string number = plain_number(value(n));
    const bool takes_point = parse_decimal(number, '.').has_value();
    if (takes_point != parse_decimal(number, ',').has_value()) return takes_point ? '.' : ',';
    // Spreadsheets use semicolons between cells exactly where a comma is the decimal mark.
    const char* const marks = table_->separator == ';' ? ".," : ",";
    if (takes_point && number.find_first_of(marks) != std::string::npos && !doubtful) doubtful = n;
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
  std::vector<double> numbers(value_count(), NAN);
  for (std::size_t n = 0; n < value_count(); ++n) {
    if (is_blank(value(n))) continue;
    const std::optional<double> number = parse_decimal(plain_number(value(n)), mark);
    if (!number)
      refuse(n,
             "which is not a plain number. If these are names, give --task classify or multilabel");
    numbers[n] = *number;
  }
  return numbers;
}

std::optional<std::vector<double>> Column::flags() const {
  std::vector<double> flags;
  for (std::size_t n = 0; n < value_count(); ++n) {
    const std::optional<double> flag = flag_of(value(n));
    if (!flag && !is_blank(value(n))) return {};
    flags.push_back(flag.value_or(NAN));
  }
  const auto empty = find([](const std::string& cell) { return cell.empty(); });
  if (empty && std::ranges::count(flags, 0.0) == 0) flags[*empty] = 0;
  return flags;
}

bool is_missing(const std::string& cell) {
  return is_one_of(cell, {"", "n/a", "#n/a", "n.a.", "<na>", "nan", "null", "\\n", "#value!",
                          "#div/0!", "#ref!"});
}

bool is_blank(const std::string& cell) {
  return is_missing(cell) || is_one_of(cell, {"-", "?", "na"});
}

std::optional<double> flag_of(const std::string& cell) {
  if (is_one_of(cell, {"true", "yes", "y", "x"})) return 1;
  if (is_one_of(cell, {"false", "no", "n"})) return 0;
  const std::string number = plain_number(cell);
  const double value = parse_decimal(number, number.find(',') == 1 ? ',' : '.').value_or(-1);
  return value == 0 || value == 1 ? std::optional(value) : std::nullopt;
}

}  // namespace linnet::data
