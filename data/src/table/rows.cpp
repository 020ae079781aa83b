#include "data/src/table/rows.h"

#include <memory>
#include <utility>

#include <csv.h>

#include "core/internal/check.h"
#include "data/internal/text.h"

namespace linnet::data {

const std::string& TableRow::operator[](std::size_t column) const {
  static const std::string none;
  return column < cells.size() ? cells[column] : none;
}

std::vector<TableRow> parse_csv(const std::string& text, char separator) {
  struct Table {
    std::vector<TableRow> rows;
    TableRow next{1};
    int last_ending = 0;
  } table;
  const auto add_cell = [](void* cell, std::size_t size, void* state) {
    static_cast<Table*>(state)->next.cells.push_back(trimmed({static_cast<char*>(cell), size}));
  };
  const auto add_row = [](int ending, void* state) {
    auto& [rows, next, last_ending] = *static_cast<Table*>(state);
    const bool ends_crlf = std::exchange(last_ending, ending) == '\r' && ending == '\n';
    if (ends_crlf && next.cells.empty()) return;
    while (!next.cells.empty() && next.cells.back().empty()) next.cells.pop_back();
    if (!next.cells.empty()) rows.push_back(next);
    next = {next.number + 1};
  };

  csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, separator);
  if (csv_parse(&parser, text.data(), text.size(), add_cell, add_row, &table) != text.size() ||
      csv_fini(&parser, add_cell, add_row, &table) != 0) {
    fail("row {} has a quote out of place, or one that is never closed", table.next.number);
  }
  return std::move(table.rows);
}

}  // namespace linnet::data
