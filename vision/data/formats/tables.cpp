// Reads a table that names images and gives their targets, or a folder with one such table for each
// split.
#include <algorithm>
#include <map>
#include <unordered_set>

#include "core/internal/check.h"
#include "vision/data/formats/readers.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/parts.h"
#include "vision/data/src/walk.h"
#include "vision/data/table/image_table.h"
#include "vision/data/table/list_tables.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Returns the files under a folder that may be tables, with CSV files and the shallowest first.
std::vector<fs::path> possible_tables(const FileList& files) {
  constexpr std::size_t kMostTablesTried = 64;
  std::multimap<std::pair<bool, std::ptrdiff_t>, const fs::path*> ranked;
  std::unordered_set<std::string> image_stems;
  for (const fs::path& file : files.others()) {
    const std::string extension = extension_of(file);
    const bool is_text = extension == ".txt";
    if (!is_text && extension != ".csv" && extension != ".tsv") continue;
    for (std::size_t n = image_stems.empty() ? 0 : files.images().size(); n < files.images().size();
         ++n)
      image_stems.insert(files.images()[n].stem());
    // A file with an image's name holds that image's labels, and a sample submission holds none.
    const std::string name = lower_case(file.stem());
    if (image_stems.contains(file.stem()) || is_clutter(file) || name.find("submi") != name.npos)
      continue;
    const auto depth = std::ranges::count(file.lexically_relative(files.root()).native(), '/');
    if (!is_text || depth < 2) ranked.emplace(std::pair(is_text, depth), &file);
  }
  std::vector<fs::path> tables;
  for (auto entry = ranked.begin(); entry != ranked.end() && tables.size() < kMostTablesTried;
       ++entry)
    tables.push_back(*entry->second);
  return tables;
}

/// Returns a file's text, for deciding whether it is a table. If it has the wrong encoding or is
/// too large, this returns its raw start and end, so that reading the table later reports the
/// fault.
std::string text_to_sample(const FileList& files, const fs::path& file) {
  try {
    return files.text_of(file);
  } catch (const Error&) {
    return peek(file);
  }
}

/// Returns the tables under a folder that name its images.
std::vector<fs::path> tables_of_images(const FileList& files, const OpenOptions& options) {
  const fs::path given = options.targets.image_folder;
  ImageFinder anywhere(files);
  ImageFinder in_given(files, is_folder(given) ? given : files.root() / given);
  std::vector<fs::path> tables;
  std::size_t stems = 0;
  bool is_certain = false;
  for (const fs::path& file : possible_tables(files)) {
    const std::string text = text_to_sample(files, file);
    TablePreview preview = preview_table(text, file, anywhere);
    if (preview.images == 0 && !given.empty()) preview = preview_table(text, file, in_given);
    if (preview.images < std::clamp<std::size_t>(preview.rows / 2, 1, 3)) continue;
    if (preview.may_be_chance && !is_plain_part_name(file.stem())) continue;
    tables.push_back(file);
    stems += preview.images;
    is_certain = is_certain || preview.match != CellMatch::Stem;
  }
  // A short table of classes may hold the stems of a few images by chance.
  if (!is_certain && 4 * stems < std::min<std::size_t>(files.images().size(), 200)) return {};
  return tables;
}

/// Returns the path whose name gives a table's split: the file without its extension, or a folder
/// above it.
fs::path namer_of_part(const fs::path& table, const FileList& files) {
  if (part_named(table.stem())) return fs::path(table).replace_extension();
  const std::optional<Part> part = files.part_of(table);
  fs::path folder = table.parent_path();
  while (part && folder.has_relative_path() && part_named(folder) != part)
    folder = folder.parent_path();
  return part ? folder : fs::path();
}

[[noreturn]] void refuse_several_tables(const std::vector<fs::path>& tables) {
  fail("several tables name the images: {}. Give one of them as --data",
       list_of({tables.begin(), tables.end()}, 5));
}

/// Chooses one table for each split, in the order of the splits. The other tables stay unused.
std::vector<TableFile> choose_tables(std::vector<fs::path> tables, const FileList& files) {
  // If train.csv is a table, so is the val.csv beside it, and a fault in that must be reported.
  const fs::path first = tables[0];
  for (const fs::path& file : visible_entries(first.parent_path() / "")) {
    if (is_plain_part_name(first.stem()) && file.extension() == first.extension() &&
        is_plain_part_name(file.stem()) && part_named(file.stem()) != Part::Test &&
        std::ranges::count(tables, file) == 0) {
      tables.push_back(file);
    }
  }
  std::map<std::optional<Part>, std::vector<fs::path>> by_part;
  for (const fs::path& table : tables)
    by_part[part_named(namer_of_part(table, files))].push_back(table);
  if (by_part.contains(Part::Train)) by_part.erase(std::nullopt);
  std::vector<TableFile> chosen;
  for (auto& [part, own] : by_part) {
    // Given both train.csv and train_folds.csv, take the plainer name.
    std::vector<fs::path> namers(own.size());
    std::ranges::transform(own, namers.begin(),
                           [&](const fs::path& table) { return namer_of_part(table, files); });
    const std::map<Part, fs::path> best = folders_by_part(namers);
    if (own.size() > 1 && best.empty()) refuse_several_tables(own);
    chosen.push_back(
        {own[best.empty() ? 0 : std::ranges::find(namers, best.begin()->second) - namers.begin()],
         part});
  }
  return chosen;
}

fs::path find_table(const FileList& files, const OpenOptions& options) {
  if (const fs::path& given = files.given_file(); !given.empty()) {
    constexpr std::string_view kOtherFormats[] = {".json", ".xml", ".yaml", ".yml"};
    return std::ranges::count(kOtherFormats, extension_of(given)) > 0 ? fs::path() : given;
  }
  const std::vector<fs::path> tables = tables_of_images(files, options);
  return tables.empty() ? fs::path() : tables[0];
}

Listing list_table_files(const FileList& files, const OpenOptions& options) {
  if (const fs::path& given = files.given_file(); !given.empty())
    return list_tables({{given, part_named(given.stem())}}, files, options);
  const std::vector<fs::path> tables = tables_of_images(files, options);
  if (tables.empty()) {
    fail("no table in {} names its images. Give the table itself as --data, to learn why",
         files.root().string());
  }
  return list_tables(choose_tables(tables, files), files, options);
}

}  // namespace

Reader table_reader() {
  return {"table",
          {TargetKind::Label, TargetKind::Tags, TargetKind::Values},
          find_table,
          list_table_files};
}

}  // namespace linnet::data
