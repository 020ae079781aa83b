#include "vision/data/src/walk.h"

#include <linnet/output_files.h>

#include <algorithm>
#include <string_view>

#include "core/internal/check.h"
#include "vision/data/codecs/codecs.h"
#include "vision/data/internal/names.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSystemNames[] = {
    "__macosx", "__pycache__",  "thumbs.db",  "ehthumbs.db", "desktop.ini",
    "@eadir",   "$recycle.bin", "lost+found", "icon\r",      "system volume information"};

// This includes formats that cannot be read, so that a class of them is an error and not just
// absent.
constexpr std::string_view kImageExtensions[] = {".jpg", ".jpeg", ".jpe",  ".jfif", ".png",  ".bmp",
                                                 ".gif", ".webp", ".heic", ".heif", ".avif", ".jxl",
                                                 ".jp2", ".tif",  ".tiff", ".pgm",  ".ppm"};

constexpr std::string_view kLabelExtensions[] = {".txt", ".json", ".jsonl", ".geojson", ".xml",
                                                 ".csv", ".tsv",  ".yaml",  ".yml",     ".mat",
                                                 ".npy", ".npz",  ".pts",   ".xlsx"};

constexpr std::string_view kRunFiles[] = {"checkpoint.safetensors",
                                          "model.safetensors",
                                          "best.safetensors",
                                          "metrics.jsonl",
                                          "report.html",
                                          "events.out.tfevents.linnet",
                                          "run.lock"};

bool is_among(std::span<const std::string_view> names, const fs::path& name) {
  return std::find(names.begin(), names.end(), lower_case(name.string())) != names.end();
}

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

/// Tells which entries of one folder are not data: hidden files, system files and Linnet's own
/// output.
class EntryFilter {
 public:
  explicit EntryFilter(const fs::path& folder) : outputs_(own_outputs(folder)) {
    std::error_code ignored;
    is_run_ =
        fs::exists(folder / kRunFiles[0], ignored) || fs::exists(folder / "run.lock", ignored);
  }

  static bool is_hidden(const fs::path& name) {
    return name.string().starts_with('.') || is_among(kSystemNames, name);
  }

  /// Returns whether an entry is Linnet's own output. A folder is if it is not empty and holds
  /// nothing else.
  bool is_output(const fs::directory_entry& entry, int depth = 0) const {
    const std::string name = entry.path().filename();
    std::error_code error;
    if (!entry.is_directory(error)) {
      return outputs_.contains(name) || name.ends_with(".overlay.jpg") ||
             (is_run_ && is_among(kRunFiles, name));
    }
    if (depth == kDeepestOutput) return false;
    const EntryFilter inner(entry.path());
    bool holds_any = false;
    for (fs::directory_iterator each(entry.path(), error), end; !error && each != end;
         each.increment(error)) {
      if (is_hidden(each->path().filename())) continue;
      if (!inner.is_output(*each, depth + 1)) return false;
      holds_any = true;
    }
    return holds_any;
  }

 private:
  static constexpr int kDeepestOutput = 8;  // Links may lead in a circle.

  std::set<std::string> outputs_;
  bool is_run_;
};

}  // namespace

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool looks_like_labels(const fs::path& file) {
  return is_among(kLabelExtensions, file.extension());
}

bool looks_like_image(const fs::path& file) {
  return is_among(kImageExtensions, file.extension()) ||
         (!looks_like_labels(file) && has_image_signature(file));
}

std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::vector<fs::path> entries;
  const EntryFilter filter(folder);
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!EntryFilter::is_hidden(entry->path().filename()) && !filter.is_output(*entry)) {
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
