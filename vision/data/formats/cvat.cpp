// "CVAT for images": one annotations.xml, with an <image> of shapes for each image.
#include <algorithm>

#include "vision/data/boxes/annotations.h"
#include "vision/data/formats/readers.h"
#include "vision/data/formats/xml.h"
#include "vision/data/internal/text.h"
#include "vision/data/src/parts.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Parses a list of numbers such as "1.5,2;3,4".
std::vector<double> cvat_numbers(std::string_view text) {
  std::vector<double> numbers;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(",;"), text.size());
    numbers.push_back(parse_coordinate(trimmed(text.substr(0, end))));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return numbers;
}

/// Returns a shape's outline, which is empty if the shape has no area.
Outline cvat_outline(pugi::xml_node shape) {
  const std::string_view type = shape.name();
  const auto number = [&](const char* name) {
    if (!shape.attribute(name)) fail("a <{}> has no {}", type, name);
    return parse_coordinate(shape.attribute(name).value());
  };
  const double degrees = shape.attribute("rotation") ? number("rotation") : 0;
  if (type == "box")
    return {{rectangle({number("xtl"), number("ytl"), number("xbr"), number("ybr")}, degrees)}};
  if (type == "polygon") return {{polygon_of(cvat_numbers(shape.attribute("points").value()))}};
  if (type == "ellipse") {
    const Point centre = {number("cx"), number("cy")};
    const Point radius = {number("rx"), number("ry")};
    return {{ellipse(
        {centre.x - radius.x, centre.y - radius.y, centre.x + radius.x, centre.y + radius.y},
        degrees)}};
  }
  if (type != "mask") return {};
  RunLengths runs{{number("left"), number("top"), number("left") + number("width"),
                   number("top") + number("height")}};
  for (const double length : cvat_numbers(shape.attribute("rle").value())) {
    runs.lengths.push_back(static_cast<std::int64_t>(length));
  }
  return {.runs = runs};
}

void read_cvat_file(const FileList& files, const fs::path& file, ClassNumbers& classes,
                    Annotations& all) {
  pugi::xml_document document;
  const pugi::xml_node root = load_xml(files, file, "annotations", document);
  if (root.child("track")) fail("it holds the tracks of a video; export it as \"CVAT for images\"");
  for (const pugi::xml_node entry : root.children("image")) {
    const std::string name = entry.attribute("name").value();
    const std::string subset = entry.attribute("subset").value();
    // A project keeps each subset's images in a folder of that name.
    fs::path path = subset.empty() ? "" : files.find_image(fs::path(subset) / name, file);
    if (path.empty()) path = files.find_image(name, file, !fs::path(name).has_extension());
    AnnotatedImage& image = all.images.emplace_back(
        AnnotatedImage{.image = path,
                       .labels = file,
                       .entry = name,
                       .part = part_named(subset).value_or(
                           files.part_of(path.empty() ? file : path).value_or(Part::Train)),
                       .recorded_size = {entry.attribute("height").as_llong(),
                                         entry.attribute("width").as_llong()}});
    std::vector<pugi::xml_node> shapes(entry.begin(), entry.end());
    std::ranges::stable_sort(
        shapes, {}, [](pugi::xml_node shape) { return shape.attribute("z_order").as_int(); });
    try {
      for (const pugi::xml_node shape : shapes) {
        Outline outline = cvat_outline(shape);
        if (outline.empty()) {
          ++all.unused_shapes[shape.name()];
        } else {
          image.add(std::move(outline),
                    classes.number_of(trimmed(shape.attribute("label").value())),
                    fmt::format("{} {}", shape.name(), image.objects.size() + 1));
        }
      }
    } catch (const Error& error) {
      image.failure = error.what();
    }
  }
}

std::vector<fs::path> cvat_files(const FileList& files) {
  std::vector<fs::path> found = files.with_extension(".xml");
  std::erase_if(found, [](const fs::path& file) {
    const std::string text = peek(file);
    return text.find("<annotations") == text.npos ||
           (text.find("<image ") == text.npos && text.find("<track ") == text.npos);
  });
  return found;
}

fs::path find_cvat_file(const FileList& files, const OpenOptions& /*options*/) {
  const std::vector<fs::path> found = cvat_files(files);
  return found.empty() ? fs::path() : found[0];
}

Listing list_cvat(const FileList& files, const OpenOptions& options) {
  Annotations all;
  ClassNumbers classes;
  for (const fs::path& file : cvat_files(files)) {
    try {
      read_cvat_file(files, file, classes, all);
    } catch (const Error& error) {
      fail("{}: {}", file.string(), error.what());
    }
  }
  classes.apply(all);
  return list_objects(std::move(all), files, options);
}

}  // namespace

Reader cvat_reader() {
  return {"cvat", {TargetKind::Boxes, TargetKind::Mask}, find_cvat_file, list_cvat};
}

}  // namespace linnet::data
