#include "vision/data/table/table.h"

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/internal/text.h"

namespace linnet::data {
namespace {

/// Returns the row above `end` that is most likely the header: the one with the most filled cells.
/// Ties go to a row without numbers, then to the first with a usual name for the images, and
/// otherwise to the last.
std::size_t likeliest_header(const std::vector<TableRow>& rows, std::size_t end,
                             std::size_t image_column) {
  const auto merit = [&](const TableRow& row) {
    const bool is_usual = is_usual_image_header(row[image_column]);
    const auto is_numeric = [](const std::string& cell) { return are_numbers({cell}); };
    return std::tuple(std::ssize(row.cells) - std::ranges::count(row.cells, ""),
                      std::ranges::none_of(row.cells, is_numeric), is_usual,
                      is_usual ? -row.number : row.number);
  };
  std::size_t best = 0;
  auto most = merit(rows[0]);
  for (std::size_t row = 1; row < end; ++row) {
    if (const auto own = merit(rows[row]); own > most) std::tie(best, most) = std::pair(row, own);
  }
  return best;
}

/// Returns whether a row above the first existing image is data and not a header. It is if its
/// image is merely missing, which a later row with the same label shows.
bool is_data_row(const std::vector<TableRow>& rows, const TableRow& row, std::size_t image_column) {
  if (row[image_column].empty() || is_usual_image_header(row[image_column])) return false;
  const std::size_t label = image_column == 0 ? 1 : 0;
  return row.cells.size() == 2 && std::ranges::any_of(rows, [&](const TableRow& other) {
           return other[label] == row[label] && other[image_column] != row[image_column];
         });
}

}  // namespace

Table::Table(std::vector<TableRow> all, char cell_separator, std::size_t images,
             const std::function<bool(const std::string&)>& names_image)
    : rows(std::move(all)), image_column(images), separator(cell_separator) {
  const auto first =
      std::ranges::find_if(rows, [&](const TableRow& row) { return names_image(row[images]); });
  if (first == rows.end()) fail("no row names an image");
  std::size_t width = std::max(first->cells.size(), images + 1);
  if (first != rows.begin()) {
    const std::size_t best = likeliest_header(rows, first - rows.begin(), images);
    const bool is_title = rows[best].cells.size() == 1;
    has_header_ = !is_title && !is_data_row(rows, rows[best], images);
    if (has_header_) header_ = rows[best].cells;
    if (has_header_) rows.erase(rows.begin(), rows.begin() + std::ptrdiff_t(best) + 1);
    if (is_title) rows.erase(rows.begin(), first);
  }
  if (has_header_) {
    // Sheets that were joined repeat their header.
    std::erase_if(rows, [&](const TableRow& row) { return row.cells == header_; });
    header_.resize(std::max(header_.size(), images + 1));
  } else {
    for (const TableRow& row : rows) width = std::max(width, row.cells.size());
    for (std::size_t c = 0; c < width; ++c) header_.push_back(fmt::format("column {}", c + 1));
  }
  for (const TableRow& row : rows) {
    if (row.cells.size() > header_.size()) {
      fail("row {} has {} cells, but the header has {}; a cell that holds '{}' needs quotes",
           row.number, row.cells.size(), header_.size(), separator);
    }
  }
  for (std::size_t c = 0; c < header_.size(); ++c) {
    header_[c] = with_plain_spaces(header_[c]);
    by_key_.emplace(spelling_key(header_[c]), c);
  }
}

std::optional<std::size_t> Table::find_column(const std::string& name) const {
  std::vector<std::size_t> alike;
  std::vector<std::size_t> exact;
  for (auto [entry, end] = by_key_.equal_range(spelling_key(name)); entry != end; ++entry) {
    alike.push_back(entry->second);
    if (header_[entry->second] == name) exact.push_back(entry->second);
  }
  const std::vector<std::size_t>& found = exact.empty() ? alike : exact;
  if (found.size() > 1) fail("two columns are named '{}'", name);
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::size_t Table::column(const std::string& name, std::string_view flag) const {
  const std::optional<std::size_t> found = find_column(name);
  if (!found)
    fail("there is no column '{}' for {}; the columns are {}", name, flag, list_of(header_));
  return *found;
}

std::string Table::place(const TableRow& row) const {
  return fmt::format("row {}{}", row.number, files.size() > 1 ? " of " + files[row.file] : "");
}

std::vector<std::string> Table::append(Table other) {
  check_table_size(rows.size() + other.rows.size(), header_.size());
  std::vector<std::optional<std::size_t>> places(other.header_.size());
  std::vector<std::string> dropped;
  for (std::size_t c = 0; c < places.size(); ++c) {
    const std::string& name = other.header_[c];
    if (c == other.image_column) {
      places[c] = image_column;
    } else if (!name.empty()) {
      places[c] = find_column(name);
      if (!places[c]) dropped.push_back(name);
    }
  }
  for (TableRow& row : other.rows) {
    std::vector<std::string> cells(header_.size());
    for (std::size_t c = 0; c < row.cells.size(); ++c) {
      if (places[c]) cells[*places[c]] = std::move(row.cells[c]);
    }
    row.cells = std::move(cells);
    row.file = files.size();
    rows.push_back(std::move(row));
  }
  files.push_back(other.files.at(0));
  return dropped;
}

std::string spelling_key(std::string_view name) {
  std::string plain = with_plain_spaces(name);
  // pandas writes 3 as 3.0 in a column that has an empty cell.
  if (plain.ends_with(".0") && are_numbers({plain.substr(0, plain.size() - 2)}))
    plain.resize(plain.size() - 2);
  return folded(plain);
}

bool is_usual_image_header(const std::string& name) {
  const std::string lower = lower_case(name);
  const auto starts = [&](const char* word) { return lower.starts_with(word); };
  // A cell such as img_0007 names an image, not a column.
  return lower.find_first_of("0123456789") == lower.npos &&
         std::ranges::any_of(std::array{"im", "file", "path", "photo", "pic", "id", "name"},
                             starts);
}

}  // namespace linnet::data
