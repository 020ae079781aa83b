#include "vision/data/table/table_parts.h"

#include <map>
#include <set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/parts.h"
#include "vision/data/table/cells.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

using PartOfValue = std::vector<std::optional<Part>>;

bool is_named_like_split(const std::string& name) {
  constexpr std::string_view kNames[] = {"split",     "set",       "subset",  "partition",
                                         "datasplit", "splitname", "splitid", "traintest"};
  return std::ranges::count(kNames, fmt::format("{}", fmt::join(words_of(name), ""))) > 0;
}

/// Returns the split that a column name such as "is_valid" asks about.
std::optional<Part> part_asked_by(const std::string& name) {
  const std::vector<std::string> words = words_of(name);
  const bool asks = words.size() > 1 && (words[0] == "is" || words[0] == "in" || words[0] == "for");
  const bool is_short =
      words.size() == 2 || (words.size() == 3 && (words[2] == "set" || words[2].starts_with("im")));
  return asks && is_short ? part_named(words[1]) : std::nullopt;
}

/// Returns the split of each value in a column of words such as "val", or of flags under a split's
/// name. A row whose flag says that it is not for training gets the split `untrained`.
PartOfValue parts_of_values(const Column& column, Part untrained) {
  const std::optional<Part> marked = part_named(column.name());
  const std::optional<std::vector<double>> flags = marked ? column.flags() : std::nullopt;
  PartOfValue parts(column.value_count());
  for (std::size_t n = 0; n < parts.size(); ++n) {
    if (flags) {
      if ((*flags)[n] == 1) parts[n] = marked;
      if ((*flags)[n] == 0) parts[n] = marked == Part::Train ? untrained : Part::Train;
    } else if (!is_missing(column.value(n))) {
      parts[n] = part_named(column.value(n));
      if (!parts[n]) {
        column.refuse(n,
                      "which is not train, val or test. Write one of those, or name another "
                      "column or none with --split-column");
      }
    }
  }
  return parts;
}

/// Returns whether a column's name or cells show that it gives the split, even if some of its cells
/// name no split.
bool shows_split(const Table& table, std::size_t index, bool is_alone) {
  constexpr std::size_t kMostWords = 8;
  const std::string& name = table.header()[index];
  const bool is_named = is_named_like_split(name);
  // A few cells tell most columns apart, without a pass over all rows.
  const auto has_part = [&](const TableRow& row) {
    return row[index].empty() || part_named(row[index]);
  };
  const auto few = std::min<std::ptrdiff_t>(std::ssize(table.rows), 3);
  if (!is_named && !part_named(name) &&
      std::none_of(table.rows.begin(), table.rows.begin() + few, has_part)) {
    return false;
  }
  const Column column(table, index);
  if (!column.find([](const std::string& cell) { return !cell.empty(); })) return false;
  if (column.flags() && !is_named) {
    // A column of flags named just "train" is a class, as it would be among vehicles.
    return part_asked_by(name) ||
           (is_alone && is_plain_part_name(name) && part_named(name) != Part::Train);
  }
  if (lower_case(name) == "split") return true;
  if (column.value_count() > kMostWords) return false;
  std::set<Part> parts;
  std::set<Part> plain;
  bool has_others = false;
  for (std::size_t n = 0; n < column.value_count(); ++n) {
    const std::optional<Part> part = part_named(column.value(n));
    if (part) parts.insert(*part);
    if (part && is_plain_part_name(column.value(n))) plain.insert(*part);
    has_others = has_others || (!part && !is_missing(column.value(n)));
  }
  if (is_named) return !parts.empty() || (is_alone && column.looks_numeric());
  return plain.size() > 1 || (!has_others && (!plain.empty() || parts.size() > 1));
}

/// Throws for a column of flags that may not be a split at all, but a class, or a mark that a row
/// is valid.
void refuse_doubtful_flags(const Column& column) {
  const std::optional<std::vector<double>> flags = column.flags();
  const std::optional<Part> marked = part_named(column.name());
  if (!flags || !marked) return;
  const auto set =
      std::ranges::count_if(column.row_values(), [&](std::uint32_t n) { return (*flags)[n] == 1; });
  const auto asks_otherwise = [](const std::string& name) {
    return lower_case(name).starts_with("is_") && !part_asked_by(name);
  };
  const bool is_doubtful = marked == Part::Train
                               ? std::ranges::any_of(column.table().header(), asks_otherwise)
                               : 2 * set > std::ssize(column.row_values());
  if (is_doubtful || !part_asked_by(column.name())) {
    fail(
        "the column '{0}' may say which rows are held out, or something else. Give --split-column "
        "'{0}' or --split-column none",
        column.name());
  }
}

/// Chooses which of the split columns that were found to use, when the user has named none.
std::vector<std::size_t> choose_split_columns(const Table& table, std::vector<std::size_t> found) {
  const auto is_called_split = [&](std::size_t c) {
    return lower_case(table.header()[c]) == "split";
  };
  if (std::ranges::count_if(found, is_called_split) == 1)
    return {*std::ranges::find_if(found, is_called_split)};
  std::vector<std::string> names;
  names.reserve(found.size());
  for (const std::size_t c : found) {
    refuse_doubtful_flags(Column(table, c));
    names.push_back(table.header()[c]);
  }
  const auto asks = [](const std::string& name) { return part_asked_by(name).has_value(); };
  if (std::ranges::all_of(names, asks)) return found;
  const auto parts_by_row = [&](std::size_t c) {
    const Column column(table, c);
    const PartOfValue parts = parts_of_values(column, Part::Test);
    PartOfValue rows(table.rows.size());
    std::ranges::transform(column.row_values(), rows.begin(),
                           [&](std::uint32_t n) { return parts[n]; });
    return rows;
  };
  const PartOfValue first = parts_by_row(found[0]);
  if (std::any_of(found.begin() + 1, found.end(),
                  [&](std::size_t c) { return parts_by_row(c) != first; }))
    fail("the columns {} give different splits; choose with --split-column", list_of(names));
  found.resize(1);
  return found;
}

}  // namespace

SplitColumns obey_split_column(Table& table, const OpenOptions& options, bool is_alone) {
  const TargetFormat& format = options.targets;
  std::set<std::optional<std::size_t>> taken = {table.image_column};
  if (!format.group_column.empty()) taken.insert(table.find_column(format.group_column));
  for (const std::string& name : format.columns) taken.insert(table.find_column(name));
  SplitColumns columns;
  for (std::size_t c = 0; c < table.header().size(); ++c) {
    if (!taken.contains(c) && shows_split(table, c, is_alone)) columns.found.push_back(c);
  }
  if (format.split_column.empty()) {
    columns.obeyed = choose_split_columns(table, columns.found);
  } else if (format.split_column == "none") {
    // Then a column such as is_valid is a multi-label class like any other.
    std::erase_if(columns.found,
                  [&](std::size_t c) { return Column(table, c).flags().has_value(); });
  } else if (options.classes.empty() || table.find_column(format.split_column)) {
    columns.obeyed = {table.column(format.split_column, "--split-column")};
    columns.found.push_back(columns.obeyed[0]);
  }
  for (const std::size_t c : columns.obeyed) {
    const Column column(table, c);
    const PartOfValue parts =
        parts_of_values(column, columns.obeyed.size() > 1 ? Part::Validation : Part::Test);
    for (std::size_t row = 0; row < table.rows.size(); ++row)
      table.rows[row].part = std::max(table.rows[row].part, parts[column.row_values()[row]]);
  }
  return columns;
}

bool obey_split_folders(Table& table, const fs::path& root) {
  struct FolderParts {
    std::optional<Part> plain;  ///< The split from a plain name such as "test".
    /// The split from a plain name, or else from one such as "test_images".
    std::optional<Part> any;
  };
  const fs::path here = fs::current_path();
  const fs::path start = (here / root / "").lexically_normal();
  const auto folder_of = [](const TableRow& row) {
    return std::string_view(row.image).substr(0, row.image.rfind('/') + 1);
  };
  std::map<std::string_view, FolderParts> folders;
  for (const TableRow& row : table.rows) {
    const auto [entry, is_new] = folders.try_emplace(folder_of(row));
    if (!is_new) continue;
    FolderParts& own = entry->second;
    for (const fs::path& name :
         (here / entry->first).lexically_normal().lexically_relative(start)) {
      if (own.plain || !part_named(name)) continue;
      own.any = part_named(name);
      if (is_plain_part_name(name)) own.plain = own.any;
    }
  }
  // If other folders are named for no split, then one such as test_tubes/ is a class.
  const bool are_all_named =
      std::ranges::all_of(folders, [](auto& entry) { return entry.second.any.has_value(); });
  const auto part_of = [&](const FolderParts& own) {
    return (are_all_named ? own.any : own.plain).value_or(Part::Train);
  };
  std::set<Part> parts;
  for (const auto& entry : folders) parts.insert(part_of(entry.second));
  if (parts.size() < 2) return false;
  for (TableRow& row : table.rows) row.part = part_of(folders[folder_of(row)]);
  return true;
}

}  // namespace linnet::data
