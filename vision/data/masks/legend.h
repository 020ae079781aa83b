#pragma once

#include <linnet/dataset.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "vision/data/codecs/codecs.h"

// What the numbers in mask files mean. An Error here gives only the cause.
namespace linnet::data {

struct MaskValue {
  std::int64_t level = 0;  ///< The value as `MaskCoding::Levels` reads it.
  std::int64_t pixels = 0;
  std::int64_t edges = 0;  ///< The number of pixel edges that it shares with other values.
  /// The number of its pixels that hardly differ from those to their left and above.
  std::int64_t calm = 0;
};
using MaskValues = std::map<std::int64_t, MaskValue>;

/// Statistics of the values in one mask's file.
struct MaskStats {
  std::string name = {};
  bool has_palette = false;
  MaskValues values = {};    ///< The values, keyed as `MaskCoding::Palette` reads them.
  std::uint64_t digest = 0;  ///< A hash of all the pixels.

  static MaskStats of(std::string name, const Decoded& mask);
  MaskValues coded(MaskCoding coding) const;
};

MaskValues total_values(const std::vector<MaskStats>& masks, MaskCoding coding);

/// Infers the format's `mask_coding`, `mask_values` and `ignore_index` from all the masks.
/// `are_named` says that a file names the values, which shows them to be classes.
void infer_legend(const std::vector<MaskStats>& masks, bool are_named, TargetFormat& format,
                  std::vector<Finding>& findings);

/// Returns the class of a value in a mask's file, or `kIgnoredPixel`. An unknown value is an Error.
std::uint8_t class_of(std::int64_t value, const TargetFormat& format);
Image classes_of(const Decoded& mask, const TargetFormat& format);

/// Returns the value that `MaskCoding::Levels` gives the colour 0xRRGGBB.
std::int64_t level_of(std::uint32_t colour);
/// Returns the largest difference between two levels in red, green or blue.
std::int64_t level_distance(std::int64_t first, std::int64_t second);
/// Returns the 8-bit grey of a level that is grey, or is a colour so near grey that JPEG may have
/// made it of one. Otherwise it returns nothing.
std::optional<std::int64_t> tone_of(std::int64_t level);
/// JPEG moves the levels of a mask by up to this much, away from its edges.
inline constexpr std::int64_t kMaskNoise = 12;

/// Formats a mask's value as a number or a colour, such as "3" or "#ff8000".
std::string mask_value_name(std::int64_t value);

}  // namespace linnet::data
