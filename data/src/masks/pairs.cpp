#include "data/src/masks/pairs.h"

#include <algorithm>
#include <optional>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/src/layout.h"
#include "data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> subfolder_named(const std::vector<fs::path>& folders,
                                        std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const fs::path& folder : folders) {
      if (lower_case(folder.filename()) == name && !find_images(folder).empty()) return folder;
    }
  }
  return {};
}

std::optional<MaskFolders> images_beside_masks(const fs::path& folder) {
  const std::vector<fs::path> inner = subfolders(folder);
  const auto masks = subfolder_named(inner, {"masks", "mask", "annotations", "labels"});
  const auto images = masks ? subfolder_named(inner, {"images", "image", "imgs", "img"}) : masks;
  return images ? std::optional(MaskFolders{*images, *masks}) : std::nullopt;
}

std::string pairing_name(const fs::path& file, const fs::path& folder) {
  return composed(lower_case(file.lexically_relative(folder).replace_extension().generic_string()));
}

std::string without_mask_ending(const std::string& name) {
  const std::size_t last = name.find_last_of("_-. ");
  constexpr std::string_view kEndings[] = {"mask",   "masks", "gt",          "label",
                                           "labels", "seg",   "segmentation"};
  const bool has_one = last != name.npos && std::ranges::count(kEndings, name.substr(last + 1)) > 0;
  return has_one ? name.substr(0, last) : name;
}

}  // namespace

std::map<Part, MaskFolders> find_mask_folders(const fs::path& folder) {
  std::map<Part, MaskFolders> parts;
  if (!is_folder(folder)) return parts;
  if (const std::optional<MaskFolders> both = images_beside_masks(folder)) {
    for (const auto& [part, images] : folders_by_part(subfolders(both->images))) {
      const fs::path masks = both->masks / images.filename();
      if (is_folder(masks)) parts[part] = {images, masks};
    }
    if (!parts.contains(Part::Train)) parts = {{Part::Train, *both}};
    return parts;
  }
  for (const auto& [part, inner] : folders_by_part(subfolders(folder))) {
    try {
      if (const std::optional<MaskFolders> both = images_beside_masks(inner)) parts[part] = *both;
    } catch (const Error&) {
      continue;  // A class that cannot be listed is for the reader of classes to report.
    }
  }
  if (!parts.contains(Part::Train)) parts.clear();
  return parts;
}

std::vector<MaskPair> pair_masks(const MaskFolders& folders, std::vector<Skipped>& lone) {
  std::multimap<std::string, fs::path> images;
  for (const fs::path& image : find_images(folders.images)) {
    images.emplace(pairing_name(image, folders.images), image);
    // As in photo.jpg.png.
    images.emplace(pairing_name(image.string() + ".mask", folders.images), image);
  }
  std::map<fs::path, fs::path> masks;  // By image.
  for (const fs::path& mask : find_images(folders.masks)) {
    std::string name = pairing_name(mask, folders.masks);
    if (!images.contains(name)) name = without_mask_ending(name);
    if (!images.contains(name)) {
      lone.push_back({mask, "a mask without an image"});
      continue;
    }
    const auto first = images.lower_bound(name);
    const fs::path& image = first->second;
    if (const fs::path& last = std::prev(images.upper_bound(name))->second; last != image) {
      fail("{} could be the mask of {} or of {}", mask.string(), image.string(), last.string());
    }
    if (!masks.emplace(image, mask).second) {
      fail("{} has two masks, {} and {}", image.string(), masks[image].string(), mask.string());
    }
  }
  std::vector<MaskPair> pairs;
  for (const fs::path& image : find_images(folders.images)) {
    if (masks.contains(image)) {
      pairs.push_back({image, masks[image]});
    } else {
      lone.push_back({image, "an image without a mask"});
    }
  }
  return pairs;
}

}  // namespace linnet::data
