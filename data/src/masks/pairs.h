#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <map>
#include <vector>

namespace linnet::data {

struct MaskFolders {
  std::filesystem::path images;
  std::filesystem::path masks;
};

/// For images/ beside masks/: alone, within the folders of a split, or around them. Empty if the
/// folder has no such layout.
std::map<Part, MaskFolders> find_mask_folders(const std::filesystem::path& folder);

struct MaskPair {
  std::filesystem::path image;
  std::filesystem::path mask;
};

/// By name without the extension, and without an ending such as "_mask". Adds the rest to `lone`.
std::vector<MaskPair> pair_masks(const MaskFolders& folders, std::vector<Skipped>& lone);

}  // namespace linnet::data
