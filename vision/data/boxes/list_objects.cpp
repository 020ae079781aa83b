// From annotations to a listing of boxes, or of masks that are drawn from their outlines.
#include <algorithm>
#include <set>

#include "core/internal/check.h"
#include "vision/data/boxes/annotations.h"
#include "vision/data/boxes/checked_boxes.h"
#include "vision/data/internal/names.h"
#include "vision/data/masks/list_masks.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

/// Drops each split in which no image has labels, such as a competition's test set.
void keep_labelled_parts(std::vector<AnnotatedImage>& images, const FileList& files) {
  std::set<Part> parts;
  for (const AnnotatedImage& image : images) {
    if (!image.labels.empty() && !image.image.empty()) parts.insert(image.part);
  }
  if (parts.empty()) {
    const auto lone =
        std::ranges::find(images, true, [](auto& image) { return image.image.empty(); });
    fail("no image has labels{}", lone == images.end()
                                      ? files.mention_own_output()
                                      : ", and there is no image for " + describe_fault(*lone, ""));
  }
  std::erase_if(images, [&](const auto& image) {
    return !image.image.empty() && !parts.contains(image.part);
  });
  std::ranges::stable_sort(images, {},
                           [](const auto& image) { return std::tie(image.part, image.image); });
}

/// Decides what to do with images that have no label file. A few are the usual way to give
/// backgrounds. Many more likely mean unfinished labelling, whose objects would be learned as
/// background.
void settle_unlabelled(Annotations& all, Unlabelled choice) {
  const auto lacks_labels = [](const AnnotatedImage& image) { return image.labels.empty(); };
  std::vector<std::string> paths;
  for (const AnnotatedImage& image : all.images) {
    if (lacks_labels(image)) paths.push_back(image.image);
  }
  if (paths.empty()) return;
  const std::string found = fmt::format("{} of the {} images have no label file, such as {}",
                                        paths.size(), all.images.size(), paths[0]);
  if (choice == Unlabelled::Auto && 3 * paths.size() > all.images.size()) {
    fail(
        "{}. If they show no object, give --unlabelled background; if they are still to be "
        "labelled, --unlabelled skip",
        found);
  }
  if (choice == Unlabelled::Skip) std::erase_if(all.images, lacks_labels);
  if (choice == Unlabelled::Auto) {
    all.listing.findings.push_back(
        {"unlabelled", found + ". They count as background; --unlabelled skip leaves them out",
         paths});
  } else {
    all.listing.notes.push_back(found + (choice == Unlabelled::Skip
                                             ? ". They are left out"
                                             : ". They count as background"));
  }
}

void require_outlines(const Annotations& all, const OpenOptions& options) {
  const auto has_outline = [](const AnnotatedImage& image) {
    return std::ranges::any_of(image.objects,
                               [](const auto& object) { return !object.outline.empty(); });
  };
  if (options.targets.kind == TargetKind::Mask && std::ranges::none_of(all.images, has_outline)) {
    fail("the labels are only boxes, from which no masks can be made; give --task detect");
  }
}

/// Renumbers the objects' classes to follow `wanted`, which are a model's classes.
void match_object_classes(std::vector<std::string> wanted, Annotations& all) {
  const ClassIndex index(wanted);
  std::vector<std::optional<std::int64_t>> places;
  for (const std::string& name : all.classes) {
    const bool by_number = !all.has_names && places.size() < wanted.size();
    places.push_back(by_number ? std::ssize(places) : index.find(name));
  }
  for (AnnotatedImage& image : all.images) {
    for (AnnotatedObject& object : image.objects) {
      std::int64_t& label = object.box.label;
      if (label >= 0 && !places[label]) {
        fail("class '{}' of {} is not among the {} expected: {}", all.classes[label],
             image.labels.string(), wanted.size(), list_of(wanted));
      }
      if (label >= 0) label = *places[label];
    }
  }
  all.classes = std::move(wanted);
}

/// Draws objects into a mask, with later ones over earlier ones. An object of an unknown class
/// becomes ignored pixels, and the background is class 0.
Image draw_objects(const std::vector<AnnotatedObject>& objects, const CheckedImage& frame) {
  Image mask(frame.canvas, 1);
  for (const auto& [box, place, outline] : objects) {
    const auto value = static_cast<std::uint8_t>(box.label < 0 ? kIgnoredPixel : box.label + 1);
    fill(outline.empty() ? Outline{{rectangle(box)}} : outline, frame.scale, value, mask);
  }
  return turn_upright(std::move(mask), frame.orientation);
}

Listing list_outlines(Annotations all, std::vector<CheckedImage> checked, const FileList& files,
                      const OpenOptions& options) {
  if (std::ssize(all.classes) >= kIgnoredPixel) {
    fail("there are {} classes, but masks may have {} beside the background", all.classes.size(),
         kIgnoredPixel - 1);
  }
  MaskSet set{.listing = std::move(all.listing), .drawn_classes = {"background"}};
  set.drawn_classes.insert(set.drawn_classes.end(), all.classes.begin(), all.classes.end());
  for (std::size_t i = 0; i < checked.size(); ++i) {
    if (!checked[i].is_usable) continue;
    AnnotatedImage& image = all.images[i];
    const auto draw = [objects = std::move(image.objects),
                       frame = std::move(checked[i])](Size2d image_size) {
      return frame.canvas == Size2d() ? Image(image_size, 1) : draw_objects(objects, frame);
    };
    set.pairs.push_back(
        {.image = image.image, .mask = image.labels, .part = image.part, .draw = draw});
  }
  return list_masks(std::move(set), files, options);
}

}  // namespace

Listing list_objects(Annotations all, const FileList& files, const OpenOptions& options) {
  const bool wants_masks = options.targets.kind == TargetKind::Mask;
  Listing& listing = all.listing;
  listing.targets = options.targets;
  keep_labelled_parts(all.images, files);
  require_outlines(all, options);
  settle_unlabelled(all, options.targets.unlabelled);
  if (std::ssize(all.classes) > kMaxObjectClasses) {
    fail("there are {} classes, past the limit of {}", all.classes.size(), kMaxObjectClasses);
  }
  // A segmenter's first class is the background.
  if (!options.classes.empty()) {
    match_object_classes({options.classes.begin() + (wants_masks ? 1 : 0), options.classes.end()},
                         all);
  }
  check_target_count(all.images.size(), all.classes.size());
  for (const auto& [type, count] : all.unused_shapes) {
    listing.notes.push_back(
        fmt::format("{} labels of the type '{}' have no area, and are not used", count, type));
  }

  std::vector<CheckedImage> checked = check_boxes(all, options);
  std::vector<Skipped> refused;
  std::size_t labelled = 0;
  for (std::size_t i = 0; i < checked.size(); ++i) {
    const AnnotatedImage& image = all.images[i];
    if (checked[i].is_usable && !image.labels.empty()) {
      listing.label_files.push_back(image.labels);
      ++labelled;
    } else if (!checked[i].is_usable && !image.image.empty()) {
      refused.push_back({image.image, describe_fault(image, checked[i].faults[0].second)});
    }
  }
  if (refused.size() > labelled) {
    fail("the labels of {} images cannot be used, such as {}", refused.size(), refused[0].cause);
  }
  listing.skipped.insert(listing.skipped.end(), refused.begin(), refused.end());
  if (std::ranges::all_of(checked, [](const CheckedImage& image) { return image.boxes.empty(); })) {
    fail("{} has no box that can be used{}", files.root().string(),
         !listing.findings.empty() ? "; " + listing.findings.back().message
         : !listing.notes.empty()  ? "; " + listing.notes.back()
                                   : "");
  }
  if (wants_masks) return list_outlines(std::move(all), std::move(checked), files, options);

  Source& source = listing.source = {.classes = all.classes, .target_kind = TargetKind::Boxes};
  for (std::size_t i = 0; i < checked.size(); ++i) {
    if (!checked[i].is_usable) continue;
    source.names.push_back(all.images[i].image);
    source.boxes.push_back(std::move(checked[i].boxes));
    listing.parts.push_back(all.images[i].part);
  }
  read_from_files(listing, files.root());
  return std::move(listing);
}

}  // namespace linnet::data
