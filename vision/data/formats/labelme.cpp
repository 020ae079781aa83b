// LabelMe: a JSON file of shapes for each image.
#include <cmath>
#include <map>

#include "core/internal/check.h"
#include "vision/data/boxes/annotations.h"
#include "vision/data/formats/json_entries.h"
#include "vision/data/formats/readers.h"
#include "vision/data/internal/text.h"
#include "vision/data/src/part_lists.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Returns a shape as a polygon, or nothing if it has no area.
std::optional<Polygon> labelme_polygon(const Json& shape, const std::string& type) {
  if (type == "point" || type == "points" || type == "line" || type == "linestrip") return {};
  std::vector<double> numbers;
  for (const Json& point : member(shape, "points")) {
    for (const Json& number : point) numbers.push_back(json_number(number));
  }
  if (type == "circle" && numbers.size() == 4) {  // The points are the centre and one on the edge.
    const double radius = std::hypot(numbers[2] - numbers[0], numbers[3] - numbers[1]);
    return ellipse(
        {numbers[0] - radius, numbers[1] - radius, numbers[0] + radius, numbers[1] + radius});
  }
  // The two corners are in the order in which they were drawn. Some forks of the tool write four.
  if (type == "rectangle" && numbers.size() == 4)
    return rectangle({numbers[0], numbers[1], numbers[2], numbers[3]});
  if (type != "polygon" && type != "rectangle" && type != "rotation" &&
      type != "oriented_rectangle") {
    fail("shapes of the type '{}' cannot be read; draw polygons, rectangles or circles", type);
  }
  return polygon_of(numbers);
}

/// Reads the shapes of `image.labels` into `image`, and returns the image name that the file
/// records.
std::string read_labelme_file(const FileList& files, AnnotatedImage& image, ClassNumbers& classes,
                              Annotations& all) {
  // Shapes with one label and one group_id are the pieces of one object.
  std::map<std::pair<std::string, std::string>, std::size_t> groups;
  const auto add_shape = [&](const std::string& /*list*/, const Json& shape) {
    const Json& stated_type = optional_member(shape, "shape_type");
    const std::string type = stated_type.is_null() ? "polygon" : json_text(stated_type);
    const std::optional<Polygon> polygon = labelme_polygon(shape, type);
    if (!polygon) {
      ++all.unused_shapes[type];
      return;
    }
    const std::string name = with_plain_spaces(json_text(member(shape, "label")));
    const std::int64_t label = name == "__ignore__" ? -1 : classes.number_of(name);
    const Json& group = optional_member(shape, "group_id");
    if (group.is_null() ||
        groups.try_emplace({name, json_text(group)}, image.objects.size()).second) {
      return image.add({{*polygon}}, label, fmt::format("shape {}", image.objects.size() + 1));
    }
    AnnotatedObject& object = image.objects[groups[{name, json_text(group)}]];
    object.box = box_around({{*polygon, rectangle(object.box)}});
    object.box.label = label;
    object.outline.polygons.push_back(*polygon);
  };
  const Json rest = for_each_json_entry(files.text_of(image.labels), {"shapes"}, add_shape);
  const auto side = [&](const char* key) {
    return optional_member(rest, key).is_null() ? 0 : std::llround(json_number(rest[key]));
  };
  image.recorded_size = {side("imageHeight"), side("imageWidth")};
  return json_text(optional_member(rest, "imagePath"));
}

bool is_labelme_file(const fs::path& file) {
  const std::string text = peek(file);
  return text.find("\"shapes\"") != text.npos &&
         (text.find("\"imagePath\"") != text.npos || text.find("\"imageData\"") != text.npos ||
          text.find("\"imageHeight\"") != text.npos);
}

fs::path find_labelme_file(const FileList& files, const OpenOptions& /*options*/) {
  if (!files.given_file().empty()) return {};
  for (const fs::path& file : files.with_extension(".json")) {
    if (is_labelme_file(file)) return file;
  }
  return {};
}

Listing list_labelme(const FileList& files, const OpenOptions& options) {
  Annotations all;
  ClassNumbers classes;
  for (const fs::path& file : files.with_extension(".json")) {
    // An image and its labels are often renamed together, which leaves imagePath out of date.
    AnnotatedImage image{
        files.find_image(fs::path(file).replace_extension(), file, /*by_stem=*/true), file};
    if (image.image.empty() && !is_labelme_file(file)) continue;
    try {
      const std::string name = read_labelme_file(files, image, classes, all);
      std::error_code ignored;
      const bool has_own_labels =
          fs::exists(file.parent_path() / fs::path(name).replace_extension(".json"), ignored);
      if (image.image.empty() && !has_own_labels) image.image = files.find_image(name, file);
    } catch (const Error& error) {
      image.failure = error.what();
    }
    image.part = files.part_of(image.image.empty() ? file : image.image).value_or(Part::Train);
    all.images.push_back(std::move(image));
  }
  classes.apply(all);
  add_unlabelled_images(files, all);
  keep_listed(read_part_lists(files, usual_lists(files), all.listing), all);
  return list_objects(std::move(all), files, options);
}

}  // namespace

Reader labelme_reader() {
  return {"labelme", {TargetKind::Boxes, TargetKind::Mask}, find_labelme_file, list_labelme};
}

}  // namespace linnet::data
