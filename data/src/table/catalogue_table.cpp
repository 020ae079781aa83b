// From the rows of a table to a catalogue: which are used, on which side, and with which targets.
#include <algorithm>
#include <cmath>
#include <map>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/src/formats/readers.h"
#include "data/src/parts.h"
#include "data/src/table/table_targets.h"

namespace linnet::data {
namespace {

/// Of a column that numbers the rows or what they show, in lower case.
bool names_an_id(const std::string& name) {
  constexpr std::string_view kNames[] = {"", "id", "index", "#", "no", "no."};
  return std::ranges::count(kNames, name) > 0 || name.starts_with("unnamed:") ||
         name.ends_with("_id") || name.ends_with(" id");
}

class TableReader {
 public:
  TableReader(const std::filesystem::path& file, const OpenOptions& options)
      : options_(options),
        table_(file, options.targets.image_column),
        split_(table_.find_column("split")),
        catalogue_{.targets = options.targets} {
    const std::string& group = options.targets.group_column;
    // A model may be scored on a table that lacks the groups it was trained with.
    if (!group.empty()) {
      group_ =
          options.classes.empty() ? table_.column(group, "--group") : table_.find_column(group);
    }
  }

  Catalogue read() && {
    drop_missing_images();
    std::vector<Column> columns;
    for (const std::size_t index : target_columns()) columns.emplace_back(table_, index);
    const TargetFormat& given = options_.targets;
    Source all{.target_kind =
                   given.kind ? *given.kind : kind_of_columns(columns, !given.columns.empty())};
    read_targets(columns, options_.classes, all);
    catalogue_.targets.columns.clear();
    for (const Column& column : columns) catalogue_.targets.columns.push_back(column.name());
    add_rows(all, columns);
    return std::move(catalogue_);
  }

 private:
  void drop_missing_images() {
    std::vector<Skipped> missing;
    std::erase_if(table_.rows, [&](const TableRow& row) {
      const std::string& cell = row[table_.image_column];
      if (table_.locate(cell)) return false;
      missing.push_back({cell.empty() ? "an empty cell" : cell, fmt::format("row {}", row.number)});
      return true;
    });
    if (missing.size() > table_.rows.size()) {
      fail("{} of the {} images do not exist, such as {} in {}. Paths are relative to the table",
           missing.size(), missing.size() + table_.rows.size(), missing[0].name, missing[0].cause);
    }
    leave_out(catalogue_, "missing_image", "rows name no image that exists", missing);
  }

  /// Those asked for, or else all but the known ones, the empty ones and row numbers.
  std::vector<std::size_t> target_columns() const {
    std::vector<std::size_t> chosen;
    for (const std::string& name : options_.targets.columns) {
      const std::size_t index = table_.column(name, "--target");
      if (std::ranges::count(chosen, index) == 0) chosen.push_back(index);
    }
    if (!chosen.empty()) return chosen;
    for (std::size_t c = 0; c < table_.header.size(); ++c) {
      const std::string name = lower_case(table_.header[c]);
      const auto is_filled = [&](const TableRow& row) { return !row[c].empty(); };
      if (c != table_.image_column && c != split_ && c != group_ && !names_an_id(name) &&
          std::ranges::any_of(table_.rows, is_filled)) {
        chosen.push_back(table_.column(table_.header[c], "--target"));
      }
    }
    if (chosen.empty()) fail("none of the columns {} holds targets", list_of(table_.header));
    return chosen;
  }

  Part part_of(std::size_t row) const {
    if (!split_) return Part::Train;
    const std::optional<Part> part = part_named(table_.rows[row][*split_]);
    if (!part) Column(table_, *split_).refuse(row, "which is not train, val or test");
    return *part;
  }

  /// The name of a column that this row needs and leaves empty.
  std::optional<std::string> empty_cell(const Source& all, const std::vector<Column>& columns,
                                        std::size_t row) const {
    for (const std::optional<std::size_t>& c : {split_, group_}) {
      if (c && table_.rows[row][*c].empty()) return table_.header[*c];
    }
    if (all.labels[row] < 0) return columns[0].name();
    for (std::size_t c = 0; !all.values.empty() && c < all.classes.size(); ++c) {
      if (std::isnan(all.values[row][c])) return all.classes[c];
    }
    return {};
  }

  void add_rows(const Source& all, const std::vector<Column>& columns) {
    std::vector<Skipped> incomplete;
    std::vector<std::size_t> rows;
    for (std::size_t row = 0; row < table_.rows.size(); ++row) {
      if (const std::optional<std::string> column = empty_cell(all, columns, row)) {
        incomplete.push_back(
            {table_.rows[row][table_.image_column],
             fmt::format("row {}, column '{}'", table_.rows[row].number, *column)});
      } else {
        rows.push_back(row);
      }
    }
    if (incomplete.size() > rows.size()) {
      fail("{} of the {} rows have an empty cell, such as {}", incomplete.size(),
           table_.rows.size(), incomplete[0].cause);
    }
    leave_out(catalogue_, "empty_cell", "rows have an empty cell", incomplete);

    catalogue_.source = {.classes = all.classes, .target_kind = all.target_kind};
    for (const std::size_t row : rows) add_row(all, row, part_of(row), columns.size() == 1);
  }

  /// With `joins_tags`, the rows of one image add up their tags. Otherwise they have to agree.
  void add_row(const Source& all, std::size_t row, Part part, bool joins_tags) {
    Source& source = catalogue_.source;
    const TableRow& cells = table_.rows[row];
    const std::string path = *table_.locate(cells[table_.image_column]);
    const auto [entry, is_new] =
        added_.try_emplace({path, part}, source.names.size(), cells.number);
    if (is_new) {
      source.names.push_back(path);
      source.labels.push_back(all.labels[row]);
      if (!all.values.empty()) source.values.push_back(all.values[row]);
      if (group_) source.groups.push_back(folded(cells[*group_]));
      catalogue_.parts.push_back(part);
      return;
    }
    const auto [place, earlier_row] = entry->second;
    if (joins_tags && all.target_kind == TargetKind::Tags) {
      std::ranges::transform(source.values[place], all.values[row], source.values[place].begin(),
                             std::ranges::max);
    } else if (source.labels[place] != all.labels[row] ||
               (!all.values.empty() && source.values[place] != all.values[row])) {
      fail("rows {} and {} give {} different targets{}", earlier_row, cells.number, path,
           all.values.empty() ? ". If it has both, give --task multilabel" : "");
    }
  }

  const OpenOptions& options_;
  ImageTable table_;
  std::optional<std::size_t> split_;
  std::optional<std::size_t> group_;
  Catalogue catalogue_;
  /// By path and part: the place in the catalogue, and the number of the first row.
  std::map<std::pair<std::string, Part>, std::pair<std::size_t, std::int64_t>> added_;
};

std::filesystem::path find_table(const FileList& files, const OpenOptions& /*options*/) {
  constexpr std::string_view kOtherFormats[] = {".json", ".xml", ".yaml", ".yml"};
  const bool is_other = std::ranges::count(kOtherFormats, extension_of(files.given_file())) > 0;
  return is_other ? std::filesystem::path() : files.given_file();
}

Catalogue catalogue_table(const FileList& files, const OpenOptions& options) {
  const std::filesystem::path& file = files.given_file();
  try {
    Catalogue catalogue = TableReader(file, options).read();
    if (catalogue.source.classes.empty()) fail("no row has a target");
    read_from_files(catalogue, file.parent_path());
    return catalogue;
  } catch (const Error& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

}  // namespace

Reader table_reader() {
  return {"table",
          {TargetKind::Label, TargetKind::Tags, TargetKind::Values},
          find_table,
          catalogue_table};
}

}  // namespace linnet::data
