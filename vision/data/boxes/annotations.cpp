#include "vision/data/boxes/annotations.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/internal/text.h"

namespace linnet::data {

void AnnotatedImage::add(AnnotatedObject object) {
  if (objects.size() == kMaxObjectsInAnImage) {
    fail("the image has more objects than the limit of {}", kMaxObjectsInAnImage);
  }
  objects.push_back(std::move(object));
}

void AnnotatedImage::add(Outline outline, std::int64_t label, std::string place) {
  BoundingBox box = box_around(outline);
  box.label = label;
  add({box, std::move(place), std::move(outline)});
}

std::int64_t ClassNumbers::number_of(const std::string& typed) {
  const std::string name = with_plain_spaces(typed);
  if (name.empty()) return -1;
  // Single letters differ by case, as the classes "a" and "A" of handwriting do.
  const std::string key = name.size() <= 2 ? composed(name) : lower_case(name);
  const auto [entry, is_new] = numbers_.try_emplace(key, names_.size());
  if (is_new) names_.push_back(composed(name));
  return entry->second;
}

void ClassNumbers::apply(Annotations& all) const {
  all.classes = names_;
  std::ranges::sort(all.classes);
  for (AnnotatedImage& image : all.images) {
    for (AnnotatedObject& object : image.objects) {
      std::int64_t& label = object.box.label;
      if (label >= 0)
        label = std::ranges::lower_bound(all.classes, names_[label]) - all.classes.begin();
    }
  }
}

void add_unlabelled_images(const FileList& files, Annotations& all) {
  std::set<std::filesystem::path> labelled;
  for (const AnnotatedImage& image : all.images)
    labelled.insert({image.image, image.image.parent_path()});
  for (const std::filesystem::path& image : files.images()) {
    if (labelled.contains(image) || !labelled.contains(image.parent_path())) continue;
    all.images.push_back({.image = image, .part = files.part_of(image).value_or(Part::Train)});
  }
}

void keep_listed(const std::map<std::filesystem::path, Part>& listed, Annotations& all) {
  if (listed.empty()) return;
  std::erase_if(all.images, [&](AnnotatedImage& image) {
    const auto found = listed.find(image.image);
    if (found != listed.end()) image.part = found->second;
    return found == listed.end() && !image.image.empty();
  });
}

double parse_coordinate(std::string text) {
  constexpr double kFarthest = 1e12;  // So that no sum or product of coordinates overflows.
  std::ranges::replace(text, ',', '.');
  const double value = parse_double(text).value_or(NAN);
  if (!(std::abs(value) < kFarthest)) fail("'{}' is not a number", to_utf8(text.substr(0, 20)));
  return value;
}

}  // namespace linnet::data
