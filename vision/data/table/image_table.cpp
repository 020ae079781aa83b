#include "vision/data/table/image_table.h"

#include <algorithm>
#include <set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSampledRows = 200;

/// Parses the first rows of a text. Any fault is left for the parsing of the whole text to report.
std::vector<TableRow> first_rows(std::string_view text, char separator) {
  constexpr std::size_t kBytes = 1 << 18;
  std::string head(text.substr(0, kBytes));
  if (head.find(separator) == head.npos) return {};
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      return parse_rows(head, separator);
    } catch (const Error&) {
      std::erase(head, '"');
    }
  }
  return {};
}

/// Returns how many different images each column names, in a sample of the rows.
std::vector<std::size_t> count_images(const std::vector<TableRow>& rows, const fs::path& file,
                                      ImageFinder& finder, CellMatch match) {
  std::vector<std::set<std::string_view>> cells(1);
  for (std::size_t n = 0; n < rows.size(); n += 1 + rows.size() / kSampledRows) {
    const std::vector<std::string>& own = rows[n].cells;
    cells.resize(std::max(cells.size(), own.size()));
    for (std::size_t c = 0; c < own.size() && own.size() > 1; ++c) cells[c].insert(own[c]);
  }
  std::vector<std::size_t> counts(cells.size());
  for (std::size_t c = 0; c < cells.size(); ++c) {
    counts[c] = std::ranges::count_if(cells[c], [&](std::string_view cell) {
      const bool is_number = cell.find_first_not_of("0123456789+-.,") == cell.npos;
      return (!is_number || match == CellMatch::Stem) &&
             finder.knows(std::string(cell), file, match);
    });
  }
  return counts;
}

[[noreturn]] void refuse_without_images(std::string_view text) {
  const std::vector<TableRow> seen = parse_rows(text, ',');
  if (seen.size() < 2) fail("the table has no rows below a header");
  std::vector<std::string> cells = seen[1].cells;
  for (std::string& cell : cells) cell = to_utf8(cell.substr(0, 100));
  fail(
      "no column names images that exist, such as in row {}: {}. They are looked for under the "
      "table's folder, or the one that --images names. The targets need a column of their own",
      seen[1].number, list_of(cells, 5));
}

/// Settles which column names the images, given how many each one does.
void choose_image_column(Table& table, const std::vector<std::size_t>& counts, CellMatch match,
                         const OpenOptions& options) {
  const std::string& given = options.targets.image_column;
  if (!given.empty() && (options.classes.empty() || table.find_column(given))) {
    table.image_column = table.column(given, "--image-column");
    return;
  }
  std::vector<std::size_t> rivals;
  for (std::size_t c = 0; c < std::min(counts.size(), table.header().size()); ++c) {
    if (2 * counts[c] > counts[table.image_column]) rivals.push_back(c);
  }
  // Where images are numbered, a column of ages or counts names some of them by chance.
  const auto is_unusual = [&](std::size_t c) { return !is_usual_image_header(table.header()[c]); };
  if (match == CellMatch::Stem && !std::ranges::all_of(rivals, is_unusual))
    std::erase_if(rivals, is_unusual);
  if (rivals.size() > 1) {
    fail("the columns '{}' and '{}' both name images; choose with --image-column",
         table.header()[rivals[0]], table.header()[rivals[1]]);
  }
  table.image_column = rivals.at(0);
}

}  // namespace

TablePreview preview_table(std::string_view text, const fs::path& file, ImageFinder& finder) {
  TablePreview best;
  for (const CellMatch match : {CellMatch::Path, CellMatch::Name, CellMatch::Stem}) {
    for (const char separator : {',', ';', '\t', '|', ' '}) {
      if (separator == ' ' && best.images > 0) break;
      const std::vector<TableRow> rows = first_rows(text, separator);
      const std::vector<std::size_t> counts = count_images(rows, file, finder, match);
      const std::size_t column = std::ranges::max_element(counts) - counts.begin();
      if (counts[column] <= best.images) continue;
      const bool has_usual_header =
          std::any_of(rows.begin(), rows.begin() + std::min<std::ptrdiff_t>(std::ssize(rows), 8),
                      [&](const TableRow& row) { return is_usual_image_header(row[column]); });
      best = {separator, match, std::min(rows.size(), kSampledRows), counts[column],
              are_numbers({rows[rows.size() / 2][column]}) && !has_usual_header};
    }
    if (best.images > 0) break;
  }
  return best;
}

Table parse_image_table(std::string_view text, const fs::path& file, ImageFinder& finder,
                        const OpenOptions& options) {
  const TablePreview preview = preview_table(text, file, finder);
  if (preview.images == 0) refuse_without_images(text);
  std::vector<TableRow> rows = parse_rows(text, preview.separator);
  const std::vector<std::size_t> counts = count_images(rows, file, finder, preview.match);
  const auto most = std::ranges::max_element(counts);
  if (*most == 0) refuse_without_images(text);
  Table table(std::move(rows), preview.separator, most - counts.begin(),
              [&](const std::string& cell) {
                return finder.knows(cell, file, preview.match) ||
                       looks_like_image(file.parent_path() / cell);
              });
  table.files = {file};
  choose_image_column(table, counts, preview.match, options);
  return table;
}

}  // namespace linnet::data
