#include "data/src/walk.h"

#include <algorithm>
#include <string_view>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/src/codecs.h"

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

bool is_among(std::span<const std::string_view> names, const fs::path& name) {
  return std::find(names.begin(), names.end(), lower_case(name.string())) != names.end();
}

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

}  // namespace

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool looks_like_image(const fs::path& file) {
  return is_among(kImageExtensions, file.extension()) || has_image_signature(file);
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

std::vector<fs::path> subfolders(const fs::path& folder) {
  std::vector<fs::path> entries = visible_entries(folder);
  std::erase_if(entries, [](const fs::path& entry) { return !is_folder(entry); });
  return entries;
}

Walk::Walk(const fs::path& folder, const fs::path& outside) {
  for (fs::path above = real_path(outside); visited_.insert(above).second;) {
    above = above.parent_path();
  }
  if (visited_.insert(real_path(folder)).second || folder == outside) enter(folder);
}

void Walk::enter(const fs::path& folder) {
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

std::vector<fs::path> find_images(const fs::path& path) {
  return is_folder(path) ? Walk(path, path).images : std::vector{path};
}

}  // namespace linnet::data
