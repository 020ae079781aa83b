// Reads the Cityscapes layout, which CVAT exports too: NAME_leftImg8bit.png, with its mask
// NAME_gtFine_labelIds.png among others under gtFine/.
#include <algorithm>
#include <map>

#include "vision/data/formats/readers.h"
#include "vision/data/masks/list_masks.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// The ids that the benchmark scores, in the order of their training ids. It ignores all others.
constexpr std::pair<int, std::string_view> kCityscapesClasses[] = {
    {7, "road"},  {8, "sidewalk"},       {11, "building"},     {12, "wall"},       {13, "fence"},
    {17, "pole"}, {19, "traffic light"}, {20, "traffic sign"}, {21, "vegetation"}, {22, "terrain"},
    {23, "sky"},  {24, "person"},        {25, "rider"},        {26, "car"},        {27, "truck"},
    {28, "bus"},  {31, "train"},         {32, "motorcycle"},   {33, "bicycle"}};

/// Returns the images whose stems have this ending, keyed by their split and the rest of the stem.
std::map<std::string, fs::path> ending_in(const FileList& files, std::string_view ending) {
  std::map<std::string, fs::path> found;
  for (const fs::path& image : files.images()) {
    const std::string stem = image.stem();
    if (!stem.ends_with(ending)) continue;
    const int part = static_cast<int>(files.part_of(image).value_or(Part::Train));
    found[std::to_string(part) + stem.substr(0, stem.size() - ending.size())] = image;
  }
  return found;
}

fs::path find_cityscapes_mask(const FileList& files, const OpenOptions& /*options*/) {
  if (!files.given_file().empty()) return {};
  const auto found = std::ranges::find_if(files.images(), [](const fs::path& image) {
    return image.native().ends_with("_gtFine_labelIds.png") ||
           image.native().ends_with("_gtFine_labelTrainIds.png");
  });
  return found == files.images().end() ? fs::path() : *found;
}

Listing list_cityscapes(const FileList& files, const OpenOptions& options) {
  std::map<std::string, fs::path> masks = ending_in(files, "_gtFine_labelIds");
  const bool has_training_ids = masks.empty();
  if (has_training_ids) masks = ending_in(files, "_gtFine_labelTrainIds");
  MaskSet set;
  read_mask_names(files, set);
  const bool is_the_benchmark = set.names.empty();
  set.only_named_count = is_the_benchmark;
  for (int label = 0; is_the_benchmark && label < std::ssize(kCityscapesClasses); ++label) {
    const auto& [id, name] = kCityscapesClasses[label];
    set.names[has_training_ids ? label : id] = name;
  }
  for (const auto& [name, image] : ending_in(files, "_leftImg8bit")) {
    const Part part = files.part_of(image).value_or(Part::Train);
    const auto mask = masks.extract(name);
    // The benchmark withholds its test labels, so those masks show only the ignored regions.
    if (is_the_benchmark && part == Part::Test) continue;
    if (mask) {
      set.pairs.push_back({image, mask.mapped(), part});
    } else {
      set.unpaired.push_back({image, "an image without a mask"});
    }
  }
  for (const auto& [name, mask] : masks) set.unpaired.push_back({mask, "a mask without an image"});
  return list_masks(std::move(set), files, options);
}

}  // namespace

Reader cityscapes_reader() {
  return {"cityscapes", {TargetKind::Mask}, find_cityscapes_mask, list_cityscapes};
}

}  // namespace linnet::data
