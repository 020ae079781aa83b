// Reads Pascal VOC's masks, which CVAT and LabelMe export too: SegmentationClass/ beside
// JPEGImages/, with the lists of the splits in ImageSets/Segmentation/.
#include <algorithm>

#include "vision/data/formats/readers.h"
#include "vision/data/masks/list_masks.h"
#include "vision/data/src/part_lists.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Returns a mask's path below SegmentationClass/, and that folder. Both are empty for any other
/// image.
std::pair<fs::path, fs::path> below_voc_masks(const fs::path& image) {
  for (fs::path folder = image.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    const std::string name = folder.filename();
    if (name == "SegmentationClass" || name == "SegmentationClassPNG")
      return {image.lexically_relative(folder), folder};
  }
  return {};
}

fs::path find_voc_mask(const FileList& files, const OpenOptions& /*options*/) {
  if (!files.given_file().empty()) return {};
  const auto found = std::ranges::find_if(files.images(), [&](const fs::path& image) {
    return image.native().find("SegmentationClass", files.root().native().size()) !=
               std::string::npos &&
           !below_voc_masks(image).first.empty();
  });
  return found == files.images().end() ? fs::path() : *found;
}

Listing list_voc_masks(const FileList& files, const OpenOptions& options) {
  MaskSet set;
  for (const fs::path& mask : files.images()) {
    auto [name, folder] = below_voc_masks(mask);
    if (name.empty()) continue;
    const fs::path image = files.find_image(name.replace_extension(), folder, /*by_stem=*/true);
    if (image.empty()) {
      set.unpaired.push_back({mask, "a mask without an image"});
    } else {
      set.pairs.push_back({image, mask, files.part_of(image).value_or(Part::Train)});
    }
  }
  read_mask_names(files, set);
  std::vector<fs::path> lists = text_files_in(files, {"segmentation"});
  if (lists.empty()) lists = usual_lists(files);
  keep_listed(read_part_lists(files, lists, set.listing), set);
  return list_masks(std::move(set), files, options);
}

}  // namespace

Reader voc_mask_reader() {
  return {"voc-masks", {TargetKind::Mask}, find_voc_mask, list_voc_masks};
}

}  // namespace linnet::data
