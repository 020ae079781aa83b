// Reads a folder of images for each class, which may be inside or around the folders of the splits.
#include <algorithm>
#include <map>
#include <set>

#include "core/internal/check.h"
#include "vision/data/formats/readers.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/class_evidence.h"
#include "vision/data/src/class_tree.h"
#include "vision/data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Returns the entries `depth` levels down, named by their paths, such as "Fruit/Apple". A folder
/// without subfolders stays a class.
std::vector<ClassEntry> at_depth(std::vector<ClassEntry> entries, int depth) {
  for (int level = 1; level < depth; ++level) {
    std::vector<ClassEntry> deeper;
    for (const auto& [name, path] : entries) {
      if (!is_folder(path) || subfolders(path).empty()) {
        deeper.push_back({name, path});
        continue;
      }
      for (const fs::path& inner : visible_entries(path)) {
        deeper.push_back({name + "/" + inner.filename().string(), inner});
      }
    }
    entries = std::move(deeper);
  }
  return entries;
}

class ClassFolderReader {
 public:
  explicit ClassFolderReader(const OpenOptions& options)
      : options_(options), listing_{.targets = options.targets} {}

  Listing read(const fs::path& folder) && {
    const ClassTree tree = find_class_tree(folder, options_);
    for (const auto& [part, entries] : tree.parts) {
      add_part(at_depth(entries, options_.targets.class_depth), part);
      if (listing_.source.names.empty())
        fail("{} has no images in class folders", tree.root.string());
    }
    if (!lost_.empty()) {
      listing_.findings.push_back(
          {"lost_class",
           "these class folders are empty, unreadable or broken links, and are left out: " +
               list_of(lost_, 5),
           lost_});
    }
    if (!merged_.empty()) {
      listing_.notes.push_back(
          fmt::format("The subfolders of a class are merged, such as {}. To make them classes, "
                      "give --class-depth {}",
                      list_of({merged_.begin(), merged_.end()}, 3),
                      std::max(options_.targets.class_depth, 1) + 1));
    }
    read_from_files(listing_, tree.root);
    return std::move(listing_);
  }

 private:
  /// Adds the class folders of one split. Only the training split can add new classes.
  void add_part(const std::vector<ClassEntry>& entries, Part part) {
    Source& source = listing_.source;
    const ClassIndex trained(source.classes);
    // A test split without any known class is skipped, such as a competition's test/unknown/.
    const auto is_trained = [&](const ClassEntry& entry) {
      return trained.find(entry.name).has_value();
    };
    if (part == Part::Test && std::ranges::none_of(entries, is_trained)) return;

    std::map<std::string, std::int64_t> added;
    for (const auto& [name, path] : entries) {
      const std::vector<fs::path> images = images_of(path, part);
      if (images.empty()) continue;
      std::optional<std::int64_t> label = trained.find(name);
      if (part == Part::Train) {
        const auto [place, is_new] = added.emplace(composed(name), source.classes.size());
        if (is_new) source.classes.push_back(name);
        label = place->second;
      }
      if (!label) {
        fail("{} is not among the training classes: {}", path.string(), list_of(source.classes));
      }
      source.names.insert(source.names.end(), images.begin(), images.end());
      source.labels.resize(source.names.size(), *label);
      listing_.parts.resize(source.names.size(), part);
    }
  }

  /// Returns the images of a class folder. An entry that is no folder of images is reported, and
  /// gives none.
  std::vector<fs::path> images_of(const fs::path& path, Part part) {
    const auto lose = [&](const char* cause) {
      listing_.skipped.push_back({path.string(), cause});
      lost_.push_back(path.string());
    };
    if (!is_folder(path)) {
      if (looks_like_image(path)) {
        listing_.skipped.push_back({path.string(), "in no class folder"});
      } else if (std::error_code ignored; !fs::exists(path, ignored)) {
        lose("the link leads nowhere");
      }
      return {};
    }
    Walk walk(path, path.parent_path());
    if (walk.images.empty()) {
      lose("the folder has no images that can be listed");
      return {};
    }
    listing_.skipped.insert(listing_.skipped.end(), walk.others.begin(), walk.others.end());
    std::set<std::string> inner;
    for (const fs::path& image : walk.images) {
      if (part == Part::Train && image.parent_path() != path) {
        inner.insert(path / *image.lexically_relative(path).begin());
      }
    }
    if (inner.size() > 1) merged_.merge(inner);
    return std::move(walk.images);
  }

  const OpenOptions& options_;
  Listing listing_;
  std::vector<std::string> lost_;
  std::set<std::string> merged_;
};

fs::path find_class_folder(const FileList& files, const OpenOptions& options) {
  if (!files.given_file().empty()) return {};
  const ClassTree tree = find_class_tree(files.root(), options);
  std::vector<ClassFolder> classes;
  for (const auto& [name, path] : tree.parts.at(Part::Train)) {
    if (!is_folder(path)) continue;
    ClassFolder& folder = classes.emplace_back(ClassFolder{path});
    // The list is sorted, so a folder's images follow one another.
    for (auto image = std::ranges::lower_bound(files.images(), path);
         image != files.images().end() && image->native().starts_with(path.native() + "/");
         ++image) {
      folder.images.push_back(*image);
    }
    if (folder.images.empty()) classes.pop_back();
  }
  if (classes.empty()) return {};
  // A single folder beside a table only holds that table's images.
  if (classes.size() == 1 && options.classes.empty() &&
      !table_reader().find_evidence(files, options).empty()) {
    return {};
  }
  // A model's classes, or --class-depth, have settled that these folders are classes.
  if (options.classes.empty() && options.targets.class_depth == 0)
    check_are_classes(classes, files);
  return classes[0].path;
}

Listing list_classes(const FileList& files, const OpenOptions& options) {
  const TargetFormat& format = options.targets;
  const bool names_columns =
      !format.columns.empty() || !format.group_column.empty() || !format.split_column.empty();
  if (options.classes.empty() && names_columns) {
    fail(
        "--target, --group and --split-column name the columns of a table, but {} holds class "
        "folders",
        files.root().string());
  }
  return ClassFolderReader(options).read(files.given_file().empty() ? files.root()
                                                                    : files.given_file());
}

}  // namespace

Reader class_folder_reader() {
  return {"classes", {TargetKind::Label}, find_class_folder, list_classes};
}

}  // namespace linnet::data
