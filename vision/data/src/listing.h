#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <string>
#include <vector>

#include "vision/data/codecs/pages.h"
#include "vision/data/internal/store.h"

namespace linnet::data {

/// What a reader found in a data set, before the images are decoded and split.
struct Listing {
  Source source = {};
  std::vector<Part> parts = {};  ///< One for each image.
  detail::Origin origin = {};
  std::vector<std::string> label_files = {};  ///< Every file but the images that was used.
  std::vector<Skipped> skipped = {};
  std::vector<Finding> findings = {};
  std::vector<std::string> notes = {};  ///< See `Splits::notes`.
  bool is_idx = false;  ///< Then the images are in memory, and the classes are only numbers.
  TargetFormat targets = {};
  double tile_scale = 0;  ///< Not 0 if the masks are too fine to shrink to the input.
};

/// Ends a listing whose names are paths, by making its source read from them. If no image is for
/// training, the first part that there is takes that role. With `Pages::Images` among its
/// `targets`, each page of a file becomes an image, with the targets of that file.
void read_from_files(Listing& listing, const std::filesystem::path& root);
/// Ends a listing as `read_from_files` does, when its parts and targets are already one for each
/// of `images`. This names them.
void read_from_images(Listing& listing, const std::filesystem::path& root,
                      std::vector<ImageInFile> images);

/// Lists what is left out both as skipped and as one finding, which starts with their count.
void leave_out(Listing& listing, const std::string& kind, std::string_view what,
               const std::vector<Skipped>& lost);

/// Refuses more images and classes than a value for each pair of them could be kept for.
void check_target_count(std::size_t images, std::size_t classes);

}  // namespace linnet::data
