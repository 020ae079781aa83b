// Turns the rows of tables into a listing: which rows are used, in which split, and with which
// targets.
#include "vision/data/table/list_tables.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/internal/split_record.h"
#include "vision/data/src/part_lists.h"
#include "vision/data/src/parts.h"
#include "vision/data/src/walk.h"
#include "vision/data/table/column_roles.h"
#include "vision/data/table/image_table.h"
#include "vision/data/table/table_parts.h"
#include "vision/data/table/table_targets.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Puts a table's name before the cause of an Error.
template <typename Body>
auto naming_table(const fs::path& file, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

/// Returns the folder that --images names, relative to the working directory or to the data, or an
/// empty path if it names none.
fs::path given_image_folder(const FileList& files, const OpenOptions& options) {
  const fs::path given = options.targets.image_folder;
  if (given.empty()) return {};
  // A model stores the folder relative to the data, so that the two can move together.
  std::vector<fs::path> readings = {given, files.root() / given};
  if (!options.classes.empty()) std::ranges::reverse(readings);
  const auto found = std::ranges::find_if(readings, is_folder);
  if (found != readings.end()) return found->lexically_normal();
  if (options.classes.empty()) fail("there is no folder {} for --images", given.string());
  return {};
}

/// Returns whether a competition's test table gives no real targets: its cells are empty, or all
/// the same number.
bool lacks_targets(const Table& table, const std::vector<std::string>& targets) {
  std::set<std::string> cells;
  for (const std::string& name : targets) {
    const std::optional<std::size_t> c = table.find_column(name);
    for (std::size_t row = 0; c && row < table.rows.size() && cells.size() < 2; ++row) {
      if (!is_blank(table.rows[row][*c])) cells.insert(table.rows[row][*c]);
    }
  }
  return cells.empty() || (cells.size() == 1 && table.rows.size() > 2 &&
                           cells.begin()->find_first_not_of("-.0123456789") == std::string::npos);
}

class TableReader {
 public:
  TableReader(const std::vector<TableFile>& tables, const FileList& files,
              const OpenOptions& options)
      : tables_(tables),
        files_(files),
        options_(options),
        image_folder_(given_image_folder(files, options)),
        anywhere_(files),
        in_image_folder_(files, image_folder_),
        is_version_2_(!options.split.empty() && SplitRecord(options.split).version() < 3),
        listing_{.targets = options.targets} {}

  Listing read() && {
    naming_table(tables_[0].path, [&] {
      auto [table, finder] = parse(tables_[0]);
      table_ = std::move(table);
      split_ = obey_split_column(*table_, options_, tables_.size() == 1);
      locate(*table_, *finder, tables_[0]);
      choose_columns();
    });
    std::vector<std::string> names(targets_.columns.size());
    std::ranges::transform(targets_.columns, names.begin(), &Column::name);
    for (std::size_t n = 1; n < tables_.size(); ++n)
      naming_table(tables_[n].path, [&] { append(tables_[n], names); });
    naming_table(table_->files.size() > 1 ? files_.root() : tables_[0].path, [&] {
      if (table_->files.size() > 1) view_columns_again();
      leave_out(listing_, "missing_image", "rows name no image that exists", missing_);
      settle_parts();
      group_ = choose_group(columns_, targets_.columns, options_);
      record_choices(names);
      note_unnamed_images();
      add_rows();
    });
    return std::move(listing_);
  }

 private:
  /// Parses a table, and says where its images are to be looked for.
  std::pair<Table, ImageFinder*> parse(const TableFile& file) {
    const std::string text = files_.text_of(file.path);
    ImageFinder& finder = keeps_to_image_folder(file, text) ? in_image_folder_ : anywhere_;
    return {parse_image_table(text, file.path, finder, options_), &finder};
  }

  /// Returns whether to look for this table's images only in `image_folder_`. That folder may come
  /// from a model or be meant for another table, and then need not suit this one.
  bool keeps_to_image_folder(const TableFile& file, const std::string& text) {
    if (image_folder_.empty()) return false;
    if (options_.classes.empty() && &file == tables_.data()) return true;
    const std::optional<Part> part = part_named((image_folder_ / "").parent_path());
    const auto is_for_table = [&](const fs::path& folder) {
      return part_named(folder) == file.part;
    };
    const fs::path beside = (image_folder_ / "..").lexically_normal();
    if (part && file.part && part != file.part &&
        std::ranges::any_of(subfolders(beside), is_for_table))
      return false;
    return preview_table(text, file.path, in_image_folder_).images > 0;
  }

  /// Finds each row's image, and drops the rows that have none.
  void locate(Table& table, ImageFinder& finder, const TableFile& file) {
    finder.locate(table, file.part);
    const std::size_t earlier = missing_.size();
    const std::string of = tables_.size() > 1 ? " of " + file.path.string() : "";
    const auto is_lost = [](const TableRow& row) { return row.image.empty(); };
    const std::size_t lost = std::ranges::count_if(table.rows, is_lost);
    for (const TableRow& row : table.rows) {
      if (!is_lost(row)) continue;
      const std::string& cell = row[table.image_column];
      missing_.push_back({cell.empty() ? "an empty cell" : cell, table.place(row) + of});
      if (2 * lost > table.rows.size()) {
        fail(
            "{} of the {} images do not exist, such as {} in {}. They are looked for under the "
            "table's folder, or the one that --images names",
            lost, table.rows.size(), missing_[earlier].name, table.place(row));
      }
    }
    std::erase_if(table.rows, is_lost);
    listing_.label_files.push_back(file.path);
  }

  void choose_columns() {
    const std::set<std::size_t> split(split_.found.begin(), split_.found.end());
    for (std::size_t c = 0; c < table_->header().size(); ++c) {
      if (c != table_->image_column && !split.contains(c)) columns_.emplace_back(*table_, c);
    }
    targets_ = choose_targets(columns_, *table_, options_);
  }

  /// Rebuilds the column views, so that they include the rows that have been appended.
  void view_columns_again() {
    for (std::vector<Column>* columns : {&columns_, &targets_.columns}) {
      for (Column& column : *columns) column = Column(*table_, column.index());
    }
  }

  /// Appends a validation or test table, whose columns named `targets` hold the targets.
  void append(const TableFile& file, const std::vector<std::string>& targets) {
    auto [table, finder] = parse(file);
    if (file.part == Part::Test && lacks_targets(table, targets)) {
      listing_.notes.push_back(
          fmt::format("{} has no targets, and is not used", file.path.string()));
      return;
    }
    for (const std::string& name : targets) table.column(name, "--target");
    locate(table, *finder, file);
    for (TableRow& row : table.rows) row.part = file.part;
    std::ranges::copy(table_->append(std::move(table)), std::back_inserter(unused_columns_));
  }

  /// Gives a split to each row that no column or table has given one. A row with an empty cell in
  /// the split column gets none.
  void settle_parts() {
    const std::string& given = options_.targets.split_column;
    if (given == "none") {
      for (TableRow& row : table_->rows) row.part = Part::Train;
    }
    if (!split_.obeyed.empty()) return;
    if (given.empty() && table_->files.size() == 1 && !obey_part_lists() &&
        obey_split_folders(*table_, files_.root())) {
      listing_.notes.emplace_back(
          "The folders of the images give the split. To ignore them, give --split-column none");
    }
    for (TableRow& row : table_->rows) row.part = row.part.value_or(Part::Train);
  }

  /// Takes the split from lists of names such as train.txt and val.txt, in a folder that holds one
  /// table. Returns whether there were any.
  bool obey_part_lists() {
    if (!files_.given_file().empty() || tables_.size() > 1 || tables_[0].part) return false;
    std::map<std::string, Part> parts;
    for (const auto& [image, part] : read_part_lists(files_, usual_lists(files_), listing_))
      parts[image.lexically_normal()] = part;
    for (TableRow& row : table_->rows) {
      if (const auto found = parts.find(row.image); found != parts.end()) row.part = found->second;
    }
    return !parts.empty();
  }

  /// Stores the inferred columns in the listing's format, and adds notes on how each column is
  /// used.
  void record_choices(const std::vector<std::string>& targets) {
    const std::vector<std::string>& header = table_->header();
    TargetFormat& format = listing_.targets;
    // A run that resumes compares the names with those that it stored, so they stay as they are.
    if (options_.classes.empty()) {
      format.group_column = group_ ? header[*group_] : "none";
      if (split_.obeyed.size() == 1) format.split_column = header[split_.obeyed[0]];
    }
    if (!image_folder_.empty()) format.image_folder = fs::proximate(image_folder_, files_.root());
    if (options_.classes.empty() || format.columns.empty()) format.columns = targets;

    std::set<std::size_t> used = {table_->image_column};
    for (const Column& column : targets_.columns) used.insert(column.index());
    for (const std::size_t c : split_.obeyed) {
      used.insert(c);
      listing_.notes.push_back(fmt::format("The column '{}' gives the split", header[c]));
    }
    if (group_) {
      used.insert(*group_);
      listing_.notes.push_back(fmt::format(
          "Images with the same '{}' stay on one side of the split, unless you give --group none",
          header[*group_]));
    }
    std::vector<std::string> unused;
    for (std::size_t c = 0; c < header.size(); ++c) {
      if (!used.contains(c))
        unused.push_back(header[c].empty() ? fmt::format("column {}", c + 1) : header[c]);
    }
    std::ranges::copy(unused_columns_, std::back_inserter(unused));
    if (!unused.empty())
      listing_.notes.push_back("These columns are not used: " + list_of(unused, 100));
  }

  void note_unnamed_images() {
    std::unordered_set<std::string_view> named;
    std::set<std::string_view> folders;
    for (const TableRow& row : table_->rows) {
      named.insert(row.image);
      folders.insert(std::string_view(row.image).substr(0, row.image.rfind('/') + 1));
    }
    std::vector<std::string> unnamed;
    for (const std::string_view folder : folders) {
      for (const fs::path& entry : visible_entries(folder.empty() ? "." : folder)) {
        std::string path = std::string(folder) + entry.filename().string();
        if (!named.contains(path) && !is_folder(entry) && looks_like_image(entry))
          unnamed.push_back(std::move(path));
      }
    }
    if (unnamed.empty()) return;
    listing_.notes.push_back(fmt::format("{} images are in no row, and are not used: {}",
                                         unnamed.size(), list_of(unnamed, 3)));
  }

  /// Returns the index of a column that this row needs but leaves empty, if there is one.
  std::optional<std::size_t> gap_in(const TableRow& row, const RowTargets& targets,
                                    bool has_lists) const {
    if (!row.part) return split_.obeyed[0];
    if (!is_version_2_) return targets.gap;
    // A run of version 2 left out rows without a group, and took "N/A" for an empty list of labels.
    if (group_ && row[*group_].empty()) return group_;
    return has_lists ? std::nullopt : targets.gap;
  }

  void add_rows() {
    const std::optional<TargetKind> given = options_.targets.kind;
    const TargetKind kind = given ? *given : kind_of_columns(targets_);
    TableTargets all = read_targets(targets_.columns, kind, options_.classes);
    if (all.classes.empty()) fail("no row has a target");
    std::ranges::copy(all.notes, std::back_inserter(listing_.notes));
    const bool has_lists =
        kind == TargetKind::Tags && targets_.columns.size() == 1 && all.classes.size() > 1;
    listing_.source = {.classes = std::move(all.classes), .target_kind = kind};

    std::vector<Skipped> incomplete;
    std::vector<RowTargets> by_image;
    // For each image and split, this has its index in the listing and its first row.
    std::map<std::pair<std::string_view, Part>, std::pair<std::size_t, const TableRow*>> added;
    for (std::size_t n = 0; n < table_->rows.size(); ++n) {
      const TableRow& row = table_->rows[n];
      if (const std::optional<std::size_t> gap = gap_in(row, all.rows[n], has_lists)) {
        incomplete.push_back(
            {row[table_->image_column], fmt::format("{}, column '{}'", table_->place(row),
                                                    table_->header()[*gap].substr(0, 100))});
        continue;
      }
      const auto [entry, is_new] = added.try_emplace({row.image, *row.part}, by_image.size(), &row);
      const auto [place, first] = entry->second;
      if (is_new) {
        add_image(row);
        by_image.push_back(std::move(all.rows[n]));
      } else if (has_lists) {
        std::ranges::copy(all.rows[n].classes, std::back_inserter(by_image[place].classes));
      } else if (by_image[place] != all.rows[n]) {
        fail("{} and {} give {} different targets{}", table_->place(*first), table_->place(row),
             row.image,
             kind == TargetKind::Label ? ". If it has both, give --task multilabel" : "");
      }
    }
    if (2 * incomplete.size() > table_->rows.size()) {
      fail("{} of the {} rows have an empty cell, such as {}. Choose other columns with --target",
           incomplete.size(), table_->rows.size(), incomplete[0].cause);
    }
    leave_out(listing_, "empty_cell", "rows have an empty cell", incomplete);
    // The targets of all images may take as much memory as the cells, so the cells are freed first.
    added.clear();
    table_->rows.clear();
    store_targets(by_image);
  }

  void add_image(const TableRow& row) {
    listing_.source.names.push_back(row.image);
    listing_.parts.push_back(*row.part);
    if (!group_) return;
    const std::string& cell = row[*group_];
    listing_.source.groups.push_back(is_version_2_      ? folded(cell)
                                     : is_missing(cell) ? ""
                                                        : spelling_key(cell));
  }

  void store_targets(std::vector<RowTargets>& by_image) {
    Source& source = listing_.source;
    if (source.target_kind != TargetKind::Label)
      check_target_count(by_image.size(), source.classes.size());
    for (RowTargets& own : by_image) {
      source.labels.push_back(source.target_kind == TargetKind::Label ? own.classes[0] : 0);
      if (source.target_kind == TargetKind::Values) source.values.push_back(std::move(own.numbers));
      if (source.target_kind != TargetKind::Tags) continue;
      std::vector<double>& tags = source.values.emplace_back(source.classes.size());
      for (const std::int32_t label : own.classes) tags[label] = 1;
    }
  }

  const std::vector<TableFile>& tables_;
  const FileList& files_;
  const OpenOptions& options_;
  fs::path image_folder_;
  ImageFinder anywhere_;
  ImageFinder in_image_folder_;
  bool is_version_2_;
  Listing listing_;

  std::optional<Table> table_;  ///< The first table, with the rows of the others appended.
  SplitColumns split_;
  std::vector<Column> columns_;  ///< All columns but those of the images and the split.
  TargetColumns targets_;
  std::optional<std::size_t> group_;
  std::vector<Skipped> missing_;
  std::vector<std::string> unused_columns_;  ///< The columns that only an appended table has.
};

}  // namespace

Listing list_tables(const std::vector<TableFile>& tables, const FileList& files,
                    const OpenOptions& options) {
  Listing listing = TableReader(tables, files, options).read();
  const fs::path& given = files.given_file();
  read_from_files(listing, given.empty() ? files.root().lexically_normal() : given.parent_path());
  return listing;
}

}  // namespace linnet::data
