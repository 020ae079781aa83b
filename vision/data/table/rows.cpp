#include "vision/data/table/rows.h"

#include <csv.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <utility>

#include "core/internal/check.h"
#include "vision/data/internal/text.h"
#include "vision/data/src/parts.h"

namespace linnet::data {
namespace {

// The first two limits are the size of an Excel sheet. The third bounds memory, since a cell takes
// 32 bytes besides its text.
constexpr std::size_t kMostTableRows = 1 << 20;
constexpr std::size_t kMostTableColumns = 1 << 14;
constexpr std::size_t kMostTableCells = 1 << 24;
constexpr std::size_t kMostCellBytes = 1 << 20;

/// Gathers cells into rows, and refuses them as soon as they pass a limit.
class RowCollector {
 public:
  std::int64_t row_number() const { return next_.number; }

  void add_cell(std::string_view cell) {
    if (cell.size() > kMostCellBytes) {
      fail("row {} has a cell that is past the limit of {} MiB", next_.number,
           kMostCellBytes >> 20);
    }
    check_table_size(1, next_.cells.size() + 1);
    next_.cells.push_back(trimmed(cell));
  }

  void end_row() {
    while (!next_.cells.empty() && next_.cells.back().empty()) next_.cells.pop_back();
    if (!next_.cells.empty()) {
      widest_ = std::max(widest_, next_.cells.size());
      check_table_size(rows_.size() + 1, widest_);
      rows_.push_back(next_);  // Copying, unlike moving, leaves the row no spare capacity.
    }
    next_.cells.clear();
    ++next_.number;
  }

  bool is_row_empty() const { return next_.cells.empty(); }
  std::vector<TableRow> take() { return std::move(rows_); }

 private:
  std::vector<TableRow> rows_;
  TableRow next_{1};
  std::size_t widest_ = 0;
};

/// Runs libcsv. Unless it is strict, a quote within a cell is an ordinary character, as in 5" nail.
class CsvParser {
 public:
  CsvParser(char separator, bool is_strict) : separator_(separator), is_strict_(is_strict) {}

  /// Parses the text into `rows`, and returns whether all its quotes were in place.
  bool parse(std::string_view text) {
    constexpr std::size_t kChunk = 1 << 16;
    csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL | (is_strict_ ? CSV_STRICT : 0));
    const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
    csv_set_delim(&parser, separator_);
    csv_set_blk_size(&parser, kChunk);
    for (std::size_t at = 0; at < text.size() && !has_stopped_; at += kChunk) {
      const std::string_view chunk = text.substr(at, kChunk);
      if (csv_parse(&parser, chunk.data(), chunk.size(), on_cell, on_row, this) != chunk.size())
        has_stopped_ = true;
    }
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&parser, on_cell, on_row, this) != 0) has_stopped_ = true;
    if (!failure_.empty()) throw Error(failure_);
    return !has_stopped_;
  }

  RowCollector rows;

 private:
  /// Runs a step and keeps any Error for later, since an exception must not pass through libcsv,
  /// which is C.
  template <typename Step>
  void guarded(const Step& step) {
    try {
      if (!has_stopped_) step();
    } catch (const Error& error) {
      failure_ = error.what();
      has_stopped_ = true;
    }
  }

  static void on_cell(void* data, std::size_t size, void* state) {
    CsvParser& self = *static_cast<CsvParser*>(state);
    const std::string_view cell(static_cast<char*>(data), size);
    // A stray quote that opens a cell swallows the cells and the rows that follow it.
    const char breaks[] = {'\r', '\n', self.separator_, '\0'};
    if (!self.is_strict_ && cell.find('"') != cell.npos && cell.find_first_of(breaks) != cell.npos)
      self.has_stopped_ = true;
    self.guarded([&] { self.rows.add_cell(cell); });
  }

  static void on_row(int ending, void* state) {
    CsvParser& self = *static_cast<CsvParser*>(state);
    const bool ends_crlf = std::exchange(self.last_ending_, ending) == '\r' && ending == '\n';
    if (!ends_crlf || !self.rows.is_row_empty()) self.guarded([&] { self.rows.end_row(); });
  }

  char separator_;
  bool is_strict_;
  bool has_stopped_ = false;
  int last_ending_ = 0;
  std::string failure_;
};

std::string_view without_quotes(std::string_view text) {
  const bool is_quoted = text.size() > 1 && text.starts_with('"') && text.ends_with('"');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

/// Returns where the first cell of a list's line ends: after a file extension that more words
/// follow, or else after the first word.
std::size_t end_of_first_cell(std::string_view line) {
  for (std::size_t at = 0; (at = line.find_first_of(" \t", at + 1)) != line.npos;) {
    if (ends_in_extension(without_quotes(line.substr(0, at)))) return at;
  }
  return std::min(line.find_first_of(" \t"), line.size());
}

/// Calls `visit` with each run of characters between spaces.
template <typename Visit>
void for_each_word(std::string_view text, const Visit& visit) {
  for (std::size_t at = 0; (at = text.find_first_not_of(" \t", at)) != text.npos;) {
    const std::size_t end = std::min(text.find_first_of(" \t", at), text.size());
    visit(text.substr(at, end - at));
    at = end;
  }
}

/// Returns whether the words after each path are separate columns, and not one label such as
/// "golden retriever". They are if all lines have equally many, and either a header names them or
/// the last is a number or a split's name.
bool has_word_columns(std::string_view text) {
  std::size_t width = 0;
  bool has_header = false;
  for (std::size_t lines = 0; !text.empty();) {
    const std::string line = take_line(text);
    if (line.empty()) continue;
    const std::size_t end = end_of_first_cell(line);
    std::size_t count = 1;
    std::string last;
    for_each_word(std::string_view(line).substr(end), [&](std::string_view word) {
      ++count;
      last = word;
    });
    check_table_size(++lines, 1);
    if (lines == 1) {
      width = count;
      has_header = line.find_first_of("./0123456789") >= end;
    }
    const bool is_number = last.find_first_not_of("0123456789+-.eE") == last.npos;
    if (count != width || width < 3 || !(has_header || is_number || is_plain_part_name(last)))
      return false;
  }
  return true;
}

std::vector<TableRow> parse_list(std::string_view text) {
  const bool has_columns = has_word_columns(text);
  RowCollector rows;
  while (!text.empty()) {
    const std::string whole = take_line(text);
    const std::string_view line = whole;
    const std::size_t end = end_of_first_cell(line);
    rows.add_cell(without_quotes(line.substr(0, end)));
    if (has_columns) {
      for_each_word(line.substr(end), [&](std::string_view word) { rows.add_cell(word); });
    } else {
      rows.add_cell(without_quotes(trimmed(line.substr(end))));
    }
    rows.end_row();
  }
  return rows.take();
}

}  // namespace

const std::string& TableRow::operator[](std::size_t column) const {
  static const std::string none;
  return column < cells.size() ? cells[column] : none;
}

std::vector<TableRow> parse_rows(std::string_view text, char separator) {
  if (separator == ' ') return parse_list(text);
  std::int64_t row = 0;
  for (const bool is_strict : {true, false}) {
    CsvParser parser(separator, is_strict);
    if (parser.parse(text)) return parser.rows.take();
    row = parser.rows.row_number();
  }
  fail(
      "row {} has a quote out of place, or one that is never closed. A cell that starts with a "
      "quote has to end with one, and each quote between them is written twice",
      row);
}

void check_table_size(std::size_t rows, std::size_t columns) {
  if (rows > kMostTableRows) fail("the table is past the limit of {} rows", kMostTableRows);
  if (columns > kMostTableColumns)
    fail("the table is past the limit of {} columns", kMostTableColumns);
  if (rows * columns > kMostTableCells) {
    fail("the table is past the limit of {} cells, with {} columns and at least {} rows",
         kMostTableCells, columns, rows);
  }
}

bool ends_in_extension(std::string_view text) {
  text.remove_prefix(text.size() - std::min<std::size_t>(text.size(), 5));
  const std::size_t dot = text.rfind('.');
  if (dot == text.npos || text.size() - dot < 4) return false;
  const auto is_alphanumeric = [](unsigned char byte) { return std::isalnum(byte) != 0; };
  return std::isalpha(text[dot + 1] & 255) != 0 &&
         std::ranges::all_of(text.substr(dot + 1), is_alphanumeric);
}

}  // namespace linnet::data
