#include "vision/data/src/class_tree.h"

#include <algorithm>
#include <optional>
#include <set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/internal/split_record.h"
#include "vision/data/src/parts.h"
#include "vision/data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Returns the folder inside a redundant wrapper, or else the folder itself. Archives often unpack
/// to seg_train/seg_train/ or train/images/.
fs::path unwrapped(const fs::path& folder) {
  const std::vector<fs::path> inner = subfolders(folder);
  const bool is_wrapper =
      inner.size() == 1 && (part_named(inner[0].filename()) || inner[0].filename() == "images");
  return is_wrapper && !subfolders(inner[0]).empty() ? inner[0] : folder;
}

std::vector<ClassEntry> entries_of(const fs::path& folder) {
  std::vector<ClassEntry> entries;
  for (const fs::path& path : visible_entries(folder)) entries.push_back({path.filename(), path});
  return entries;
}

std::set<std::string> subfolder_names(const fs::path& folder) {
  std::set<std::string> names;
  try {
    for (const fs::path& inner : subfolders(unwrapped(folder)))
      names.insert(folded(inner.filename()));
  } catch (const Error&) {
    return {};  // The walk through this folder reports it.
  }
  return names;
}

/// Returns the names of the subfolders that most of the folders have.
std::vector<std::string> shared_subfolders(const std::vector<fs::path>& folders) {
  std::map<std::string, std::size_t> holders;
  for (const fs::path& folder : folders) {
    for (const std::string& name : subfolder_names(folder)) ++holders[name];
  }
  std::vector<std::string> shared;
  for (const auto& [name, count] : holders) {
    if (count > 1 && 2 * count > folders.size()) shared.push_back(name);
  }
  return shared;
}

/// Recognises the layout with classes inside splits, such as train/cat/ beside val/cat/.
std::optional<ClassTree> parts_above_classes(const std::vector<fs::path>& folders) {
  std::vector<fs::path> labelled = folders;
  std::erase_if(labelled, [](const fs::path& path) {
    return !part_named(path.filename()) || subfolder_names(path).empty();
  });
  const std::map<Part, fs::path> parts = folders_by_part(labelled);
  if (!parts.contains(Part::Train)) return {};
  const fs::path& train = parts.at(Part::Train);
  const std::set<std::string> classes = subfolder_names(train);

  ClassTree layout{unwrapped(train), {}};
  for (const auto& [part, folder] : parts) {
    // A name such as test_tubes counts as a split only if it shares a class with the training
    // folder.
    const bool exact =
        is_plain_part_name(folder.filename()) && is_plain_part_name(train.filename());
    const std::set<std::string> own = subfolder_names(folder);
    if (exact || std::ranges::find_first_of(own, classes) != own.end()) {
      layout.parts[part] = entries_of(unwrapped(folder));
    }
  }
  // Beside other folders of images, a lone "train" is a class like "bus". An unlabelled test/ does
  // not count as such a folder.
  const bool is_class =
      layout.parts.size() == 1 && std::ranges::any_of(folders, [&](const fs::path& other) {
        const bool is_unlabelled_part =
            part_named(other.filename()).value_or(Part::Train) != Part::Train &&
            (is_plain_part_name(train.filename()) || subfolder_names(other).empty());
        return other != train && !is_unlabelled_part &&
               !Walk(other, other.parent_path()).images.empty();
      });
  if (is_class) return {};
  return layout;
}

/// Recognises the layout with splits inside classes, such as cat/train/ beside cat/val/.
std::optional<ClassTree> parts_below_classes(const fs::path& root,
                                             const std::vector<fs::path>& folders) {
  ClassTree layout{root, {}};
  for (const fs::path& folder : folders) {
    if (subfolder_names(folder).empty()) return {};
    const std::vector<fs::path> inner = visible_entries(folder);
    const std::map<Part, fs::path> parts = folders_by_part(subfolders(folder));
    const auto others = std::ranges::count_if(
        inner, [](const fs::path& path) { return is_folder(path) || looks_like_image(path); });
    if (!parts.contains(Part::Train) || others != std::ssize(parts)) return {};
    for (const auto& [part, path] : parts) layout.parts[part].push_back({folder.filename(), path});
  }
  if (layout.parts.size() < 2) return {};
  // Rule out two versions of one dataset, each with its own train/apple/ and train/pear/.
  std::vector<fs::path> training;
  for (const ClassEntry& entry : layout.parts[Part::Train]) training.push_back(entry.path);
  if (shared_subfolders(training).size() > 1) return {};
  return layout;
}

void refuse_shared_subfolders(const std::vector<fs::path>& folders) {
  const std::vector<std::string> shared = shared_subfolders(folders);
  if (shared.size() < 2) return;
  std::vector<std::string> names;
  names.reserve(folders.size());
  for (const fs::path& folder : folders) names.push_back(folder.filename());
  fail(
      "the folders {} share the subfolders {}, so they look like the parts of a split, but it is "
      "unclear which to train on. Name them train and val, or open just one of them. If they "
      "really are the classes, say so with --folders-are-classes",
      list_of(names, 5), list_of(shared, 5));
}

/// Throws if folders that are about to become classes look like splits. "train" alone may be a
/// class like "bus", but not beside "test", nor when it holds other classes.
void refuse_parts_as_classes(const std::vector<fs::path>& folders) {
  std::map<Part, fs::path> parts = folders_by_part(folders);
  // Splits share their other words, as train_images and test_images do, but toy_train and test_tube
  // do not.
  std::set<std::vector<std::string>> other_words;
  for (const auto& [part, folder] : parts) {
    std::vector<std::string> words = words_of(folder.filename());
    std::erase_if(words, [](const std::string& word) { return part_named(word).has_value(); });
    other_words.insert(words);
  }
  const bool are_parts =
      parts.size() > 1 && (other_words.size() < parts.size() || other_words.contains({}));
  const bool holds_classes =
      parts.contains(Part::Train) && subfolder_names(parts[Part::Train]).size() > 1;
  if (!are_parts && !holds_classes) return;
  fail(
      "{} is named like a part of a split, so it is not taken for a class. If it holds the class "
      "folders, open it alone. If the folders really are the classes, give --folders-are-classes",
      parts.begin()->second.string());
}

}  // namespace

ClassTree find_class_tree(const fs::path& folder, const OpenOptions& options) {
  ClassTree flat = {folder, {{Part::Train, entries_of(folder)}}};
  const std::vector<fs::path> folders = subfolders(folder);
  // A model that has these folders as its classes has settled what they are.
  const ClassIndex index(options.classes);
  const auto known = std::ranges::count_if(
      folders, [&](const fs::path& path) { return index.find(path.filename()).has_value(); });
  const bool are_known = known > 1;
  const bool was_split_by_linnet =
      options.split.size() > kUnrecordedSplit.size() && !SplitRecord(options.split).came_split();
  if (options.folders_are_classes || (are_known && was_split_by_linnet)) return flat;

  if (auto layout = parts_above_classes(folders)) return *layout;
  if (folders.size() == 1 && known == 0) {  // Look inside an archive's single top folder.
    if (auto layout = parts_above_classes(subfolders(folders[0]))) return *layout;
  }
  if (auto layout = parts_below_classes(folder, folders)) return *layout;
  if (!are_known && options.targets.class_depth < 2) {
    refuse_shared_subfolders(folders);
    refuse_parts_as_classes(folders);
  }
  return flat;
}

}  // namespace linnet::data
