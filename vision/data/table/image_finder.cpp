#include "vision/data/table/image_finder.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/parts.h"
#include "vision/data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

std::string with_slashes(std::string cell) {
  std::ranges::replace(cell, '\\', '/');
  return cell.starts_with("./") ? cell.substr(2) : cell;
}

/// Returns the last `count` components of a path.
std::string_view path_ending(std::string_view path, std::size_t count) {
  std::size_t start = path.size();
  for (; count > 0 && start > 0; --count) {
    start = path.rfind('/', start - 1);
    if (start == path.npos) return path;
  }
  return path.substr(std::min(start + 1, path.size()));
}

std::size_t component_count(std::string_view ending) { return 1 + std::ranges::count(ending, '/'); }

std::string_view without_extension(std::string_view path) {
  const std::size_t mark = path.find_last_of("./");
  return mark != path.npos && path[mark] == '.' ? path.substr(0, mark) : path;
}

std::size_t hash_of_ending(std::string_view ending) {
  return std::hash<std::string>()(folded(std::string(ending)));
}

/// Returns the file at a cell's path from `start`, or an empty string if there is none.
std::string file_at(const fs::path& start, const std::string& cell) {
  std::error_code ignored;
  if (fs::is_regular_file(start / cell, ignored)) return (start / cell).lexically_normal();
  return cell.find('\\') == cell.npos ? "" : file_at(start, with_slashes(cell));
}

/// Returns the split that the deepest folder named for one stands for.
std::optional<Part> part_of_folders(std::string_view folders) {
  std::optional<Part> part;
  for (const fs::path& folder : fs::path(folders)) {
    if (const std::optional<Part> named = part_named(folder)) part = named;
  }
  return part;
}

/// A folder in which the cells of a table lead to images.
struct FittingFolder {
  std::string path;
  std::size_t images = 0;
  std::optional<Part> part = {};
  bool holds_masks = false;
};

bool is_named_for_masks(const std::string& folders) {
  constexpr std::string_view kWords[] = {"mask",        "masks",        "gt",           "labels",
                                         "annotations", "segmentation", "segmentations"};
  return std::ranges::any_of(words_of(folders), [&](const std::string& word) {
    return std::ranges::count(kWords, word) > 0;
  });
}

/// Keeps the folders that pass the test, unless none does.
template <typename Test>
void prefer_folders(std::vector<FittingFolder>& folders, const Test& test) {
  if (std::ranges::any_of(folders, test))
    std::erase_if(folders, [&](const FittingFolder& folder) { return !test(folder); });
}

/// Reduces several folders that hold the same names to the one that the rows of this split mean.
void choose_folder(std::vector<FittingFolder>& folders, std::size_t names, std::optional<Part> part,
                   const fs::path& start) {
  const auto has_most = [&](const FittingFolder& folder) { return 2 * folder.images > names; };
  if (std::ranges::any_of(folders, has_most)) {
    prefer_folders(folders, has_most);
    prefer_folders(folders,
                   [&](const FittingFolder& folder) { return part && folder.part == part; });
    prefer_folders(folders, [&](const FittingFolder& folder) {
      return !part || part == Part::Test || folder.part != Part::Test;
    });
    for (const fs::path& usual : {start, start / "images"}) {
      prefer_folders(folders, [&](const FittingFolder& folder) {
        return (fs::path(folder.path) / "x").lexically_normal() == (usual / "x").lexically_normal();
      });
    }
    // Competitions number their test images from the same start as their training images.
    const std::size_t most = std::ranges::max(folders, {}, &FittingFolder::images).images;
    prefer_folders(folders, [&](const FittingFolder& folder) {
      return folder.part != Part::Test || folder.images == most;
    });
  }
  if (folders.size() == 1) return;
  std::vector<std::string> paths(folders.size());
  std::ranges::transform(folders, paths.begin(), &FittingFolder::path);
  fail(
      "the images that it names could be those in any of {}. Choose a folder with --images, or "
      "write each image's folder in the table",
      list_of(paths, 5));
}

/// Finds the images whose cells would be paths but for a missing extension or their letter case.
void find_respelt(Table& table, const fs::path& start) {
  std::map<fs::path, std::multimap<std::string, fs::path>> folders;
  for (TableRow& row : table.rows) {
    if (!row.image.empty() || row[table.image_column].empty()) continue;
    const fs::path path = (start / with_slashes(row[table.image_column])).lexically_normal();
    if (!is_folder(path.parent_path() / ".")) continue;
    const auto [entry, is_new] = folders.try_emplace(path.parent_path());
    std::multimap<std::string, fs::path>& by_name = entry->second;
    for (const fs::path& file :
         is_new ? visible_entries(entry->first / ".") : std::vector<fs::path>()) {
      if (!file.has_extension() || !looks_like_image(file)) continue;
      for (const fs::path& name : {file.filename(), file.stem()})
        by_name.emplace(folded(name), file.filename());
    }
    const std::string name = folded(path.filename());
    if (by_name.count(name) == 1) row.image = entry->first / by_name.find(name)->second;
  }
}

}  // namespace

ImageFinder::ImageFinder(const FileList& files, fs::path folder)
    : files_(files), folder_(std::move(folder)) {}

fs::path ImageFinder::start_of(const fs::path& table) const {
  return folder_.empty() ? table.parent_path() : folder_;
}

std::span<const ImageFinder::Entry> ImageFinder::with_stem(std::string_view ending) {
  const std::size_t components = component_count(ending);
  std::optional<std::vector<Entry>>& index = by_ending_.at(components - 1);
  if (!index) {
    if (!folder_.empty() && !in_folder_) in_folder_ = Walk(folder_, folder_).images;
    index.emplace();
    for (const fs::path& image : in_folder_ ? *in_folder_ : files_.images()) {
      index->emplace_back(
          hash_of_ending(without_extension(path_ending(image.native(), components))), &image);
    }
    std::ranges::sort(*index);
  }
  const std::size_t hash = hash_of_ending(ending);
  return {std::ranges::lower_bound(*index, hash, {}, &Entry::first),
          std::ranges::upper_bound(*index, hash, {}, &Entry::first)};
}

std::vector<const fs::path*> ImageFinder::namesakes(std::string_view ending) {
  std::vector<const fs::path*> images;
  if (ending.empty()) return images;
  if (const std::string_view stem = without_extension(ending); stem != ending) {
    const std::string extension = lower_case(std::string(ending.substr(stem.size())));
    for (const Entry& entry : with_stem(stem)) {
      if (extension_of(*entry.second) == extension) images.push_back(entry.second);
    }
    if (!images.empty()) return images;
  }
  for (const Entry& entry : with_stem(ending)) images.push_back(entry.second);
  return images;
}

bool ImageFinder::knows(const std::string& cell, const fs::path& table, CellMatch match) {
  if (cell.empty()) return false;
  if (match == CellMatch::Path) {
    const std::string file = file_at(start_of(table), cell);
    return !file.empty() && looks_like_image(file);
  }
  const std::string name(path_ending(with_slashes(cell), 1));
  if (match == CellMatch::Stem) return !with_stem(name).empty();
  return ends_in_extension(name) && !with_stem(without_extension(name)).empty();
}

/// Returns how many of the cells' last path components to match images by. The earlier components
/// may be folders of another machine.
std::size_t ImageFinder::components_to_match(const Table& table) {
  constexpr std::size_t kSample = 200;
  std::array<std::size_t, kMostComponents + 1> found = {};
  for (std::size_t n = 0; n < table.rows.size(); n += 1 + table.rows.size() / kSample) {
    const std::string cell = with_slashes(table.rows[n][table.image_column]);
    for (std::size_t count = 1; count <= kMostComponents; ++count)
      found[count] += namesakes(path_ending(cell, count)).empty() ? 0 : 1;
  }
  std::size_t count = kMostComponents;
  // If a longer ending finds any image, its folders exist here, and the rows that it does not match
  // are really missing.
  while (count > 1 && found[count] == 0) --count;
  return count;
}

/// Finds the images of the rows whose split is `part`.
void ImageFinder::search(Table& table, std::size_t components, std::optional<Part> part,
                         std::optional<Part> named_part) {
  const auto ending_of = [&](const TableRow& row) {
    return std::string(path_ending(with_slashes(row[table.image_column]), components));
  };
  const auto folder_of = [](const fs::path* image, const std::string& ending) {
    const std::string_view path = image->native();
    return path.substr(0, path.size() - path_ending(path, component_count(ending)).size());
  };
  std::unordered_map<std::string, std::vector<const fs::path*>> images;  // By ending.
  std::map<std::string_view, std::size_t> counts;                        // By folder.
  for (const TableRow& row : table.rows) {
    if (row.part != part || !row.image.empty()) continue;
    const auto [entry, is_new] = images.try_emplace(ending_of(row));
    if (is_new) entry->second = namesakes(entry->first);
    for (std::size_t n = 0; is_new && n < entry->second.size(); ++n)
      ++counts[folder_of(entry->second[n], entry->first)];
  }
  const std::size_t root_length = (folder_.empty() ? files_.root() : folder_).native().size();
  std::vector<FittingFolder> folders;
  folders.reserve(counts.size());
  for (const auto& [path, count] : counts) {
    const std::string below(path.substr(std::min(root_length, path.size())));
    folders.push_back(
        {std::string(path), count, part_of_folders(below), is_named_for_masks(below)});
  }
  // The rows of train.csv never mean a competition's test images.
  if (named_part == Part::Train && !part)
    prefer_folders(folders, [](const FittingFolder& folder) { return folder.part != Part::Test; });

  // Drops the images in other folders, and returns whether a name is still in two of them.
  const auto keep_to_folders = [&] {
    std::set<std::string_view> kept;
    for (const FittingFolder& folder : folders) kept.insert(folder.path);
    bool is_shared = false;
    for (auto& entry : images) {
      const auto folder = [&](const fs::path* image) { return folder_of(image, entry.first); };
      std::vector<const fs::path*>& own = entry.second;
      std::erase_if(own, [&](const fs::path* image) { return !kept.contains(folder(image)); });
      for (const fs::path* image : own) is_shared = is_shared || folder(image) != folder(own[0]);
    }
    std::erase_if(images, [](const auto& entry) { return entry.second.empty(); });
    return is_shared;
  };
  // Masks share their images' names, so drop folders of masks if a name occurs twice. Otherwise
  // "with_mask" is a folder like any other.
  if (keep_to_folders())
    prefer_folders(folders, [](const FittingFolder& folder) { return !folder.holds_masks; });
  if (keep_to_folders()) {
    choose_folder(folders, images.size(), part ? part : named_part, start_of(table.files[0]));
    keep_to_folders();
  }

  for (TableRow& row : table.rows) {
    const auto found =
        row.part == part && row.image.empty() ? images.find(ending_of(row)) : images.end();
    if (found == images.end()) continue;
    std::vector<const fs::path*>& own = found->second;
    const auto is_spelt_otherwise = [&](const fs::path* image) {
      const std::string_view ending = path_ending(image->native(), component_count(found->first));
      return ending != found->first && without_extension(ending) != found->first;
    };
    if (!std::ranges::all_of(own, is_spelt_otherwise)) std::erase_if(own, is_spelt_otherwise);
    if (own.size() > 1) {
      fail("{} could mean {} or {}; write the file's whole name", table.place(row),
           own[0]->string(), own[1]->string());
    }
    // With only its name to go by, train/5.jpg must not become test/5.jpg.
    const fs::path written = with_slashes(row[table.image_column]);
    const std::optional<Part> meant = part_named(written.parent_path());
    const std::optional<Part> actual = meant ? part_named(own[0]->parent_path()) : meant;
    if (!actual || meant == actual) row.image = own[0]->lexically_normal();
  }
}

void ImageFinder::locate(Table& table, std::optional<Part> named_part) {
  const fs::path start = start_of(table.files[0]);
  std::size_t found = 0;
  for (TableRow& row : table.rows) {
    row.image = file_at(start, row[table.image_column]);
    found += row.image.empty() ? 0 : 1;
  }
  if (2 * found > table.rows.size()) return find_respelt(table, start);
  const std::size_t components = components_to_match(table);
  search(table, components, {}, named_part);
  for (const Part part : {Part::Train, Part::Validation, Part::Test})
    search(table, components, part, named_part);
}

}  // namespace linnet::data
