#include "data/src/layout.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <set>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/internal/split_record.h"
#include "data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

// Of two folders for one part, the one that is just an earlier word wins.
constexpr std::pair<std::string_view, Part> kPartWords[] = {{"train", Part::Train},
                                                            {"training", Part::Train},
                                                            {"trn", Part::Train},
                                                            {"trainval", Part::Train},
                                                            {"val", Part::Validation},
                                                            {"valid", Part::Validation},
                                                            {"validation", Part::Validation},
                                                            {"validate", Part::Validation},
                                                            {"validating", Part::Validation},
                                                            {"dev", Part::Validation},
                                                            {"test", Part::Test},
                                                            {"testing", Part::Test},
                                                            {"tests", Part::Test},
                                                            {"tst", Part::Test},
                                                            {"eval", Part::Test},
                                                            {"evaluation", Part::Test},
                                                            {"holdout", Part::Test}};
constexpr std::string_view kJoinedEndings[] = {"",       "set",  "data", "dataset",
                                               "images", "imgs", "dir",  "split"};
constexpr auto kInexact = std::ssize(kPartWords);

/// "seg_trainSet2017" gives seg, train and set.
std::vector<std::string> words_of(const std::string& name) {
  std::vector<std::string> words(1);
  unsigned char last = 0;
  for (const unsigned char next : name) {
    if (!std::isalpha(next) || (std::isupper(next) && std::islower(last))) words.emplace_back();
    if (std::isalpha(next)) words.back() += static_cast<char>(std::tolower(next));
    last = next;
  }
  return words;
}

struct Role {
  Part part;
  std::ptrdiff_t preference;  ///< Lowest first; kInexact if the name says more than the part.
};

/// By the last word that names a part, since a data set's own name comes first.
std::optional<Role> role_of(const fs::path& folder) {
  const std::string name = folder.filename().string();
  std::optional<Role> role;
  for (const std::string& word : words_of(name)) {
    for (std::ptrdiff_t place = 0; place < kInexact; ++place) {
      const auto& [stem, part] = kPartWords[place];
      if (word.starts_with(stem) && std::ranges::count(kJoinedEndings, word.substr(stem.size()))) {
        role = {part, lower_case(name) == stem ? place : kInexact};
      }
    }
  }
  return role;
}

/// Archives often unpack to seg_train/seg_train/ or train/images/.
fs::path unwrapped(const fs::path& folder) {
  const std::vector<fs::path> inner = subfolders(folder);
  const bool is_wrapper =
      inner.size() == 1 && (role_of(inner[0]) || inner[0].filename() == "images");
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

/// The names that most of the folders have a subfolder of.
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

/// train/cat/ beside val/cat/.
std::optional<FolderLayout> parts_above_classes(const std::vector<fs::path>& folders) {
  std::vector<fs::path> labelled = folders;
  std::erase_if(labelled, [](const fs::path& path) {
    return !role_of(path) || subfolder_names(path).empty();
  });
  const std::map<Part, fs::path> parts = folders_by_part(labelled);
  if (!parts.contains(Part::Train)) return {};
  const fs::path& train = parts.at(Part::Train);
  const std::set<std::string> classes = subfolder_names(train);

  FolderLayout layout{unwrapped(train), {}};
  for (const auto& [part, folder] : parts) {
    // A name such as test_tubes counts only beside a shared class.
    const bool exact =
        role_of(folder)->preference != kInexact && role_of(train)->preference != kInexact;
    const std::set<std::string> own = subfolder_names(folder);
    if (exact || std::ranges::find_first_of(own, classes) != own.end()) {
      layout.parts[part] = entries_of(unwrapped(folder));
    }
  }
  // Beside other folders of images, "train" is a class like "bus". A test/ without labels is none.
  const bool is_class =
      layout.parts.size() == 1 && std::ranges::any_of(folders, [&](const fs::path& other) {
        const std::optional<Role> role = role_of(other);
        const bool is_unlabelled_part =
            role && role->part != Part::Train &&
            (role_of(train)->preference != kInexact || subfolder_names(other).empty());
        return other != train && !is_unlabelled_part &&
               !Walk(other, other.parent_path()).images.empty();
      });
  if (is_class) return {};
  return layout;
}

/// cat/train/ beside cat/val/.
std::optional<FolderLayout> parts_below_classes(const fs::path& root,
                                                const std::vector<fs::path>& folders) {
  FolderLayout layout{root, {}};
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
  // Two versions of one data set, each with its own train/apple/ and train/pear/.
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

std::vector<Finding> doubts_about_classes(const std::vector<fs::path>& folders) {
  const std::map<Part, fs::path> parts = folders_by_part(folders);
  if (!parts.contains(Part::Train)) return {};
  const fs::path& train = parts.at(Part::Train);
  if (parts.size() == 1 && subfolder_names(train).size() < 2) return {};
  return {{"split_as_class",
           fmt::format("{} is taken as a class, though it is named like a part of a split. If it "
                       "holds the class folders, open it alone",
                       train.string()),
           {train.string()}}};
}

}  // namespace

std::optional<Part> part_named(const std::string& name) {
  const std::optional<Role> role = role_of(name);
  return role ? std::optional(role->part) : std::nullopt;
}

std::map<Part, fs::path> folders_by_part(const std::vector<fs::path>& folders) {
  std::map<Part, std::multimap<std::ptrdiff_t, fs::path>> candidates;
  for (const fs::path& folder : folders) {
    if (const auto role = role_of(folder)) candidates[role->part].emplace(role->preference, folder);
  }
  std::map<Part, fs::path> chosen;
  for (const auto& [part, ranked] : candidates) {
    if (ranked.count(ranked.begin()->first) == 1) chosen[part] = ranked.begin()->second;
  }
  // Beside a plain train/ and test/, a val_masks/ is something else.
  const auto is_exact = [&](Part part) {
    return chosen.contains(part) && role_of(chosen[part])->preference != kInexact;
  };
  if (is_exact(Part::Train) && is_exact(Part::Test) && !is_exact(Part::Validation)) {
    chosen.erase(Part::Validation);
  }
  return chosen;
}

FolderLayout find_layout(const fs::path& folder, const OpenOptions& options) {
  FolderLayout flat = {folder, {{Part::Train, entries_of(folder)}}};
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
  if (folders.size() == 1 && known == 0) {  // An archive's one top folder.
    if (auto layout = parts_above_classes(subfolders(folders[0]))) return *layout;
  }
  if (auto layout = parts_below_classes(folder, folders)) return *layout;
  if (!are_known) {
    refuse_shared_subfolders(folders);
    flat.findings = doubts_about_classes(folders);
  }
  return flat;
}

}  // namespace linnet::data
