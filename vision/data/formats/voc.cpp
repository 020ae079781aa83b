// Reads Pascal VOC: an XML file for each image, with corners in pixels, and text files that list
// the splits.
#include <algorithm>

#include "vision/data/boxes/annotations.h"
#include "vision/data/formats/readers.h"
#include "vision/data/formats/xml.h"
#include "vision/data/internal/text.h"
#include "vision/data/src/part_lists.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Evidence on whether a dataset's corners count pixels from 1, as the format says. Some tools
/// count from 0, which shows in a corner at 0 or in decimals.
struct VocCorners {
  bool count_from_one() const { return !has_zero && 2 * decimals <= all; }

  bool has_zero = false;
  std::int64_t decimals = 0;
  std::int64_t all = 0;
};

/// Reads the objects of `image.labels` into `image`, and returns the image name that the file
/// records.
std::string read_voc_file(const FileList& files, AnnotatedImage& image, ClassNumbers& classes,
                          VocCorners& corners) {
  pugi::xml_document document;
  const pugi::xml_node root = load_xml(files, image.labels, "annotation", document);
  const auto text_of = [](pugi::xml_node node, const char* name) {
    return trimmed(node.child(name).text().get());
  };
  image.recorded_size = {root.child("size").child("height").text().as_llong(),
                         root.child("size").child("width").text().as_llong()};
  for (const pugi::xml_node object : root.children("object")) {
    const std::string place = fmt::format("object {}", image.objects.size() + 1);
    const auto side = [&](const char* name) {
      const std::string value = text_of(object.child("bndbox"), name);
      if (value.empty()) fail("{} has no <{}>", place, name);
      ++corners.all;
      corners.decimals += value.find_first_of(".,") != value.npos ? 1 : 0;
      return parse_coordinate(value);
    };
    BoundingBox box = {side("xmin"), side("ymin"), side("xmax"), side("ymax"),
                       classes.number_of(text_of(object, "name"))};
    corners.has_zero = corners.has_zero || box.left == 0 || box.top == 0;
    // CVAT keeps a turned rectangle's corners as they were before the turn.
    for (const pugi::xml_node attribute : object.child("attributes").children("attribute")) {
      if (text_of(attribute, "name") != "rotation") continue;
      const BoundingBox turned =
          box_around({{rectangle(box, parse_coordinate(text_of(attribute, "value")))}});
      box = {turned.left, turned.top, turned.right, turned.bottom, box.label};
    }
    if (const std::string flag = lower_case(text_of(object, "difficult"));
        flag == "1" || flag == "true") {
      box.kind = BoxKind::Difficult;
    }
    image.add({box, place});
  }
  return text_of(root, "filename");
}

fs::path find_voc_file(const FileList& files, const OpenOptions& /*options*/) {
  if (!files.given_file().empty()) return {};
  for (const fs::path& file : files.with_extension(".xml")) {
    const std::string text = peek(file);
    if (text.find("<annotation") != text.npos && text.find("<bndbox") != text.npos) return file;
  }
  return {};
}

Listing list_voc(const FileList& files, const OpenOptions& options) {
  Annotations all;
  ClassNumbers classes;
  VocCorners corners;
  for (const fs::path& file : files.with_extension(".xml")) {
    AnnotatedImage& image = all.images.emplace_back(AnnotatedImage{.labels = file});
    std::string name;
    try {
      name = read_voc_file(files, image, classes, corners);
    } catch (const Error& error) {
      image.failure = error.what();
    }
    // An image and its labels are often renamed together, which leaves <filename> out of date.
    image.image = files.find_image(fs::path(file).replace_extension(), file, /*by_stem=*/true);
    std::error_code ignored;
    const bool has_own_labels = fs::exists(
        file.parent_path() / fs::path(name).filename().replace_extension(".xml"), ignored);
    if (image.image.empty() && !has_own_labels) image.image = files.find_image(name, file);
    image.part = files.part_of(image.image.empty() ? file : image.image).value_or(Part::Train);
  }
  classes.apply(all);
  all.counts_from_one = corners.count_from_one();
  add_unlabelled_images(files, all);
  std::vector<fs::path> lists = text_files_in(files, {"main"});
  if (lists.empty()) lists = usual_lists(files);
  keep_listed(read_part_lists(files, lists, all.listing), all);
  return list_objects(std::move(all), files, options);
}

}  // namespace

Reader voc_reader() { return {"voc", {TargetKind::Boxes}, find_voc_file, list_voc}; }

}  // namespace linnet::data
