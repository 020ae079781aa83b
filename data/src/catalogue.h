#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <optional>
#include <vector>

#include <set>
#include "data/internal/store.h"

namespace linnet::data {

enum class Side { Train, Validation, Unused };

/// What a folder holds, before any image has been decoded.
struct Catalogue {
  Source source = {};
  std::vector<Side> sides = {};  ///< Empty unless the folder brings its own validation set.
  detail::Origin origin = {};
  std::vector<Skipped> skipped = {};
  std::vector<Finding> findings = {};
  bool has_test = false;
  bool has_three_parts = false;
  bool is_idx = false;  ///< Then the images are in memory, and the classes are only numbers.
  TargetFormat targets = {};
  double tile_scale = 0;  ///< Not 0 if the masks are too fine to shrink to the input.
};

/// Notes which parts the data has, and returns the one to hold out, if any.
std::optional<Part> choose_held_out(Catalogue& catalogue, const std::set<Part>& parts,
                                    const OpenOptions& options);
/// Ends a catalogue whose names are paths: reads from them, and has sides only if it has both.
void read_from_files(Catalogue& catalogue, const std::filesystem::path& root);
/// Lists what is left out both as skipped and as one finding, which starts with their count.
void leave_out(Catalogue& catalogue, const std::string& kind, std::string_view what,
               const std::vector<Skipped>& lost);

// An Error from these gives only the cause, and the caller adds its own name.

/// Nothing if the folder holds no IDX files.
std::optional<Catalogue> catalogue_idx(const std::filesystem::path& folder);
/// The validation side is the test set if `options.part` asks for that.
Catalogue catalogue_classes(const std::filesystem::path& folder, const OpenOptions& options);

Catalogue catalogue_table(const std::filesystem::path& file, const OpenOptions& options);
/// Whether the folder has images beside masks, itself or in its training part.
bool has_masks(const std::filesystem::path& folder);
Catalogue catalogue_masks(const std::filesystem::path& folder, const OpenOptions& options);

/// Whether the path is, or plainly holds, the label files of YOLO, COCO or Pascal VOC.
bool has_boxes(const std::filesystem::path& path);
Catalogue catalogue_boxes(const std::filesystem::path& path, const OpenOptions& options);

}  // namespace linnet::data
