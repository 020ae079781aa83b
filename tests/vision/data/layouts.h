#pragma once

#include "tests/vision/data/folders.h"

namespace linnet::data {

/// Writes data sets as tools export them. Each image has 16 rows of 32 pixels.
class Layouts : public Folders {
 protected:
  using Boxes = std::vector<BoundingBox>;

  void image(const fs::path& name) {
    folder_.write(name, encode_png(noise_image({16, 32}, 3, next_seed_++)));
  }
  void text(const fs::path& name, const std::string& content) const {
    folder_.write(name, bytes_of(content));
  }

  /// Vertical bands of these levels.
  static Image bands(const std::vector<std::uint8_t>& levels) {
    Image mask({16, 32}, 1);
    for (std::size_t i = 0; i < mask.values().size(); ++i)
      mask.values()[i] = levels[i % 32 * levels.size() / 32];
    return mask;
  }
  void mask(const fs::path& name, const std::vector<std::uint8_t>& levels = {0, 1}) const {
    folder_.write(name, encode_png(bands(levels)));
  }

  /// Holds no image out, so that each one's targets can be looked at.
  Splits open_whole(const fs::path& name = {}, const TargetFormat& format = {}) const {
    return open(root_ / name, {.validation_fraction = 0, .targets = format});
  }
  static Numbers sizes_of(const Splits& splits) {
    return {splits.train.size(), splits.validation.size(), splits.test.size()};
  }
};

}  // namespace linnet::data
