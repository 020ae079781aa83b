// Reads COCO, which has a JSON file for each split. An object has a box, as its left, top, width
// and height in pixels, or polygons or run lengths, or both.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/internal/check.h"
#include "vision/data/boxes/annotations.h"
#include "vision/data/formats/json_entries.h"
#include "vision/data/formats/readers.h"
#include "vision/data/internal/text.h"
#include "vision/data/src/parts.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMaxCocoBytes = std::int64_t{1} << 30;

/// Decodes COCO's compressed run lengths. Each is a signed number, in characters from '0' that hold
/// five bits, the lowest first, and a sixth bit that says whether more follow. From the fourth on,
/// each is a difference from the run before last.
std::vector<std::int64_t> expanded_runs(const std::string& text) {
  std::vector<std::int64_t> runs;
  std::int64_t value = 0;
  int bits = 0;
  for (const char letter : text) {
    const int digit = letter - '0';
    if (digit < 0 || digit > 63 || bits > 30) fail("its run lengths are damaged");
    value += std::int64_t{digit & 31} << bits;
    bits += 5;
    if ((digit & 32) != 0) continue;
    if ((digit & 16) != 0) value -= std::int64_t{1} << bits;
    runs.push_back(value + (runs.size() > 2 ? runs[runs.size() - 2] : 0));
    value = bits = 0;
  }
  return runs;
}

std::vector<double> json_numbers(const Json& list) {
  std::vector<double> numbers;
  for (const Json& number : list) numbers.push_back(json_number(number));
  return numbers;
}

Outline coco_outline(const Json& segmentation) {
  Outline outline;
  if (segmentation.is_object()) {
    const std::vector<double> size = json_numbers(member(segmentation, "size"));
    if (size.size() != 2) fail("the size of its mask has {} numbers", size.size());
    outline.runs = {{0, 0, size[1], size[0]}, /*by_columns=*/true};
    const Json& counts = member(segmentation, "counts");
    if (counts.is_string()) {
      outline.runs->lengths = expanded_runs(counts.get<std::string>());
    } else {
      for (const double length : json_numbers(counts))
        outline.runs->lengths.push_back(std::llround(length));
    }
  } else if (!segmentation.empty() && !segmentation.front().is_array()) {
    outline.polygons.push_back(polygon_of(json_numbers(segmentation)));
  } else {
    for (const Json& polygon : segmentation) {
      // COCO itself has pieces of one or two points, which cover nothing.
      if (polygon.size() >= 6) outline.polygons.push_back(polygon_of(json_numbers(polygon)));
    }
  }
  return outline;
}

AnnotatedObject coco_object(const Json& entry, bool keeps_outline) {
  const std::vector<double> sides = json_numbers(optional_member(entry, "bbox"));
  const Json& segmentation = optional_member(entry, "segmentation");
  AnnotatedObject object = {};
  if (keeps_outline || sides.empty()) object.outline = coco_outline(segmentation);
  object.box = box_around(object.outline);
  if (sides.size() == 4) {
    object.box = {sides[0], sides[1], sides[0] + sides[2], sides[1] + sides[3]};
  } else if (!sides.empty() || object.outline.empty()) {
    fail("its bbox has {} numbers", sides.size());
  }
  // CVAT keeps a turned rectangle's box as it was before the turn.
  const Json& degrees = optional_member(optional_member(entry, "attributes"), "rotation");
  if (!degrees.is_null() && json_number(degrees) != 0 && segmentation.empty()) {
    object.outline = {{rectangle(object.box, json_number(degrees))}};
    object.box = box_around(object.outline);
  }
  if (!keeps_outline) object.outline = {};
  const std::string crowd = json_text(optional_member(entry, "iscrowd"));
  if (crowd == "1" || crowd == "true") object.box.kind = BoxKind::Crowd;
  return object;
}

/// Reads one COCO file. Its three lists may come in any order, so objects carry the provisional
/// numbers of `used_ids_` until the categories are known.
class CocoFile {
 public:
  CocoFile(const FileList& files, const fs::path& path, Part part, const OpenOptions& options)
      : files_(files),
        path_(path),
        part_(part),
        keeps_outlines_(options.targets.kind == TargetKind::Mask) {}

  void read_into(Annotations& all) && {
    for_each_json_entry(files_.text_of(path_, kMaxCocoBytes),
                        {"images", "annotations", "categories"},
                        [this](const std::string& list, const Json& entry) {
                          if (list == "images") add_image(entry);
                          if (list == "annotations") add_object(entry);
                          if (list == "categories") add_category(entry);
                        });
    const std::vector<std::int64_t> labels = number_classes(all.classes);
    for (auto& [id, image] : images_) {
      for (AnnotatedObject& object : image.objects) object.box.label = labels[object.box.label];
      if (image.entry.empty()) image.entry = "image_id " + id;
      // A file without any annotation is a competition's list of test images, which is of no use.
      if (!used_ids_.empty()) all.images.push_back(std::move(image));
    }
  }

 private:
  AnnotatedImage& image_with(const Json& id) {
    return images_.try_emplace(json_text(id), AnnotatedImage{.labels = path_, .part = part_})
        .first->second;
  }

  void add_image(const Json& entry) {
    AnnotatedImage& image = image_with(member(entry, "id"));
    if (!image.entry.empty()) fail("two images have the id {}", json_text(entry["id"]));
    const auto side = [&](const char* key) {
      return optional_member(entry, key).is_null() ? 0 : std::llround(json_number(entry[key]));
    };
    image.entry = json_text(member(entry, "file_name"));
    image.image = files_.find_image(image.entry, path_);
    image.recorded_size = {side("height"), side("width")};
    if (!part_named(path_.stem()) && !files_.part_of(path_))
      image.part = files_.part_of(image.image).value_or(part_);
  }

  void add_object(const Json& entry) {
    AnnotatedImage& image = image_with(member(entry, "image_id"));
    const std::string id = json_text(optional_member(entry, "id"));
    const std::string category = json_text(optional_member(entry, "category_id"));
    const std::int64_t number = used_ids_.try_emplace(category, used_ids_.size()).first->second;
    try {
      AnnotatedObject object = coco_object(entry, keeps_outlines_);
      object.box.label = number;
      object.place = fmt::format("annotation {} of category {}", id, category);
      image.add(std::move(object));
    } catch (const Error& error) {
      image.failure = fmt::format("annotation {}: {}", id, error.what());
    }
  }

  void add_category(const Json& entry) {
    const std::string id = json_text(member(entry, "id"));
    const std::string name = with_plain_spaces(json_text(member(entry, "name")));
    if (name.empty()) fail("category {} has an empty name", id);
    if (std::ssize(names_) == kMaxObjectClasses)
      fail("it has more categories than the limit of {}", kMaxObjectClasses);
    names_[{id.size(), id}] = name;
    const std::string parent =
        with_plain_spaces(json_text(optional_member(entry, "supercategory")));
    if (parent != name) parents_.insert(parent);
  }

  /// Returns the class of each used category id, or -1 if it has none. New names are appended to
  /// `classes`, in the order of their ids.
  std::vector<std::int64_t> number_classes(std::vector<std::string>& classes) const {
    std::vector<std::int64_t> labels(used_ids_.size(), -1);
    for (const auto& [key, name] : names_) {
      const auto used = used_ids_.find(key.second);
      // Some tools list the name of the whole set as a category.
      if (used_ids_.empty() || (parents_.contains(name) && used == used_ids_.end())) continue;
      const std::int64_t label = std::ranges::find(classes, name) - classes.begin();
      if (label == std::ssize(classes)) classes.push_back(name);
      if (used != used_ids_.end()) labels[used->second] = label;
    }
    return labels;
  }

  const FileList& files_;
  fs::path path_;
  Part part_;
  bool keeps_outlines_;
  std::map<std::string, AnnotatedImage> images_;
  std::map<std::string, std::int64_t> used_ids_;
  /// The categories' names, keyed by the length of the id and then the id, so that numbers sort by
  /// value.
  std::map<std::pair<std::size_t, std::string>, std::string> names_;
  std::set<std::string> parents_;
};

std::vector<fs::path> coco_files(const FileList& files) {
  std::vector<fs::path> found = files.with_extension(".json");
  if (!files.given_file().empty()) return found;
  std::erase_if(found, [](const fs::path& file) {
    const std::string text = peek(file);
    const auto has = [&](const char* first, const char* second) {
      return text.find(first) != text.npos || text.find(second) != text.npos;
    };
    return !has("\"images\"", "\"annotations\"") || !has("\"categories\"", "\"category_id\"") ||
           !has("\"file_name\"", "\"image_id\"") ||
           file.filename().string().starts_with("person_keypoints");
  });
  return found;
}

fs::path find_coco_file(const FileList& files, const OpenOptions& /*options*/) {
  const std::vector<fs::path> found = coco_files(files);
  return found.empty() ? fs::path() : found[0];
}

/// If two entries lead to one image but only one of them names its folder, marks the other's image
/// as missing.
void drop_namesakes(std::vector<AnnotatedImage>& images) {
  const auto names_folder = [](const AnnotatedImage& image) {
    return fs::path(image.entry).parent_path().filename() == image.image.parent_path().filename();
  };
  std::set<fs::path> named;
  for (const AnnotatedImage& image : images) {
    if (names_folder(image)) named.insert(image.image);
  }
  for (AnnotatedImage& image : images) {
    if (fs::path(image.entry).has_parent_path() && !names_folder(image) &&
        named.contains(image.image))
      image.image.clear();
  }
}

Listing list_coco(const FileList& files, const OpenOptions& options) {
  std::map<Part, fs::path> by_part;
  for (const fs::path& file : coco_files(files)) {
    const Part part = files.part_of(file).value_or(part_named(file.stem()).value_or(Part::Train));
    if (!by_part.emplace(part, file).second) {
      fail("{} and {} are both COCO files for one part of the data; give one of them as --data",
           by_part[part].string(), file.string());
    }
  }
  Annotations all;
  for (const auto& [part, file] : by_part) {
    try {
      CocoFile(files, file, part, options).read_into(all);
    } catch (const Error& error) {
      fail("{}: {}", file.string(), error.what());
    }
  }
  drop_namesakes(all.images);
  return list_objects(std::move(all), files, options);
}

}  // namespace

Reader coco_reader() {
  return {"coco", {TargetKind::Boxes, TargetKind::Mask}, find_coco_file, list_coco};
}

}  // namespace linnet::data
