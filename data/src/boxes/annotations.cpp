// Finds the label files of a folder, and the images that they name.
#include "data/src/boxes/annotations.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/internal/text.h"
#include "data/src/layout.h"
#include "data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMostSniffedBytes = 1 << 30;
constexpr std::string_view kToolFolders[] = {"annotations",
                                             "annotation",
                                             "labels",
                                             "label",
                                             "xml",
                                             "xmls",
                                             "images",
                                             "image",
                                             "imgs",
                                             "jpegimages",
                                             "img",
                                             "data",
                                             "obj",
                                             "imagesets",
                                             "masks",
                                             "segmentationclass",
                                             "segmentationobject"};

std::string extension_of(const fs::path& file) { return lower_case(file.extension()); }

bool is_tool_folder(const fs::path& folder) {
  const std::string name = lower_case(folder.filename());
  return std::ranges::count(kToolFolders, name) > 0 || name.starts_with("voc") || part_named(name);
}

bool holds_images(const fs::path& path, int depth) {
  if (!is_folder(path)) return looks_like_image(path);
  const auto holds = [&](const fs::path& entry) { return holds_images(entry, depth - 1); };
  return depth > 0 && std::ranges::any_of(visible_entries(path), holds);
}

/// Returns false on meeting folders of classes.
bool gather_label_files(const fs::path& folder, int depth, std::vector<fs::path>& files) {
  int others = 0;
  for (const fs::path& entry : visible_entries(folder)) {
    if (!is_folder(entry)) {
      files.push_back(entry);
    } else if (!is_tool_folder(entry)) {
      others += holds_images(entry, 3) ? 1 : 0;
    } else if (depth < 3 && !gather_label_files(entry, depth + 1, files)) {
      return false;
    }
  }
  return others < 2 || (depth > 0 && !part_named(folder.filename()));
}

bool mentions(const fs::path& file, std::initializer_list<std::string_view> words) try {
  const std::string text = read_text(file, kMostSniffedBytes);
  return std::ranges::all_of(words, [&](auto word) { return text.find(word) != text.npos; });
} catch (const Error&) {
  return false;
}

std::optional<LabelFiles> choose_format(const fs::path& root, const std::vector<fs::path>& files) {
  std::vector<fs::path> yaml;
  std::vector<fs::path> coco;
  bool has_voc = false;
  bool has_yolo = false;
  for (const fs::path& file : files) {
    const std::string extension = extension_of(file);
    const std::string name = lower_case(file.filename());
    if ((extension == ".yaml" || extension == ".yml") && mentions(file, {"names"}) &&
        !mentions(file, {"_names"})) {
      yaml.insert(name == "data.yaml" ? yaml.begin() : yaml.end(), file);
    }
    if (extension == ".json" && !name.starts_with("person_keypoints") &&
        mentions(file, {R"("images")", R"("annotations")", R"("categories")"})) {
      coco.push_back(file);
    }
    has_voc = has_voc || (extension == ".xml" && mentions(file, {"<annotation", "<bndbox"}));
    has_yolo = has_yolo || (extension == ".txt" && std::ranges::count(file.lexically_relative(root),
                                                                      fs::path("labels")) > 0);
  }
  const auto beside_an_image = [&](const fs::path& file) {
    return looks_like_image(file) &&
           std::ranges::binary_search(files, fs::path(file).replace_extension(".txt"));
  };
  if (!yaml.empty()) return LabelFiles{BoxFormat::Yolo, root, {yaml[0]}};
  if (!coco.empty()) return LabelFiles{BoxFormat::Coco, root, coco};
  if (has_voc) return LabelFiles{BoxFormat::Voc, root};
  if (has_yolo || std::ranges::any_of(files, beside_an_image))
    return LabelFiles{BoxFormat::Yolo, root};
  return {};
}

std::string pairing_stem(const fs::path& name) { return composed(lower_case(name.string())); }

/// How many parts two paths have in common, from their starts or their ends.
template <typename Iterator>
std::ptrdiff_t common_parts(Iterator a, Iterator a_end, Iterator b, Iterator b_end) {
  return std::distance(a, std::mismatch(a, a_end, b, b_end).first);
}

}  // namespace

std::optional<LabelFiles> find_label_files(const fs::path& path) try {
  if (!is_folder(path)) {
    const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
    const std::string extension = extension_of(path);
    if (extension == ".yaml" || extension == ".yml")
      return LabelFiles{BoxFormat::Yolo, folder, {path}};
    if (extension != ".json") return {};
    const bool is_apart = lower_case(fs::absolute(path).parent_path().filename()) == "annotations";
    return LabelFiles{
        BoxFormat::Coco, is_apart ? (folder / "..").lexically_normal() : folder, {path}};
  }
  std::vector<fs::path> files;
  return gather_label_files(path, 0, files) ? choose_format(path, files) : std::nullopt;
} catch (const Error&) {
  return {};  // A folder that cannot be listed is for the reader of classes to report.
}

LabelFiles require_label_files(const fs::path& path) {
  std::optional<LabelFiles> found = find_label_files(path);
  if (!found && is_folder(path)) {
    const Walk walk(path, path);
    std::vector<fs::path> files = walk.images;
    for (const Skipped& other : walk.others) files.emplace_back(other.name);
    std::ranges::sort(files);
    found = choose_format(path, files);
  }
  if (!found) {
    fail("{} has no boxes. Expected YOLO's data.yaml or labels/, COCO's JSON or Pascal VOC's XML",
         path.string());
  }
  return *found;
}

FileIndex::FileIndex(const fs::path& root) : root_(root) {
  const Walk walk(root, root);
  for (const Skipped& other : walk.others) others_.emplace_back(other.name);
  for (const fs::path& image : walk.images) {
    const std::string folder = lower_case(image.parent_path().filename());
    if (folder == "masks" || folder.starts_with("segmentation")) continue;
    by_stem_.emplace(pairing_stem(image.stem()), images_.size());
    images_.push_back(image);
  }
}

std::vector<fs::path> FileIndex::with_extension(std::string_view extension) const {
  std::vector<fs::path> files;
  std::ranges::copy_if(others_, std::back_inserter(files),
                       [&](const fs::path& file) { return extension_of(file) == extension; });
  return files;
}

fs::path FileIndex::find_image(std::string name, const fs::path& labels, bool by_stem) const {
  std::ranges::replace(name, '\\', '/');
  const fs::path given = name;
  const fs::path folder = given.parent_path();
  const std::vector<fs::path> named(folder.begin(), folder.end());
  const std::optional<Part> part = part_of(labels) ? part_of(labels) : part_named(labels.stem());
  // The fit of the folders that the name has, of the part, of the extension and of the place.
  std::multimap<std::array<std::ptrdiff_t, 5>, fs::path, std::greater<>> ranked;
  const auto [first, last] =
      by_stem_.equal_range(pairing_stem(by_stem ? given.filename() : given.stem()));
  for (auto entry = first; entry != last; ++entry) {
    const fs::path& image = images_[entry->second];
    if (!by_stem && part && part_of(image) && part_of(image) != part &&
        std::distance(first, last) > 1)
      continue;
    const fs::path parent = image.parent_path();
    const std::vector<fs::path> own(parent.begin(), parent.end());
    ranked.insert({{common_parts(named.rbegin(), named.rend(), own.rbegin(), own.rend()),
                    part_of(image) == part, image.filename() == given.filename(),
                    common_parts(image.begin(), image.end(), labels.begin(), labels.end()),
                    is_tool_folder(parent)},
                   image});
  }
  if (ranked.empty()) return {};
  if (ranked.count(ranked.begin()->first) > 1) {
    fail("{} could be {} or {}", name, ranked.begin()->second.string(),
         std::next(ranked.begin())->second.string());
  }
  return ranked.begin()->second;
}

std::optional<Part> FileIndex::part_of(const fs::path& file) const {
  for (const fs::path& folder : file.parent_path().lexically_relative(root_)) {
    if (const std::optional<Part> part = part_named(folder)) return part;
  }
  return {};
}

double parse_coordinate(std::string text) {
  std::ranges::replace(text, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) {
    fail("'{}' is not a number", to_utf8(text.substr(0, 20)));
  }
  return value;
}

}  // namespace linnet::data
