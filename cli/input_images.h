#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <string>
#include <vector>

namespace linnet::cli {

/// An image that `predict` was given.
struct InputImage {
  std::filesystem::path path;
  std::size_t argument = 0;  ///< The place of the file or folder that led to it.
  /// A relative path that no other image has, by which COCO files and output files name it.
  std::filesystem::path name = {};
  /// The name of its output files, without an extension. No other image has it, in any letter case.
  std::string stem = {};
  bool is_repeat = false;  ///< Whether an earlier argument led to the same path.
  data::StoredImage stored = {};
};

/// The path from the root, without "." or "..". Links are not followed.
std::filesystem::path full_path(const std::filesystem::path& path);

/// The images of each file or folder in turn. An image's name is its path within the folder that
/// was given. If two would then share a stem, all names start from the folder that holds every
/// argument. `skips_masks` leaves out a folder's NAME.mask.png files, which are no pictures even
/// once corrected. A page is named like stack#3.tif.
std::vector<InputImage> find_input_images(const std::vector<std::string>& arguments,
                                          bool skips_masks, data::Pages pages);

/// Sets each stem from the image's name, adding "-2", "-3" and so on where that one is taken.
void assign_stems(std::vector<InputImage>& images);

}  // namespace linnet::cli
