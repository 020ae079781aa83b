#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <string>
#include <vector>

#include "vision/data/codecs/pages.h"
#include "vision/data/internal/store.h"

namespace linnet::data {

/// What a reader found in a dataset, before the images are decoded and split.
struct Listing {
  Source source = {};
  std::vector<Part> parts = {};  ///< The split that the data puts each image in.
  detail::Origin origin = {};
  std::vector<std::string> label_files = {};  ///< Every file that was used, apart from the images.
  std::vector<Skipped> skipped = {};
  std::vector<Finding> findings = {};
  std::vector<std::string> notes = {};  ///< See `Splits::notes`.
  /// Whether the data is IDX, whose images are in memory and whose classes are numbers.
  bool is_idx = false;
  TargetFormat targets = {};
  /// The scale of tiles if the masks are too fine to shrink whole, and otherwise 0.
  double tile_scale = 0;
};

/// Completes a listing whose names are paths, by making its source read those files. If no image is
/// for training, the earliest split that there is becomes the training set. With `Pages::Images` in
/// its `targets`, each page of a file becomes an image, with the targets of that file.
void read_from_files(Listing& listing, const std::filesystem::path& root);
/// Completes a listing that already has a split and targets for each of `images`, by naming them
/// and making its source read them.
void read_from_images(Listing& listing, const std::filesystem::path& root,
                      std::vector<ImageInFile> images);

/// Records files that are left out, both in `skipped` and as one finding that starts with their
/// count.
void leave_out(Listing& listing, const std::string& kind, std::string_view what,
               const std::vector<Skipped>& lost);

/// Throws if a table of targets [images][classes] would take too much memory.
void check_target_count(std::size_t images, std::size_t classes);

}  // namespace linnet::data
