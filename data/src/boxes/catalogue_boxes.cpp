// From annotations to a catalogue. Each image is read once here, to check its boxes against it.
#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/src/boxes/annotations.h"
#include "data/src/catalogue.h"
#include "data/src/codecs.h"
#include "data/src/each_image.h"
#include "pixels/internal/pixels.h"

namespace linnet::data {
namespace {

/// A kind of finding, and what it says after the count.
struct BoxFault {
  const char* kind;
  const char* what;
};
constexpr BoxFault kLoneLabels = {"unpaired", "sets of labels have no image"};
constexpr BoxFault kBadLabels = {"bad_labels",
                                 "images are left out, since their labels cannot be used"};
constexpr BoxFault kWrongUnits = {"box_units",
                                  "images are left out, since their boxes are in the wrong units"};
constexpr BoxFault kIgnoredExif = {"box_orientation",
                                   "images were labelled by a tool that ignored their EXIF "
                                   "orientation, so their boxes are turned upright"};
constexpr BoxFault kResized = {
    "image_size", "images were resized after labelling, so their boxes are scaled with them"};
constexpr BoxFault kEmptyBox = {"empty_box", "boxes are empty, and are left out"};
constexpr BoxFault kInvertedBox = {"inverted_box", "boxes are inverted, and are left out"};
constexpr BoxFault kBoxOutside = {"box_outside",
                                  "boxes reach out of the frame, and are cut to it or left out"};
constexpr BoxFault kUnknownClass = {"unknown_class",
                                    "boxes are of an unknown class, and are left out"};
constexpr const BoxFault* kBoxFaults[] = {&kLoneLabels,  &kBadLabels,  &kWrongUnits,
                                          &kIgnoredExif, &kResized,    &kEmptyBox,
                                          &kInvertedBox, &kBoxOutside, &kUnknownClass};

constexpr double kRoundingPixels = 1.01;  ///< Tools count from 0 or from 1.
constexpr double kMostFraction = 2;

/// From an image's stored pixels to its upright ones, for an EXIF orientation from 5 to 8.
BoundingBox turned_upright(BoundingBox box, Size2d stored, int orientation) {
  const auto mirror = [](double& low, double& high, std::int64_t side) {
    low = static_cast<double>(side) - std::exchange(high, static_cast<double>(side) - low);
  };
  if (orientation >= 7) mirror(box.left, box.right, stored.width);
  if (orientation == 6 || orientation == 7) mirror(box.top, box.bottom, stored.height);
  std::swap(box.left, box.top);
  std::swap(box.right, box.bottom);
  return box;
}

/// An image's boxes in its upright pixels, and what was wrong with them.
struct CheckedImage {
  void check(const AnnotatedImage& given, bool in_fractions) {
    if (given.image.empty()) return refuse(kLoneLabels, "");
    if (!given.failure.empty()) return refuse(kBadLabels, given.failure);
    if (given.boxes.empty()) return;
    if (const std::string cause = wrong_units(given, in_fractions); !cause.empty()) {
      return refuse(kWrongUnits, cause);
    }
    Decoded image;
    try {
      image = decode_stored(read_image_bytes(given.image), Purpose::Picture);
    } catch (const Error&) {
      return;  // Opening reports it.
    }
    const Size2d stored = image.pixels.size();
    const Size2d upright = upright_size(stored, image.orientation);
    const bool is_recorded = given.recorded_size.height > 0 && given.recorded_size.width > 0;
    const Size2d frame = in_fractions ? Size2d(1) : is_recorded ? given.recorded_size : upright;
    const bool is_turned = !in_fractions && frame == stored && frame != upright;
    const std::string sizes =
        fmt::format("labelled as {}, but {} upright", describe(frame), describe(upright));
    if (is_turned) faults.emplace_back(&kIgnoredExif, sizes);
    if (!in_fractions && !is_turned && frame != upright) {
      if (!same_shape(frame, upright)) return refuse(kBadLabels, sizes);
      faults.emplace_back(&kResized, sizes);
    }
    for (const auto& [box, place] : given.boxes) {
      add(is_turned          ? turned_upright(box, stored, image.orientation)
          : frame == upright ? box
                             : into_input(box, frame, {upright, 0, 0}),
          upright, place);
    }
  }

  static std::string wrong_units(const AnnotatedImage& given, bool in_fractions) {
    double largest = 0;
    for (const auto& [box, place] : given.boxes) {
      largest = std::max({largest, box.right, box.bottom});
      if (in_fractions && largest > kMostFraction)
        return place + " has pixels where fractions belong";
    }
    return !in_fractions && largest > 0 && largest <= 1.001 ? "fractions where pixels belong" : "";
  }

  void add(const BoundingBox& box, Size2d size, const std::string& place) {
    const auto note = [&](const BoxFault& fault) {
      faults.emplace_back(&fault, fmt::format("{}, at [{:.6g}, {:.6g}, {:.6g}, {:.6g}]", place,
                                              box.left, box.top, box.right, box.bottom));
    };
    if (box.label < 0) return note(kUnknownClass);
    if (box.right < box.left || box.bottom < box.top) return note(kInvertedBox);
    if (box.right == box.left || box.bottom == box.top) return note(kEmptyBox);
    const BoundingBox inner = clipped(box, {size, 0, 0});
    const bool is_left = inner.left < inner.right && inner.top < inner.bottom;
    const double beyond = std::max({inner.left - box.left, inner.top - box.top,
                                    box.right - inner.right, box.bottom - inner.bottom});
    if (beyond > kRoundingPixels || !is_left) note(kBoxOutside);
    if (is_left) boxes.push_back(inner);
  }

  void refuse(const BoxFault& fault, const std::string& cause) {
    faults.emplace_back(&fault, cause);
    is_usable = false;
  }

  std::vector<BoundingBox> boxes;
  std::vector<std::pair<const BoxFault*, std::string>> faults;
  bool is_usable = true;
};

std::string describe_fault(const AnnotatedImage& image, const std::string& cause) {
  const std::string detail =
      image.entry + (image.entry.empty() || cause.empty() ? "" : ": ") + cause;
  return image.labels.string() + (detail.empty() ? "" : " (" + detail + ")");
}

/// Each finding's paths are label files, each followed by its image.
void report_box_faults(const std::vector<AnnotatedImage>& images,
                       const std::vector<CheckedImage>& checked, const OpenOptions& options,
                       Catalogue& catalogue) {
  for (const BoxFault* fault : kBoxFaults) {
    Finding finding{fault->kind};
    std::vector<std::string> cases;
    for (std::size_t i = 0; i < images.size(); ++i) {
      if (options.part == Part::Test && images[i].part != Part::Test) continue;
      const std::size_t before = cases.size();
      for (const auto& [own, cause] : checked[i].faults) {
        if (own == fault) cases.push_back(describe_fault(images[i], cause));
      }
      if (cases.size() == before) continue;
      finding.paths.push_back(images[i].labels);
      if (!images[i].image.empty()) finding.paths.push_back(images[i].image);
    }
    finding.message = fmt::format("{} {}: {}", cases.size(), fault->what, list_of(cases, 5));
    if (!cases.empty()) catalogue.findings.push_back(std::move(finding));
  }
}

/// Keeps the training part and the one to hold out. A part without any label file is not one.
void choose_box_parts(std::vector<AnnotatedImage>& images, const OpenOptions& options,
                      Catalogue& catalogue) {
  std::set<Part> parts;
  for (const AnnotatedImage& image : images) {
    if (!image.labels.empty() && !image.image.empty()) parts.insert(image.part);
  }
  if (parts.empty()) {
    const auto lone =
        std::ranges::find(images, true, [](auto& image) { return image.image.empty(); });
    fail("no image has labels{}",
         lone == images.end() ? "" : ", and there is no image for " + describe_fault(*lone, ""));
  }
  // Without a training part, the first stands in.
  const Part first = parts.extract(parts.begin()).value();
  parts.insert(Part::Train);
  const std::optional<Part> held_out = choose_held_out(catalogue, parts, options);
  std::erase_if(images, [&](auto& image) { return image.part != first && image.part != held_out; });
  for (AnnotatedImage& image : images) image.part = image.part == first ? Part::Train : image.part;
  std::ranges::stable_sort(images, {},
                           [](const auto& image) { return std::tie(image.part, image.image); });
}

/// Numbers the boxes as a model numbers its classes.
void match_box_classes(const std::vector<std::string>& wanted, bool has_names, Source& source) {
  const ClassIndex index(wanted);
  std::vector<std::optional<std::int64_t>> places;
  for (const std::string& name : source.classes) {
    const bool by_number = !has_names && places.size() < wanted.size();
    places.push_back(by_number ? std::ssize(places) : index.find(name));
  }
  for (std::size_t i = 0; i < source.boxes.size(); ++i) {
    for (BoundingBox& box : source.boxes[i]) {
      if (!places[box.label]) {
        fail("class '{}' of {} is not among the {} expected: {}", source.classes[box.label],
             source.names[i], wanted.size(), list_of(wanted));
      }
      box.label = *places[box.label];
    }
  }
  source.classes = wanted;
}

}  // namespace

bool has_boxes(const std::filesystem::path& path) { return find_label_files(path).has_value(); }

Catalogue catalogue_boxes(const std::filesystem::path& path, const OpenOptions& options) {
  const LabelFiles found = require_label_files(path);
  Annotations all = (found.format == BoxFormat::Yolo   ? read_yolo
                     : found.format == BoxFormat::Coco ? read_coco
                                                       : read_voc)(found);
  std::vector<AnnotatedImage>& images = all.images;
  Catalogue catalogue{.targets = options.targets};
  choose_box_parts(images, options, catalogue);

  std::vector<CheckedImage> checked(images.size());
  std::atomic<std::int64_t> done = 0;
  for_each_image(std::ssize(images), [&](std::int64_t i, int worker) {
    checked[i].check(images[i], all.in_fractions);
    const std::int64_t count = done++;
    if (worker == 0 && options.on_progress) options.on_progress(count, std::ssize(images));
  });
  report_box_faults(images, checked, options, catalogue);

  Source& source = catalogue.source = {.classes = all.classes, .target_kind = TargetKind::Boxes};
  std::vector<std::string> unlabelled;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (checked[i].is_usable) {
      source.names.push_back(images[i].image);
      source.boxes.push_back(std::move(checked[i].boxes));
      catalogue.sides.push_back(images[i].part == Part::Train ? Side::Train : Side::Validation);
      if (images[i].labels.empty()) unlabelled.push_back(images[i].image);
    } else if (!images[i].image.empty()) {
      catalogue.skipped.push_back(
          {images[i].image, describe_fault(images[i], checked[i].faults[0].second)});
    }
  }
  if (catalogue.skipped.size() > source.names.size() - unlabelled.size()) {
    fail("the labels of {} images cannot be used, such as {}", catalogue.skipped.size(),
         catalogue.skipped[0].cause);
  }
  if (std::ranges::all_of(source.boxes, [](const auto& boxes) { return boxes.empty(); })) {
    fail("{} has no box that can be used{}", path.string(),
         catalogue.findings.empty() ? "" : "; " + catalogue.findings[0].message);
  }
  if (3 * unlabelled.size() > source.names.size()) {
    catalogue.findings.push_back(
        {"unlabelled",
         fmt::format("{} of the {} images have no label file, and count as background, such as {}",
                     unlabelled.size(), source.names.size(), unlabelled[0]),
         unlabelled});
  }
  if (!options.classes.empty()) match_box_classes(options.classes, all.has_names, source);
  read_from_files(catalogue, found.root);
  return catalogue;
}

}  // namespace linnet::data
