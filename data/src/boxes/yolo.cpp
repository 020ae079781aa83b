// YOLO: a text file for each image, with a class, a centre and a size as fractions on each line.
#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

#include <yaml-cpp/yaml.h>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/internal/text.h"
#include "data/src/boxes/annotations.h"
#include "data/src/layout.h"
#include "data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMostNumberedClasses = 10'000;

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

struct YoloSet {
  std::vector<std::string> classes = {};
  std::map<Part, std::vector<fs::path>> images = {};
};

/// Under the first base that has it. Exports keep the paths of the machine that made them, or start
/// with a "../" too many, so leading folders are dropped until one does.
fs::path locate_entry(std::string entry, const std::vector<fs::path>& bases) {
  std::ranges::replace(entry, '\\', '/');
  for (fs::path rest = entry; !rest.empty();) {
    for (const fs::path& base : bases) {
      if (is_there(base / rest)) return (base / rest).lexically_normal();
    }
    const fs::path shorter = rest.lexically_relative(*rest.begin());
    rest = shorter == "." || shorter == rest ? "" : shorter;
  }
  return {};
}

/// Of a folder, or of a text file that lists them.
std::vector<fs::path> listed_images(const fs::path& path, std::vector<fs::path> bases) {
  if (is_folder(path) || looks_like_image(path)) return find_images(path);
  bases.insert(bases.begin(), path.parent_path());
  std::vector<fs::path> images;
  for (const std::string& line : lines_of(read_text(path))) {
    const fs::path image = locate_entry(line, bases);
    if (!line.empty()) images.push_back(image.empty() ? bases[0] / line : image);
  }
  return images;
}

YoloSet read_yaml(const fs::path& file, const fs::path& root) try {
  const YAML::Node yaml = YAML::Load(read_text(file));
  YoloSet set;
  const YAML::Node names = yaml["names"];
  if (!names || !(names.IsSequence() || names.IsMap())) fail("it has no list of \"names\"");
  for (std::size_t label = 0; label < names.size(); ++label) {
    if (!names[label]) fail("its \"names\" lack the number {}", label);
    set.classes.push_back(names[label].IsNull() ? "null" : names[label].as<std::string>());
  }
  std::vector<fs::path> bases = {file.has_parent_path() ? file.parent_path() : root};
  if (yaml["path"] && yaml["path"].IsScalar()) {
    // A copy of a data set is meant before the place that it came from.
    const fs::path named = locate_entry(yaml["path"].Scalar(), bases);
    if (!named.empty()) bases.push_back(named);
  }
  for (const auto& entry : yaml) {
    const std::optional<Part> part = part_named(entry.first.Scalar());
    if (!part || entry.second.IsNull()) continue;
    for (const std::string& name : entry.second.IsSequence()
                                       ? entry.second.as<std::vector<std::string>>()
                                       : std::vector{entry.second.as<std::string>()}) {
      const std::string inside = name.starts_with("../") ? name.substr(3) : name;
      const fs::path path = is_there(bases[0] / inside) ? (bases[0] / inside).lexically_normal()
                                                        : locate_entry(name, bases);
      if (path.empty() && part == Part::Train)
        fail("its {} is {}, which does not exist", entry.first.Scalar(), name);
      if (path.empty()) continue;  // Exports name all three parts, even those that they lack.
      for (const fs::path& image : listed_images(path, bases)) set.images[*part].push_back(image);
    }
  }
  return set;
} catch (const std::exception& error) {
  fail("{}: {}", file.string(), error.what());
}

/// Beside the image, unless there is a labels/ in place of the last images/ of its path.
fs::path yolo_labels_of(const fs::path& image) {
  fs::path beside = fs::path(image).replace_extension(".txt");
  for (fs::path folder = image.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    const std::string name = lower_case(folder.filename());
    if (name != "images" && name != "jpegimages") continue;
    for (const char* labels : {"labels", "Labels"}) {
      const fs::path apart = folder.parent_path() / labels;
      if (is_folder(apart) && !is_there(beside)) return apart / beside.lexically_relative(folder);
    }
  }
  return beside;
}

/// A sixth number is a score. More are the corners of a polygon.
BoundingBox yolo_box(const std::string& line) {
  std::vector<double> numbers;
  std::istringstream words(line);
  for (std::string word; words >> word;) numbers.push_back(parse_coordinate(word));
  if (numbers.size() < 5 || (numbers.size() > 6 && numbers.size() % 2 == 0)) {
    fail("it has {} numbers, but needs a class, x, y, width and height", numbers.size());
  }
  BoundingBox box = {numbers[1] - numbers[3] / 2, numbers[2] - numbers[4] / 2,
                     numbers[1] + numbers[3] / 2, numbers[2] + numbers[4] / 2};
  if (numbers.size() > 6) box = {numbers[1], numbers[2], numbers[1], numbers[2]};
  for (std::size_t i = 3; numbers.size() > 6 && i < numbers.size(); i += 2) {
    box = {std::min(box.left, numbers[i]), std::min(box.top, numbers[i + 1]),
           std::max(box.right, numbers[i]), std::max(box.bottom, numbers[i + 1])};
  }
  const bool is_class = numbers[0] == std::floor(numbers[0]) && std::abs(numbers[0]) < 1e9;
  box.label = is_class ? static_cast<std::int64_t>(numbers[0]) : -1;
  return box;
}

void read_yolo_file(AnnotatedImage& image) {
  std::int64_t number = 0;
  try {
    for (const std::string& line : lines_of(read_text(image.labels))) {
      ++number;
      if (line.empty() || line.starts_with('#')) continue;
      const BoundingBox box = yolo_box(line);
      image.boxes.push_back({box, fmt::format("line {}, of class {}", number,
                                              line.substr(0, line.find_first_of(" \t")))});
    }
  } catch (const Error& error) {
    image.failure = number == 0 ? error.what() : fmt::format("line {}: {}", number, error.what());
  }
}

std::vector<std::string> listed_classes(const FileIndex& index) {
  for (const char* extension : {".names", ".txt"}) {
    for (const fs::path& file : index.with_extension(extension)) {
      if (file.extension() == ".txt" && lower_case(file.stem()) != "classes") continue;
      std::vector<std::string> names = lines_of(read_text(file));
      while (!names.empty() && names.back().empty()) names.pop_back();
      return names;
    }
  }
  return {};
}

/// Text files among the labels that belong to no image.
void add_lone_labels(const FileIndex& index, Annotations& all) {
  std::set<fs::path> claimed;
  std::set<fs::path> folders;
  for (const fs::path& image : index.images())
    claimed.insert(yolo_labels_of(image).lexically_normal());
  for (const AnnotatedImage& image : all.images) {
    claimed.insert(image.labels.lexically_normal());
    folders.insert(image.labels.lexically_normal().parent_path());
  }
  for (const fs::path& file : index.with_extension(".txt")) {
    const fs::path path = file.lexically_normal();
    if (claimed.contains(path) || !folders.contains(path.parent_path())) continue;
    AnnotatedImage lone{.labels = file, .part = index.part_of(file).value_or(Part::Train)};
    read_yolo_file(lone);
    if (!lone.boxes.empty()) all.images.push_back(lone);  // Or else it is some other text.
  }
}

}  // namespace

Annotations read_yolo(const LabelFiles& found) {
  const FileIndex index(found.root);
  YoloSet set =
      found.files.empty() ? YoloSet{listed_classes(index)} : read_yaml(found.files[0], found.root);
  if (set.images.empty()) {
    for (const fs::path& image : index.images()) {
      set.images[index.part_of(image).value_or(Part::Train)].push_back(image);
    }
  }
  // Where the same images are named twice there is no split, and Linnet makes one.
  std::erase_if(set.images, [train = set.images[Part::Train]](const auto& entry) {
    return entry.first != Part::Train && entry.second == train;
  });
  Annotations all{.classes = set.classes, .in_fractions = true, .has_names = !set.classes.empty()};
  for (const auto& [part, images] : set.images) {
    for (const fs::path& path : images) {
      AnnotatedImage& image = all.images.emplace_back(AnnotatedImage{.image = path, .part = part});
      if (const fs::path labels = yolo_labels_of(path); is_there(labels)) {
        image.labels = labels;
        read_yolo_file(image);
      }
      for (auto& [box, place] : image.boxes) {
        while (!all.has_names && box.label >= std::ssize(all.classes) &&
               box.label < kMostNumberedClasses) {
          all.classes.push_back(std::to_string(all.classes.size()));
        }
        if (box.label >= std::ssize(all.classes)) box.label = -1;
      }
    }
  }
  add_lone_labels(index, all);
  return all;
}

}  // namespace linnet::data
