#include "data/src/table/image_table.h"

#include <algorithm>
#include <tuple>

#include <array>
#include <set>
#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/internal/text.h"
#include "data/src/walk.h"

namespace linnet::data {

namespace fs = std::filesystem;

ImageTable::ImageTable(const fs::path& file, const std::string& column)
    : folder_(file.parent_path()) {
  const std::string text = read_text(file);
  if (text.find('\0') != std::string::npos) {
    fail("this is not a folder, nor a table in UTF-8 text; save a spreadsheet as \"CSV UTF-8\"");
  }
  choose_separator(text);
  for (const bool by_stem : {false, true}) {
    for (const fs::path& folder : {folder_, folder_ / "images"}) {
      if (!rows.empty() || !is_folder(folder / ".")) break;
      for (const fs::path& path : visible_entries(folder / ".")) {
        if (path.has_extension() && looks_like_image(path)) {
          by_name_.emplace(by_stem ? path.stem() : path.filename(), folder / path.filename());
        }
      }
    }
    if (rows.empty()) choose_separator(text);
  }
  if (rows.empty()) {
    const std::vector<TableRow> seen = parse_csv(text, ',');
    if (seen.size() < 2) fail("the table has no rows below a header");
    fail(
        "no column names images that exist, such as in row {}: {}. Paths are relative to the "
        "table, and the targets need a column of their own",
        seen[1].number, list_of(seen[1].cells, 5));
  }

  const std::vector<std::int64_t> counts = count_images(rows);
  image_column = std::ranges::max_element(counts) - counts.begin();
  take_header(image_column);
  if (!column.empty()) {
    image_column = this->column(column, "--image-column");
    return;
  }
  for (std::size_t other = 0; other < std::min(counts.size(), header.size()); ++other) {
    if (other != image_column && 2 * counts[other] > counts[image_column]) {
      fail("the columns '{}' and '{}' both name images; choose with --image-column",
           header[image_column], header[other]);
    }
  }
}

std::optional<fs::path> ImageTable::locate(std::string cell) const {
  if (by_name_.count(cell) == 1) return by_name_.find(cell)->second;
  std::error_code ignored;
  if (!fs::is_regular_file(folder_ / cell, ignored)) std::ranges::replace(cell, '\\', '/');
  if (!fs::is_regular_file(folder_ / cell, ignored)) return {};
  return (folder_ / cell).lexically_normal();
}

/// The different images that each column names, in a sample of the rows.
std::vector<std::int64_t> ImageTable::count_images(const std::vector<TableRow>& candidates) const {
  constexpr std::size_t kSample = 200;
  std::vector<std::set<fs::path>> images(1);
  for (std::size_t n = 0; n < candidates.size(); n += 1 + candidates.size() / kSample) {
    const std::vector<std::string>& cells = candidates[n].cells;
    images.resize(std::max(images.size(), cells.size()));
    for (std::size_t c = 0; c < cells.size() && cells.size() > 1; ++c) {
      const std::optional<fs::path> path = locate(cells[c]);
      if (path && looks_like_image(*path)) images[c].insert(*path);
    }
  }
  std::vector<std::int64_t> counts(images.size());
  std::ranges::transform(images, counts.begin(), [](auto& each) { return std::ssize(each); });
  return counts;
}

/// Leaves no rows if none gives a column of images.
void ImageTable::choose_separator(const std::string& text) {
  std::int64_t most = 0;
  std::string failure;
  for (const char candidate : {',', ';', '\t'}) {
    if (text.find(candidate) == std::string::npos) continue;
    try {
      std::vector<TableRow> parsed = parse_csv(text, candidate);
      if (const std::int64_t found = std::ranges::max(count_images(parsed)); found > most) {
        most = found;
        rows = std::move(parsed);
        separator = candidate;
      }
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  if (most == 0 && !failure.empty()) throw Error(failure);
}

/// Of the rows above the first image, the fullest. Of equals, the first with a usual name for the
/// images, and otherwise the last that holds no number.
void ImageTable::take_header(std::size_t column) {
  const auto first = std::ranges::find_if(rows, [&](const TableRow& row) {
    return locate(row[column]) || looks_like_image(folder_ / row[column]);
  });
  if (first == rows.begin())
    fail("there is no header above row {} to name the columns", first->number);
  const auto merit = [&](const TableRow& row) {
    const bool is_usual = std::ranges::any_of(
        std::array{"im", "file", "path", "photo", "id"},
        [&](const char* word) { return lower_case(row[column]).starts_with(word); });
    const auto is_numeric = [](const std::string& cell) { return are_numbers({cell}); };
    return std::tuple(std::ssize(row.cells) - std::ranges::count(row.cells, ""),
                      std::ranges::none_of(row.cells, is_numeric), is_usual,
                      is_usual ? -row.number : row.number);
  };
  const auto best = std::ranges::max_element(rows.begin(), first, {}, merit);
  header = best->cells;
  header.resize(std::max(header.size(), column + 1));
  rows.erase(rows.begin(), best + 1);
  // Sheets that were joined repeat their header.
  std::erase_if(rows, [&](const TableRow& row) { return row.cells == header; });
  for (const TableRow& row : rows) {
    if (row.cells.size() > header.size()) {
      fail("row {} has {} cells, but the header has {}; a cell that holds '{}' needs quotes",
           row.number, row.cells.size(), header.size(), separator);
    }
  }
}

std::optional<std::size_t> ImageTable::find_column(const std::string& name) const {
  const bool is_exact = std::ranges::count(header, name) > 0;
  const auto matches = [&](const std::string& own) {
    return is_exact ? own == name : folded(own) == folded(trimmed(name));
  };
  const auto found = std::ranges::find_if(header, matches);
  if (found == header.end()) return {};
  if (std::ranges::count_if(header, matches) > 1) fail("two columns are named '{}'", name);
  return found - header.begin();
}

std::size_t ImageTable::column(const std::string& name, std::string_view flag) const {
  const std::optional<std::size_t> found = find_column(name);
  if (!found)
    fail("there is no column '{}' for {}; the columns are {}", name, flag, list_of(header));
  return *found;
}

}  // namespace linnet::data
