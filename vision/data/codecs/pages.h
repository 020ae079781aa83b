#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "vision/data/codecs/codecs.h"

namespace linnet::data {

/// An image of a dataset: a whole file, or one page of a stack, which is a TIFF file with several
/// pages.
struct ImageInFile {
  std::filesystem::path file = {};
  Pages pages = Pages::Refuse;
  std::int64_t page = 0;        ///< The page's number from 1, or 0 for a whole file.
  std::uint64_t directory = 0;  ///< The offset in the file of the page's TIFF directory.
  bool is_damaged = false;      ///< Whether it is a TIFF file whose pages could not be listed.

  /// Returns the path, and for a page "#" and its number, as in "stack.tif#3".
  std::string name() const;
  /// Decodes the image as it is stored. A page is read without the rest of its file. An Error gives
  /// only the cause.
  Decoded decode(Purpose purpose) const;
  /// Decodes the image as a picture, and turns it upright.
  Image read() const;
  /// Returns the bytes that identify the image: those of a whole file, or a page's number and
  /// pixels. Many stacks have a blank page, so a blank page adds its file's name.
  std::vector<std::uint8_t> content() const;
};

/// Lists the images in each file: one, or with `Pages::Images` one for each page. Pages or bands
/// that would be lost are an Error that names the file. Damage shows only when an image is decoded.
std::vector<std::vector<ImageInFile>> images_in_files(
    const std::vector<std::filesystem::path>& files, Purpose purpose, Pages pages);

}  // namespace linnet::data
