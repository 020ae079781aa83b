#include "vision/data/boxes/checked_boxes.h"

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/data/codecs/codecs.h"
#include "vision/data/internal/each_image.h"
#include "vision/data/internal/names.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {

/// A kind of finding about boxes, and the text that follows the count in its message.
struct BoxFault {
  const char* kind;
  const char* what;
};

namespace {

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

/// A box may overshoot its image by this much, since tools count from 0 or from 1.
constexpr double kRoundingPixels = 1.01;
constexpr double kMostFraction = 2;

/// The size and EXIF orientation of an image as its file stores it.
struct StoredFrame {
  Size2d size;
  int orientation = 0;

  Size2d upright() const { return upright_size(size, orientation); }
};

/// Maps a box from an image's stored pixels to its upright ones.
BoundingBox turned_upright(BoundingBox box, Size2d stored, int orientation) {
  const auto mirror = [](double& low, double& high, std::int64_t side) {
    low = static_cast<double>(side) - std::exchange(high, static_cast<double>(side) - low);
  };
  if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) {
    mirror(box.left, box.right, stored.width);
  }
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) {
    mirror(box.top, box.bottom, stored.height);
  }
  if (orientation >= 5 && orientation <= 8) {
    std::swap(box.left, box.top);
    std::swap(box.right, box.bottom);
  }
  return box;
}

std::vector<StoredFrame> read_frames(const std::vector<AnnotatedImage>& images,
                                     const OpenOptions& options) {
  std::vector<StoredFrame> frames(images.size());
  std::atomic<std::int64_t> done = 0;
  for_each_image(std::ssize(images), [&](std::int64_t i, int worker) {
    try {
      if (!images[i].image.empty() && !images[i].objects.empty()) {
        const Decoded image = decode_stored(read_image_bytes(images[i].image), Purpose::Picture,
                                            options.targets.pages);
        frames[i] = {image.pixels.size(), image.orientation};
      }
    } catch (const AmbiguousImage& error) {
      fail("{}: {}", images[i].image.string(), error.what());
    } catch (const Error&) {
      frames[i] = {};  // The image is reported as unreadable when it is decoded later.
    }
    const std::int64_t count = done++;
    if (worker == 0 && options.on_progress) options.on_progress(count, std::ssize(images));
  });
  return frames;
}

/// Returns whether the labelling tool ignored EXIF orientations. A quarter turn shows that in the
/// size that the tool recorded. A half turn does not, so the majority of the other images decides.
bool tool_ignored_exif(const std::vector<AnnotatedImage>& images,
                       const std::vector<StoredFrame>& frames) {
  std::int64_t lead = 0;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (frames[i].size == frames[i].upright()) continue;
    lead += images[i].recorded_size == frames[i].size ? 1 : 0;
    lead -= images[i].recorded_size == frames[i].upright() ? 1 : 0;
  }
  return lead > 0;
}

class BoxChecker {
 public:
  BoxChecker(const Annotations& all, bool ignored_exif)
      : in_fractions_(all.in_fractions),
        // The tool that ignores EXIF, labelImg, writes VOC's format but counts from 0.
        first_pixel_(all.counts_from_one && !ignored_exif ? 1 : 0),
        ignored_exif_(ignored_exif) {}

  CheckedImage check(const AnnotatedImage& given, const StoredFrame& stored) {
    result_ = {};
    if (given.image.empty()) {
      refuse(kLoneLabels, "");
    } else if (!given.failure.empty()) {
      refuse(kBadLabels, given.failure);
    } else if (const std::string cause = wrong_units(given); !cause.empty()) {
      refuse(kWrongUnits, cause);
    } else if (stored.size != Size2d()) {
      place_boxes(given, stored);
    }
    return std::move(result_);
  }

 private:
  void place_boxes(const AnnotatedImage& given, const StoredFrame& stored) {
    const Size2d upright = stored.upright();
    const bool is_recorded = given.recorded_size.height > 0 && given.recorded_size.width > 0;
    const Size2d frame = in_fractions_   ? Size2d(1)
                         : is_recorded   ? given.recorded_size
                         : ignored_exif_ ? stored.size
                                         : upright;
    const bool is_turned = !in_fractions_ && stored.orientation > 1 && frame == stored.size &&
                           (frame != upright || ignored_exif_);
    const std::string sizes =
        fmt::format("labelled as {}, but {} upright", describe(frame), describe(upright));
    if (is_turned) result_.faults.emplace_back(&kIgnoredExif, frame == upright ? "" : sizes);
    if (!in_fractions_ && !is_turned && frame != upright) {
      if (!same_shape(frame, upright)) return refuse(kBadLabels, sizes);
      result_.faults.emplace_back(&kResized, sizes);
    }
    const Size2d canvas = result_.canvas = is_turned ? stored.size : upright;
    result_.orientation = is_turned ? stored.orientation : 0;
    result_.scale = {static_cast<double>(canvas.width) / static_cast<double>(frame.width),
                     static_cast<double>(canvas.height) / static_cast<double>(frame.height)};
    for (const AnnotatedObject& object : given.objects) {
      BoundingBox box = object.box;
      // Some tools write a stray click as a box whose two corners coincide. It has to stay empty.
      if (box.left < box.right && box.top < box.bottom) {
        box.left -= first_pixel_;
        box.top -= first_pixel_;
      }
      if (frame != canvas) box = into_input(box, frame, {canvas, 0, 0});
      add(turned_upright(box, canvas, result_.orientation), upright, object.place);
    }
  }

  std::string wrong_units(const AnnotatedImage& given) const {
    double largest = 0;
    for (const AnnotatedObject& object : given.objects) {
      largest = std::max({largest, object.box.right, object.box.bottom});
      if (in_fractions_ && largest > kMostFraction)
        return object.place + " has pixels where fractions belong";
    }
    return !in_fractions_ && largest > 0 && largest <= 1.001 ? "fractions where pixels belong" : "";
  }

  void add(const BoundingBox& box, Size2d size, const std::string& place) {
    const auto note = [&](const BoxFault& fault) {
      result_.faults.emplace_back(
          &fault, fmt::format("{}, at [{:.6g}, {:.6g}, {:.6g}, {:.6g}]", place, box.left, box.top,
                              box.right, box.bottom));
    };
    if (box.label < 0) return note(kUnknownClass);
    if (box.right < box.left || box.bottom < box.top) return note(kInvertedBox);
    if (box.right == box.left || box.bottom == box.top) return note(kEmptyBox);
    const BoundingBox inner = clipped(box, {size, 0, 0});
    const bool is_left = inner.left < inner.right && inner.top < inner.bottom;
    const double beyond = std::max({inner.left - box.left, inner.top - box.top,
                                    box.right - inner.right, box.bottom - inner.bottom});
    if (beyond > kRoundingPixels || !is_left) note(kBoxOutside);
    if (is_left) result_.boxes.push_back(inner);
  }

  void refuse(const BoxFault& fault, const std::string& cause) {
    result_.faults.emplace_back(&fault, cause);
    result_.is_usable = false;
  }

  bool in_fractions_;
  double first_pixel_;
  bool ignored_exif_;
  CheckedImage result_;
};

void report_box_faults(const std::vector<AnnotatedImage>& images,
                       const std::vector<CheckedImage>& checked, Listing& listing) {
  for (const BoxFault* fault : kBoxFaults) {
    Finding finding{fault->kind};
    std::vector<std::string> cases;
    for (std::size_t i = 0; i < images.size(); ++i) {
      const std::size_t before = cases.size();
      for (const auto& [own, cause] : checked[i].faults) {
        if (own == fault) cases.push_back(describe_fault(images[i], cause));
      }
      if (cases.size() == before) continue;
      finding.paths.push_back(images[i].labels);
      if (!images[i].image.empty()) finding.paths.push_back(images[i].image);
    }
    finding.message = fmt::format("{} {}: {}", cases.size(), fault->what, list_of(cases, 5));
    if (!cases.empty()) listing.findings.push_back(std::move(finding));
  }
}

}  // namespace

std::string describe_fault(const AnnotatedImage& image, const std::string& cause) {
  const std::string detail =
      image.entry + (image.entry.empty() || cause.empty() ? "" : ": ") + cause;
  return image.labels.string() + (detail.empty() ? "" : " (" + detail + ")");
}

std::vector<CheckedImage> check_boxes(Annotations& all, const OpenOptions& options) {
  if (options.targets.pages == Pages::Images) {
    fail(
        "--pages images does not go with boxes or polygons, since they do not say which page they "
        "are on. Give --pages first or --pages channels, or save each page as a file");
  }
  const std::vector<StoredFrame> frames = read_frames(all.images, options);
  BoxChecker checker(all, tool_ignored_exif(all.images, frames));
  std::vector<CheckedImage> checked;
  checked.reserve(frames.size());
  for (std::size_t i = 0; i < frames.size(); ++i)
    checked.push_back(checker.check(all.images[i], frames[i]));
  report_box_faults(all.images, checked, all.listing);
  return checked;
}

}  // namespace linnet::data
