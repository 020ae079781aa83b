// Pascal VOC: an XML file for each image, with corners in pixels, and lists of the parts.
#include <algorithm>
#include <cmath>
#include <set>

#include <pugixml.hpp>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/internal/text.h"
#include "data/src/boxes/annotations.h"
#include "data/src/layout.h"

namespace linnet::data {

namespace {

namespace fs = std::filesystem;

/// Returns the name of the image. Classes are numbered as they come.
std::string read_voc_file(AnnotatedImage& image, std::map<std::string, std::int64_t>& labels) {
  const std::string text = read_text(image.labels);
  pugi::xml_document document;
  if (const auto result = document.load_buffer(text.data(), text.size()); !result) {
    fail("{} at byte {}", result.description(), result.offset);
  }
  const pugi::xml_node root = document.child("annotation");
  if (!root) fail("it has no <annotation>");
  const auto text_of = [](pugi::xml_node node, const char* name) {
    return trimmed(node.child(name).text().get());
  };
  image.recorded_size = {root.child("size").child("height").text().as_llong(),
                         root.child("size").child("width").text().as_llong()};
  for (const pugi::xml_node object : root.children("object")) {
    const auto side = [&](const char* name) {
      const std::string value = text_of(object.child("bndbox"), name);
      if (value.empty()) fail("object {} has no <{}>", image.boxes.size() + 1, name);
      return parse_coordinate(value);
    };
    const std::string name = composed(text_of(object, "name"));
    BoundingBox box = {side("xmin"), side("ymin"), side("xmax"), side("ymax"), -1};
    if (!name.empty()) box.label = labels.emplace(name, labels.size()).first->second;
    if (const std::string flag = lower_case(text_of(object, "difficult"));
        flag == "1" || flag == "true") {
      box.kind = BoxKind::Difficult;
    }
    image.boxes.push_back({box, fmt::format("object {}", image.boxes.size() + 1)});
  }
  return text_of(root, "filename");
}

/// From ImageSets/Main: each list, by its part. trainval.txt serves only without train.txt.
std::map<Part, fs::path> find_voc_lists(const FileIndex& index) {
  std::vector<fs::path> lists;
  for (const fs::path& file : index.with_extension(".txt")) {
    const std::string folder = lower_case(file.parent_path().filename());
    if (folder == "main" || folder == "imagesets")
      lists.push_back(fs::path(file).replace_extension());
  }
  std::map<Part, fs::path> chosen = folders_by_part(lists);
  for (auto& entry : chosen) entry.second += ".txt";
  return chosen;
}

/// Keeps only the listed images, under their parts.
void apply_voc_lists(const std::map<Part, fs::path>& lists, const FileIndex& index,
                     Annotations& all) {
  std::map<std::string, AnnotatedImage> by_name;
  for (const AnnotatedImage& image : all.images) by_name[image.labels.stem()] = image;
  std::erase_if(all.images, [](const AnnotatedImage& image) { return !image.image.empty(); });
  std::set<std::string> held_out;
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile std::views::reverse.
  for (auto entry = lists.rbegin(); entry != lists.rend(); ++entry) {
    const auto& [part, list] = *entry;
    for (const std::string& line : lines_of(read_text(list))) {
      const fs::path listed = line;
      const std::string name =
          by_name.contains(listed.stem()) && !by_name.contains(listed.filename())
              ? listed.stem()
              : listed.filename();
      if (name.empty() || (lower_case(list.stem()) == "trainval" && held_out.contains(name)))
        continue;
      held_out.insert(name);
      AnnotatedImage image = by_name.contains(name)
                                 ? by_name[name]
                                 : AnnotatedImage{index.find_image(name, list, true)};
      if (image.image.empty() && by_name.contains(name)) continue;
      if (image.image.empty()) image = {.labels = list, .entry = name};
      image.part = part;
      all.images.push_back(image);
    }
  }
}

/// Those that share a folder with labelled ones.
void add_voc_backgrounds(const FileIndex& index, Annotations& all) {
  std::set<fs::path> labelled;
  for (const AnnotatedImage& image : all.images)
    labelled.insert({image.image, image.image.parent_path()});
  for (const fs::path& image : index.images()) {
    if (labelled.contains(image) || !labelled.contains(image.parent_path())) continue;
    all.images.push_back({.image = image, .part = index.part_of(image).value_or(Part::Train)});
  }
}

}  // namespace

Annotations read_voc(const LabelFiles& found) {
  const FileIndex index(found.root);
  Annotations all;
  std::map<std::string, std::int64_t> labels;
  for (const fs::path& file : index.with_extension(".xml")) {
    AnnotatedImage& image = all.images.emplace_back(AnnotatedImage{.labels = file});
    std::string name;
    try {
      name = read_voc_file(image, labels);
    } catch (const Error& error) {
      image.failure = error.what();
    }
    // Files are often renamed in pairs, which leaves the <filename> behind.
    image.image = index.find_image(fs::path(file).replace_extension(), file, /*by_stem=*/true);
    std::error_code ignored;
    const bool has_own_labels = fs::exists(
        file.parent_path() / fs::path(name).filename().replace_extension(".xml"), ignored);
    if (image.image.empty() && !has_own_labels) image.image = index.find_image(name, file);
    image.part = index.part_of(image.image.empty() ? file : image.image).value_or(Part::Train);
  }
  std::vector<std::int64_t> sorted(labels.size());
  for (const auto& [name, label] : labels) {
    sorted[label] = std::ssize(all.classes);
    all.classes.push_back(name);
  }
  for (AnnotatedImage& image : all.images) {
    for (auto& [box, place] : image.boxes) box.label = box.label < 0 ? -1 : sorted[box.label];
  }
  const std::map<Part, fs::path> lists = find_voc_lists(index);
  lists.empty() ? add_voc_backgrounds(index, all) : apply_voc_lists(lists, index, all);
  return all;
}

}  // namespace linnet::data
