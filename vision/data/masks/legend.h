#pragma once

#include <linnet/dataset.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "vision/data/codecs/codecs.h"

// What the numbers in mask files mean. An Error from these gives only the cause.
namespace linnet::data {

struct MaskValue {
  std::int64_t level = 0;  ///< As `MaskCoding::Levels` has it.
  std::int64_t pixels = 0;
  std::int64_t edges = 0;  ///< The sides that they share with other values.
  std::int64_t calm = 0;   ///< The pixels that hardly differ from those to their left and above.
};
using MaskValues = std::map<std::int64_t, MaskValue>;

/// What one mask's file holds.
struct MaskCensus {
  std::string name = {};
  bool has_palette = false;
  MaskValues values = {};    ///< By their number in `MaskCoding::Palette`.
  std::uint64_t digest = 0;  ///< Changes with any pixel.

  static MaskCensus of(std::string name, const Decoded& mask);
  MaskValues coded(MaskCoding coding) const;
};

MaskValues total_values(const std::vector<MaskCensus>& masks, MaskCoding coding);

/// Fills the format's coding, values and ignored index from all the masks. `are_named` says that a
/// file names the values, which shows them to be classes.
void infer_legend(const std::vector<MaskCensus>& masks, bool are_named, TargetFormat& format,
                  std::vector<Finding>& findings);

/// The class of a number in a file, or `kIgnoredPixel`. An unknown one is an Error.
std::uint8_t class_of(std::int64_t value, const TargetFormat& format);
Image classes_of(const Decoded& mask, const TargetFormat& format);

/// The level of a colour 0xRRGGBB, as `MaskCoding::Levels` has it.
std::int64_t level_of(std::uint32_t colour);
/// The largest difference between two levels in red, green or blue.
std::int64_t level_distance(std::int64_t first, std::int64_t second);
/// The grey of a level, or of a colour that a JPEG may have made of a grey.
std::optional<std::int64_t> tone_of(std::int64_t level);
/// JPEG moves the levels of a mask by up to this much, away from its edges.
inline constexpr std::int64_t kMaskNoise = 12;

/// "3" or "#ff8000".
std::string mask_value_name(std::int64_t value);

}  // namespace linnet::data
