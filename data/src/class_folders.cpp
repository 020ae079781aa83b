#include <map>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/src/catalogue.h"
#include "data/src/layout.h"
#include "data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Adds the images of each class folder. Only training brings new classes.
void add_classes(const std::vector<ClassEntry>& entries, Side side, Catalogue& catalogue) {
  Source& source = catalogue.source;
  const ClassIndex trained(source.classes);
  std::map<std::string, std::int64_t> added;
  std::vector<std::string> lost;
  const auto lose = [&](const fs::path& path, const char* cause) {
    catalogue.skipped.push_back({path.string(), cause});
    lost.push_back(path.string());
  };

  for (const auto& [name, path] : entries) {
    if (!is_folder(path)) {
      if (looks_like_image(path)) {
        catalogue.skipped.push_back({path.string(), "in no class folder"});
      } else if (std::error_code ignored; !fs::exists(path, ignored)) {
        lose(path, "the link leads nowhere");
      }
      continue;
    }
    const Walk walk(path, path.parent_path());
    if (walk.images.empty()) {
      lose(path, "the folder has no images that can be listed");
      continue;
    }
    std::optional<std::int64_t> label = trained.find(name);
    if (side == Side::Train) {
      const auto [place, is_new] = added.emplace(composed(name), source.classes.size());
      if (is_new) source.classes.push_back(name);
      label = place->second;
    }
    if (!label) {
      fail("{} is not among the training classes: {}", path.string(), list_of(source.classes));
    }
    for (const fs::path& image : walk.images) source.names.push_back(image.string());
    source.labels.resize(source.names.size(), *label);
    catalogue.sides.resize(source.names.size(), side);
    catalogue.skipped.insert(catalogue.skipped.end(), walk.others.begin(), walk.others.end());
  }
  if (lost.empty()) return;
  catalogue.findings.push_back(
      {"lost_class",
       fmt::format(
           "these class folders are empty, unreadable or broken links, and are left out: {}",
           list_of(lost, 5)),
       lost});
}

}  // namespace

Catalogue catalogue_classes(const fs::path& folder, const OpenOptions& options) {
  const FolderLayout layout = find_layout(folder, options);
  Catalogue catalogue{.findings = layout.findings};
  std::set<Part> parts;
  for (const auto& entry : layout.parts) parts.insert(entry.first);
  const std::optional<Part> held_out = choose_held_out(catalogue, parts, options);
  add_classes(layout.parts.at(Part::Train), Side::Train, catalogue);
  if (catalogue.source.names.empty()) {
    fail(
        "{} has no images in class folders. Expected one subfolder of images for each class, "
        "train/ beside val/ with such subfolders in each, or IDX files such as "
        "train-images-idx3-ubyte.gz",
        layout.root.string());
  }
  if (held_out) add_classes(layout.parts.at(*held_out), Side::Validation, catalogue);
  read_from_files(catalogue, layout.root);
  return catalogue;
}

}  // namespace linnet::data
