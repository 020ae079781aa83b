// COCO: a JSON file for each part, with boxes as left, top, width and height in pixels.
#include <nlohmann/json.hpp>
#include <set>

#include "core/internal/check.h"
#include "data/internal/text.h"
#include "data/src/boxes/annotations.h"
#include "data/src/layout.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::uintmax_t kMostCocoBytes = 1 << 30;

/// Tools write ids as numbers or as text.
std::string id_of(const Json& id) {
  if (id.is_structured()) fail("an id is neither a number nor text");
  return id.is_string() ? id.get<std::string>() : id.dump();
}

double number_of(const Json& value) {
  return value.is_string() ? parse_coordinate(value) : value.get<double>();
}

const Json& list_in(const Json& file, const char* key) {
  if (!file.contains(key) || !file[key].is_array()) fail("it has no list of \"{}\"", key);
  return file[key];
}

/// The class of each id. Names that are new join `classes`, in the order of their ids.
std::map<std::string, std::int64_t> read_categories(const Json& file,
                                                    std::vector<std::string>& classes) {
  std::set<std::string> used;
  for (const Json& box : list_in(file, "annotations")) {
    if (box.contains("category_id")) used.insert(id_of(box["category_id"]));
  }
  std::vector<const Json*> categories;
  std::set<std::string> parents;
  for (const Json& category : list_in(file, "categories")) {
    categories.push_back(&category);
    if (category.contains("supercategory") && category["supercategory"] != category.at("name")) {
      parents.insert(trimmed(id_of(category["supercategory"])));
    }
  }
  std::ranges::stable_sort(categories, {}, [](const Json* category) {
    const std::string id = id_of(category->at("id"));
    return std::pair(id.size(), id);
  });
  std::map<std::string, std::int64_t> labels;
  for (const Json* category : categories) {
    const std::string id = id_of(category->at("id"));
    const std::string name = trimmed(id_of(category->at("name")));
    // Some tools list the name of the whole set as a category.
    if (parents.contains(name) && !used.contains(id)) continue;
    labels[id] = std::ranges::find(classes, name) - classes.begin();
    if (labels[id] == std::ssize(classes)) classes.push_back(name);
  }
  return labels;
}

AnnotatedBox coco_box(const Json& entry, const std::map<std::string, std::int64_t>& labels) {
  const Json& sides = entry.at("bbox");
  if (sides.size() != 4) fail("its bbox has {} numbers", sides.size());
  const std::string category = id_of(entry.at("category_id"));
  const auto is_set = [&](const char* key) {
    const Json truths = {1, true, "1"};
    return entry.contains(key) && std::count(truths.begin(), truths.end(), entry[key]) > 0;
  };
  const double left = number_of(sides.at(0));
  const double top = number_of(sides.at(1));
  return {{.left = left,
           .top = top,
           .right = left + number_of(sides.at(2)),
           .bottom = top + number_of(sides.at(3)),
           .label = labels.contains(category) ? labels.at(category) : -1,
           .kind = is_set("iscrowd") ? BoxKind::Crowd : BoxKind::Object},
          fmt::format("annotation {} of category {}",
                      entry.contains("id") ? id_of(entry["id"]) : "?", category)};
}

void read_coco_file(const fs::path& path, Part part, const FileIndex& index, Annotations& all) {
  const Json file = Json::parse(read_text(path, kMostCocoBytes));
  const auto labels = read_categories(file, all.classes);
  std::map<std::string, std::size_t> places;
  for (const Json& entry : list_in(file, "images")) {
    if (!places.emplace(id_of(entry.at("id")), all.images.size()).second) {
      fail("two images have the id {}", id_of(entry["id"]));
    }
    const auto side = [&](const char* key) {
      return entry.contains(key) && !entry[key].is_null() ? std::llround(number_of(entry[key])) : 0;
    };
    const std::string name = entry.at("file_name");
    all.images.push_back({.image = index.find_image(name, path),
                          .labels = path,
                          .entry = name,
                          .part = part,
                          .recorded_size = {side("height"), side("width")}});
  }
  for (const Json& entry : list_in(file, "annotations")) {
    const std::string id = id_of(entry.at("image_id"));
    if (places.emplace(id, all.images.size()).second) {
      all.images.push_back({.labels = path, .entry = "image_id " + id, .part = part});
    }
    AnnotatedImage& image = all.images[places[id]];
    try {
      image.boxes.push_back(coco_box(entry, labels));
    } catch (const std::exception& error) {
      image.failure = error.what();
    }
  }
}

}  // namespace

Annotations read_coco(const LabelFiles& found) {
  const FileIndex index(found.root);
  std::map<Part, fs::path> files;
  for (const fs::path& file : found.files) {
    const std::optional<Part> named = part_named(file.stem());
    const Part part = index.part_of(file).value_or(named.value_or(Part::Train));
    if (!files.emplace(part, file).second) {
      fail("{} and {} are both COCO files for one part of the data; give one of them as --data",
           files[part].string(), file.string());
    }
  }
  Annotations all;
  for (const auto& [part, file] : files) {
    try {
      read_coco_file(file, part, index, all);
    } catch (const std::exception& error) {
      fail("{}: {}", file.string(), error.what());
    }
  }
  return all;
}

}  // namespace linnet::data
