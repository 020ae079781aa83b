#pragma once

#include <linnet/dataset.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "vision/data/src/file_list.h"
#include "vision/data/src/listing.h"

// An Error thrown here gives only the cause. The caller adds the context, such as a file name.
namespace linnet::data {

struct MaskPair {
  std::filesystem::path image = {};
  std::filesystem::path mask = {};  ///< An image, or the label file that `draw` draws from.
  Part part = Part::Train;
  /// If set, makes the upright mask of class numbers, given the size of the upright image.
  std::function<Image(Size2d image_size)> draw = {};
};

/// The names of the values in masks, by number or by `kMaskColour` + 0xRRGGBB.
using MaskNames = std::map<std::int64_t, std::string>;

/// The images and masks that a reader has found.
struct MaskSet {
  std::vector<MaskPair> pairs = {};
  std::vector<Skipped> unpaired = {};
  Listing listing = {};  ///< The reader's other files, findings and notes.
  MaskNames names = {};
  bool only_named_count = false;                ///< Whether a value without a name is ignored.
  std::vector<std::string> drawn_classes = {};  ///< The classes of masks that are drawn.
};

/// Reads the names from the files that tools write for them: labelmap.txt, label_colors.txt,
/// _classes.csv, class_dict.csv, class_names.txt and classes.txt.
void read_mask_names(const FileList& files, MaskSet& set);

/// Assigns each pair the split that `listed` gives it, and drops the pairs that `listed` lacks. An
/// empty `listed` changes nothing.
void keep_listed(const std::map<std::filesystem::path, Part>& listed, MaskSet& set);

/// Reads each mask once, to check it against its image and to learn the classes.
Listing list_masks(MaskSet set, const FileList& files, const OpenOptions& options);

}  // namespace linnet::data
