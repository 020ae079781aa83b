// Images and masks that pair up by their paths, once words such as "images" and "mask" are taken
// out: images/ beside masks/, img_dir/ beside ann_dir/, or NAME.jpg beside NAME_mask.png.
#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/internal/check.h"
#include "vision/data/formats/readers.h"
#include "vision/data/masks/list_masks.h"
#include "vision/data/src/part_lists.h"
#include "vision/data/src/parts.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

enum class Holds { Anything, Images, Masks };

Holds meaning_of(const std::string& word) {
  constexpr std::string_view kImageWords[] = {"image", "images",     "img",
                                              "imgs",  "jpegimages", "sat"};
  constexpr std::string_view kMaskWords[] = {
      "mask",         "masks",         "label",       "labels", "gt",
      "gts",          "groundtruth",   "truth",       "ann",    "anns",
      "annot",        "annotation",    "annotations", "seg",    "segs",
      "segmentation", "segmentations", "trimaps"};
  return std::ranges::count(kMaskWords, word) > 0    ? Holds::Masks
         : std::ranges::count(kImageWords, word) > 0 ? Holds::Images
                                                     : Holds::Anything;
}

/// Returns a name without words such as "images" and "masks", and what the last such word says that
/// it holds.
std::pair<std::string, Holds> without_roles(const std::string& name) {
  std::pair<std::string, Holds> result;
  for (const std::string& word : words_of(name)) {
    if (meaning_of(word) != Holds::Anything) {
      result.second = meaning_of(word);
    } else if (word != "dir" && word != "ground") {
      result.first += word + " ";
    }
  }
  return result;
}

/// The files of a folder, sorted into images and masks.
class MaskPairing {
 public:
  explicit MaskPairing(const FileList& files) : files_(files) {
    for (const fs::path& path : files.images()) {
      const auto& [folder, holds] = folder_of(path.parent_path());
      has_folder_[static_cast<int>(holds)] = true;
      all_.push_back({&path, folder, holds});
    }
    // Where no folder is named for masks, the files' own names may tell them.
    for (File& file : all_) {
      if (has_folders_of(Holds::Masks) && has_folders_of(Holds::Images)) break;
      if (without_roles(file.path->stem()).second == Holds::Masks) file.holds = Holds::Masks;
    }
    masks_ = std::ranges::count(all_, Holds::Masks, &File::holds);
    for (const File& file : all_) {
      if (masks_ == 0 || file.holds == Holds::Masks) continue;
      // The file's whole name counts too, as in photo.jpg.png.
      for (const fs::path& name : {file.path->stem(), file.path->filename()})
        exact_.emplace(file.folder + "/" + lower_case(name), file.path);
      loose_.emplace(file.folder + "/" + without_roles(file.path->stem()).first, file.path);
    }
  }

  /// Returns a mask as evidence for this layout, if most masks have an image or there are folders
  /// named for both. Otherwise the path is empty.
  fs::path evidence() const {
    if (masks_ == 0) return {};
    const auto paired = std::ranges::count_if(all_, [&](const File& file) {
      return file.holds == Holds::Masks && !images_of(file).empty();
    });
    const bool are_named = has_folders_of(Holds::Masks) && has_folders_of(Holds::Images);
    return are_named || 2 * paired > masks_
               ? *std::ranges::find(all_, Holds::Masks, &File::holds)->path
               : fs::path();
  }

  MaskSet pair_up() const {
    MaskSet set;
    std::map<fs::path, fs::path> masks;  // The mask of each image.
    std::set<fs::path> folders;
    for (const File& file : all_) {
      if (file.holds != Holds::Masks) continue;
      const fs::path& mask = *file.path;
      const std::vector<fs::path> images = images_of(file);
      if (images.empty()) {
        set.unpaired.push_back({mask, "a mask without an image"});
      } else if (images.size() > 1) {
        fail("{} could be the mask of {} or of {}", mask.string(), images[0].string(),
             images[1].string());
      } else if (!masks.emplace(images[0], mask).second) {
        fail("{} has two masks, {} and {}", images[0].string(), masks[images[0]].string(),
             mask.string());
      } else {
        set.pairs.push_back({images[0], mask, files_.part_of(images[0]).value_or(Part::Train)});
        folders.insert(images[0].parent_path());
      }
    }
    for (const File& file : all_) {
      if (file.holds != Holds::Masks && !masks.contains(*file.path) &&
          folders.contains(file.path->parent_path())) {
        set.unpaired.push_back({*file.path, "an image without a mask"});
      }
    }
    return set;
  }

 private:
  struct File {
    const fs::path* path;
    /// The folders under the root, without words such as "images" and "masks".
    std::string folder;
    Holds holds;
  };

  bool has_folders_of(Holds holds) const { return has_folder_[static_cast<int>(holds)]; }

  const std::pair<std::string, Holds>& folder_of(const fs::path& folder) {
    const auto [entry, is_new] = folders_.try_emplace(folder);
    if (is_new) entry->second = without_roles(folder.lexically_relative(files_.root()));
    return entry->second;
  }

  /// Returns up to two images that a mask could belong to.
  std::vector<fs::path> images_of(const File& mask) const {
    auto found = exact_.equal_range(mask.folder + "/" + lower_case(mask.path->stem()));
    if (found.first == found.second)
      found = loose_.equal_range(mask.folder + "/" + without_roles(mask.path->stem()).first);
    std::vector<fs::path> images;
    for (auto entry = found.first; entry != found.second && images.size() < 2; ++entry) {
      if (images.empty() || images[0] != *entry->second) images.push_back(*entry->second);
    }
    return images;
  }

  const FileList& files_;
  std::vector<File> all_;
  std::ptrdiff_t masks_ = 0;
  std::array<bool, 3> has_folder_ = {};
  std::map<fs::path, std::pair<std::string, Holds>> folders_;
  std::multimap<std::string, const fs::path*> exact_;
  std::multimap<std::string, const fs::path*> loose_;
};

fs::path find_mask_file(const FileList& files, const OpenOptions& options) {
  // Pascal VOC and Cityscapes have several masks for each image, and readers of their own.
  if (!files.given_file().empty() || !voc_mask_reader().find_evidence(files, options).empty() ||
      !cityscapes_reader().find_evidence(files, options).empty()) {
    return {};
  }
  return MaskPairing(files).evidence();
}

Listing list_mask_folders(const FileList& files, const OpenOptions& options) {
  MaskSet set = MaskPairing(files).pair_up();
  read_mask_names(files, set);
  keep_listed(read_part_lists(files, usual_lists(files), set.listing), set);
  return list_masks(std::move(set), files, options);
}

}  // namespace

Reader mask_folder_reader() {
  return {"masks", {TargetKind::Mask}, find_mask_file, list_mask_folders};
}

}  // namespace linnet::data
