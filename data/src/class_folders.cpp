#include <algorithm>
#include <set>
#include <string_view>

#include "core/src/check.h"
#include "data/src/catalogue.h"
#include "data/src/codecs.h"
#include "data/src/split.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSystemNames[] = {
    "__macosx", "__pycache__",  "thumbs.db",  "ehthumbs.db", "desktop.ini",
    "@eadir",   "$recycle.bin", "lost+found", "icon\r",      "system volume information"};

// Includes formats that cannot be read, so that a class of them is an error and not just absent.
constexpr std::string_view kImageExtensions[] = {".jpg", ".jpeg", ".jpe",  ".jfif", ".png",  ".bmp",
                                                 ".gif", ".webp", ".heic", ".heif", ".avif", ".jxl",
                                                 ".jp2", ".tif",  ".tiff", ".pgm",  ".ppm"};

constexpr std::string_view kValidationNames[] = {"val", "valid", "validation", "test"};

bool is_among(std::span<const std::string_view> names, const fs::path& name) {
  return std::find(names.begin(), names.end(), lower_case(name.string())) != names.end();
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool looks_like_image(const fs::path& file) {
  return is_among(kImageExtensions, file.extension()) || has_image_signature(file);
}

std::vector<fs::path> subfolders(const fs::path& folder) {
  std::vector<fs::path> entries = visible_entries(folder);
  std::erase_if(entries, [](const fs::path& entry) { return !is_folder(entry); });
  return entries;
}

/// Gathers the files at any depth. It follows links, but enters no folder twice, and none that
/// holds `outside`.
class Walk {
 public:
  Walk(const fs::path& folder, const fs::path& outside) {
    for (fs::path above = real_path(outside); visited_.insert(above).second;) {
      above = above.parent_path();
    }
    if (visited_.insert(real_path(folder)).second || folder == outside) enter(folder);
  }

  std::vector<fs::path> images;
  std::vector<Skipped> others;

 private:
  static fs::path real_path(const fs::path& path) {
    std::error_code ignored;
    return fs::canonical(path, ignored);
  }

  void enter(const fs::path& folder) {
    std::vector<fs::path> entries;
    try {
      entries = visible_entries(folder);
    } catch (const Error& error) {
      others.push_back({folder.string(), error.what()});
    }
    for (const fs::path& entry : entries) {
      if (is_folder(entry)) {
        if (visited_.insert(real_path(entry)).second) enter(entry);
      } else if (looks_like_image(entry)) {
        images.push_back(entry);
      } else {
        others.push_back({entry.string(), "not an image"});
      }
    }
  }

  std::set<fs::path> visited_;
};

/// The subfolder with this name, in any letter case, if it has subfolders itself.
std::optional<fs::path> find_set(const std::vector<fs::path>& folders, std::string_view name) {
  for (const fs::path& folder : folders) {
    if (lower_case(folder.filename().string()) == name && !subfolders(folder).empty())
      return folder;
  }
  return {};
}

struct Roots {
  fs::path train;
  std::optional<fs::path> validation = {};
};

Roots find_roots(const fs::path& folder) {
  const std::vector<fs::path> folders = subfolders(folder);
  const std::optional<fs::path> train = find_set(folders, "train");
  if (!train) return {folder};
  for (const std::string_view name : kValidationNames) {
    if (const std::optional<fs::path> validation = find_set(folders, name)) {
      return {*train, validation};
    }
  }
  // Beside other folders of images, "train" is a class like "bus". A test/ without labels is none.
  const bool is_class = std::any_of(folders.begin(), folders.end(), [&](const fs::path& other) {
    return other != *train && !is_among(kValidationNames, other.filename()) &&
           !Walk(other, folder).images.empty();
  });
  return {is_class ? folder : *train};
}

/// Adds the images of each class folder under `root`. Only training brings new classes.
void add_classes(const fs::path& root, Side side, Catalogue& catalogue) {
  Source& source = catalogue.source;
  for (const fs::path& entry : visible_entries(root)) {
    if (!is_folder(entry)) {
      if (looks_like_image(entry))
        catalogue.skipped.push_back({entry.string(), "in no class folder"});
      continue;
    }
    const Walk walk(entry, root);
    if (walk.images.empty()) {
      catalogue.skipped.push_back({entry.string(), "the folder has no images that can be listed"});
      continue;
    }
    const std::string name = entry.filename().string();
    if (side == Side::Train) source.classes.push_back(name);
    const std::optional<std::int64_t> label = find_class(source.classes, name);
    if (!label) {
      fail("{} is not among the training classes: {}", entry.string(),
           fmt::join(source.classes, ", "));
    }
    for (const fs::path& image : walk.images) source.names.push_back(image.string());
    source.labels.resize(source.names.size(), *label);
    catalogue.sides.resize(source.names.size(), side);
    catalogue.skipped.insert(catalogue.skipped.end(), walk.others.begin(), walk.others.end());
  }
}

}  // namespace

std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

std::optional<std::int64_t> find_class(const std::vector<std::string>& classes,
                                       const std::string& name) {
  auto found = std::find(classes.begin(), classes.end(), name);
  if (found == classes.end()) {
    found = std::find_if(classes.begin(), classes.end(), [&](const std::string& other) {
      return lower_case(other) == lower_case(name);
    });
  }
  if (found == classes.end()) return {};
  return found - classes.begin();
}

std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (!name.string().starts_with('.') && !is_among(kSystemNames, name)) {
      entries.push_back(entry->path());
    }
  }
  if (error) fail("cannot list {}: {}", folder.string(), error.message());
  std::sort(entries.begin(), entries.end());
  return entries;
}

Catalogue catalogue_classes(const fs::path& folder) {
  const Roots roots = find_roots(folder);
  Catalogue catalogue;
  add_classes(roots.train, Side::Train, catalogue);
  if (catalogue.source.names.empty()) {
    fail(
        "{} has no images in class folders. Expected one subfolder of images for each class, "
        "train/ "
        "beside val/ with such subfolders in each, or IDX files such as train-images-idx3-ubyte.gz",
        roots.train.string());
  }
  if (roots.validation) add_classes(*roots.validation, Side::Validation, catalogue);
  if (catalogue.sides.back() == Side::Train) catalogue.sides.clear();

  // Absolute, so that the program may change its working directory.
  const auto files = std::make_shared<std::vector<fs::path>>();
  const fs::path start = fs::current_path();
  for (const std::string& name : catalogue.source.names) files->push_back(start / name);
  catalogue.source.read = [files](std::int64_t i) {
    return decode_any(read_image_bytes((*files)[i]));
  };
  catalogue.key = [files, root = start / roots.train](std::int64_t i) {
    return (*files)[i].lexically_relative(root).generic_string();
  };
  catalogue.digest = [files](std::int64_t i) { return digest_of(read_image_bytes((*files)[i])); };
  return catalogue;
}

std::vector<fs::path> find_images(const fs::path& path) {
  return is_folder(path) ? Walk(path, path).images : std::vector{path};
}

}  // namespace linnet::data
