#include "vision/data/src/file_list.h"

#include <linnet/output_files.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <span>
#include <tuple>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/parts.h"
#include "vision/data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// The most path components by which an image is matched.
constexpr std::size_t kLongestEnding = 4;
/// More images than this of one name, under one folder, cannot be told apart.
constexpr std::size_t kMostNamesakes = 32;

/// Returns the last components of a path in lower case, starting with the file's name.
std::vector<std::string> last_components(fs::path path) {
  std::vector<std::string> components;
  for (; components.size() < kLongestEnding && path.has_relative_path();
       path = path.parent_path()) {
    if (path.filename() == "." || path.filename() == "..") break;
    components.push_back(lower_case(path.filename()));
  }
  return components;
}

/// Returns whether an image lies in a folder that tools fill with masks, which share the names of
/// their images.
bool is_among_masks(const fs::path& image, const fs::path& root) {
  constexpr std::string_view kFolders[] = {"masks",   "mask",   "annotations",
                                           "ann_dir", "labels", "gt"};
  return std::ranges::any_of(
      image.parent_path().lexically_relative(root), [&](const fs::path& folder) {
        const std::string name = lower_case(folder);
        return std::ranges::count(kFolders, name) > 0 || name.starts_with("segmentationclass") ||
               name.starts_with("segmentationobject");
      });
}

/// Returns those of the sorted `images` that lie under the nearest folder above `labels` that has
/// any of them.
std::span<const fs::path* const> nearest_to(const fs::path& labels,
                                            std::span<const fs::path* const> images) {
  for (fs::path folder = labels.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    const auto first = std::ranges::partition_point(
        images, [&](const fs::path* image) { return *image < folder; });
    const auto last = std::partition_point(first, images.end(), [&](const fs::path* image) {
      return std::mismatch(folder.begin(), folder.end(), image->begin(), image->end()).first ==
             folder.end();
    });
    if (first != last) return {first, last};
  }
  return images;
}

}  // namespace

FileList::FileList(const fs::path& data, std::string encoding)
    : root_(data), encoding_(std::move(encoding)) {
  std::error_code ignored;
  if (!fs::exists(data, ignored)) fail("there is no folder or file {}", data.string());
  if (is_folder(data)) return;
  given_file_ = data;
  root_ = data.has_parent_path() ? data.parent_path() : ".";
  if (own_outputs(root_).contains(data.filename())) {
    fail("{} is Linnet's own output. To use it as data, check it and then delete {}", data.string(),
         (root_ / kOutputListName).string());
  }
  // COCO keeps its files in annotations/, beside the folders of images.
  if (lower_case(fs::absolute(data).parent_path().filename()) == "annotations") {
    root_ = (root_ / "..").lexically_normal();
  }
}

const FileList::Index& FileList::index() const {
  if (index_) return *index_;
  Walk walk(root_, root_);
  index_ = {std::move(walk.images), {}};
  for (const Skipped& other : walk.others) index_->others.emplace_back(other.name);
  return *index_;
}

const FileList::Endings& FileList::endings() const {
  if (endings_) return *endings_;
  endings_.emplace();
  for (const fs::path& image : images()) {
    const auto lies_beside = [&](const char* extension) {
      return std::ranges::binary_search(others(), fs::path(image).replace_extension(extension));
    };
    if (is_among_masks(image, root_) && !lies_beside(".json") && !lies_beside(".xml")) continue;
    std::string ending;
    for (const std::string& component : last_components(fs::path(image).replace_extension())) {
      endings_->images[ending += component + "/"].push_back(&image);
    }
    endings_->folders.insert(lower_case(image.parent_path().filename()));
  }
  return *endings_;
}

std::vector<fs::path> FileList::with_extension(std::string_view extension) const {
  std::vector<fs::path> files;
  for (const fs::path& file :
       given_file_.empty() ? std::span(others()) : std::span(&given_file_, 1)) {
    if (extension_of(file) == extension) files.push_back(file);
  }
  return files;
}

std::string FileList::text_of(const fs::path& file, std::int64_t max_bytes) const {
  return read_text(file, encoding_, max_bytes);
}

std::optional<Part> FileList::part_of(const fs::path& file) const {
  // A name such as "training_data" may be that of the whole dataset, so a plain name such as "val"
  // further down wins.
  std::optional<Part> part;
  for (const fs::path& folder : file.parent_path().lexically_relative(root_)) {
    const std::optional<Part> named = part_named(folder);
    if (named && is_plain_part_name(folder)) return named;
    if (named) part = named;
  }
  return part;
}

fs::path FileList::find_image(std::string name, const fs::path& labels, bool by_stem) const {
  std::ranges::replace(name, '\\', '/');
  fs::path image = find_by_ending(name, labels, by_stem);
  if (!image.empty() || name.find('%') == name.npos) return image;
  return find_by_ending(percent_decoded(name), labels, by_stem);
}

fs::path FileList::find_by_ending(const fs::path& name, const fs::path& labels,
                                  bool by_stem) const {
  const std::vector<std::string> components =
      last_components(by_stem ? name : fs::path(name).replace_extension());
  std::span<const fs::path* const> namesakes;
  std::size_t matched = 0;
  for (std::string ending; matched < components.size(); ++matched) {
    const auto found = endings().images.find(ending += components[matched] + "/");
    if (found == endings().images.end()) break;
    namesakes = found->second;
  }
  // If the folder in the name exists but lacks the image, the image is missing, even if other
  // folders have one of that name.
  const bool lacks_folder = matched == 1 && components.size() > 1;
  if (lacks_folder && endings().folders.contains(components[1])) return {};

  namesakes = nearest_to(labels, namesakes);
  const std::optional<Part> part = part_of(labels) ? part_of(labels) : part_named(labels.stem());
  const auto fit = [&](const fs::path* image) {
    return std::tuple(part_of(*image) == part, image->filename() == name.filename(),
                      image->parent_path() == labels.parent_path(),
                      lower_case(image->parent_path().filename()).ends_with("images"));
  };
  if (namesakes.size() < 2) return namesakes.empty() ? fs::path() : *namesakes[0];
  std::vector<const fs::path*> ranked(
      namesakes.begin(),
      namesakes.begin() + std::min(std::ssize(namesakes), std::ptrdiff_t{kMostNamesakes}));
  std::ranges::stable_sort(ranked, std::greater(), fit);
  if (namesakes.size() <= kMostNamesakes && fit(ranked[0]) != fit(ranked[1])) return *ranked[0];
  if (lacks_folder && !by_stem) return {};
  fail("{} could be {} or {}", name.string(), ranked[0]->string(), ranked[1]->string());
}

std::string FileList::mention_own_output() const {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root_, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename() != kOutputListName) continue;
    return fmt::format(
        ". What Linnet wrote is not read as data; to use it, check it and then delete {} and any "
        "others of that name",
        entry->path().string());
  }
  return "";
}

std::vector<std::string> FileList::unused(const std::vector<std::string>& used) const {
  if (!given_file_.empty()) return {};
  const fs::path here = fs::current_path();
  const auto whole = [&](const fs::path& path) {
    return (here / path).lexically_normal().string();
  };
  // Most readers pass on the paths as they were listed, which spares normalising them.
  std::unordered_set<std::string_view> listed(used.begin(), used.end());
  std::vector<std::string> rest;
  for (const std::vector<fs::path>* files : {&images(), &others()}) {
    for (const fs::path& file : *files) {
      if (listed.erase(file.native()) == 0 && !is_clutter(file)) rest.push_back(file);
    }
  }
  if (rest.empty()) return rest;
  std::unordered_set<std::string> respelled;
  for (const std::string_view path : listed) respelled.insert(whole(path));
  std::erase_if(rest, [&](const std::string& file) { return respelled.contains(whole(file)); });
  return rest;
}

std::string extension_of(const fs::path& file) { return lower_case(file.extension()); }

bool is_clutter(const fs::path& file) {
  const std::string name = lower_case(file.filename());
  const auto starts = [&](const char* word) { return name.starts_with(word); };
  const bool is_about_the_data = std::ranges::any_of(
      std::array{"readme", "license", "licence", "copying", "citation", "changelog"}, starts);
  return name.ends_with(".md") || name.ends_with(".cache") ||
         (is_about_the_data && !looks_like_image(file));
}

std::string peek(const fs::path& file) {
  constexpr std::int64_t kBytes = 1 << 16;
  std::error_code error;
  const auto size = static_cast<std::int64_t>(fs::file_size(file, error));
  if (error) return "";
  std::string text(std::min(size, 2 * kBytes), '\0');
  std::ifstream stream(file, std::ios::binary);
  const std::int64_t tail = std::ssize(text) / 2;
  stream.read(text.data(), std::ssize(text) - tail).seekg(size - tail);
  stream.read(text.data() + text.size() - tail, tail);
  std::erase(text, '\0');  // Dropping zero bytes lets ASCII words show in UTF-16 too.
  return text;
}

std::string percent_decoded(std::string_view name) {
  std::string decoded;
  for (std::size_t at = 0; at < name.size(); ++at) {
    std::uint8_t byte = name[at];
    const char* const digits = name.data() + at + 1;
    if (std::uint8_t value = 0; byte == '%' && at + 2 < name.size() &&
                                std::from_chars(digits, digits + 2, value, 16).ptr == digits + 2) {
      byte = value;
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

}  // namespace linnet::data
