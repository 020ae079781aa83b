#pragma once

#include <linnet/dataset.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "data/src/codecs.h"

// What the numbers in mask files mean. An Error from these gives only the cause.
namespace linnet::data {

struct MaskValue {
  std::int64_t level = 0;  ///< As `MaskCoding::Levels` has it.
  std::int64_t pixels = 0;
  std::int64_t edges = 0;  ///< The sides that they share with other values.
};
using MaskValues = std::map<std::int64_t, MaskValue>;

/// What one mask's file holds.
struct MaskCensus {
  std::string name = {};
  bool has_palette = false;
  MaskValues values = {};  ///< By their number in `MaskCoding::Palette`.

  static MaskCensus of(std::string name, const Decoded& mask);
  MaskValues coded(MaskCoding coding) const;
};

MaskValues total_values(const std::vector<MaskCensus>& masks, MaskCoding coding);

/// Fills the format's coding, values and ignored index from all the masks.
void infer_legend(const std::vector<MaskCensus>& masks, TargetFormat& format,
                  std::vector<Finding>& findings);

/// The class of a number in a file, or `kIgnoredPixel`. An unknown one is an Error.
std::uint8_t class_of(std::int64_t value, const TargetFormat& format);
Image classes_of(const Decoded& mask, const TargetFormat& format);

/// "3" or "#ff8000".
std::string mask_value_name(std::int64_t value);

}  // namespace linnet::data
