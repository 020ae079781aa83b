// From a mask of class numbers to a PNG file in the coding of the user's own masks.
#include <linnet/output_files.h>
#include <png.h>

#include <algorithm>

#include "core/internal/check.h"

namespace linnet::data {
namespace {

/// `layout` is one of libpng's PNG_FORMAT values, and `palette` holds red, green and blue in turn.
std::vector<std::uint8_t> write_mask_png(Size2d size, png_uint_32 layout, const void* pixels,
                                         const std::vector<std::uint8_t>& palette = {}) {
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.width = static_cast<png_uint_32>(size.width);
  png.height = static_cast<png_uint_32>(size.height);
  png.format = layout;
  png.colormap_entries = static_cast<png_uint_32>(palette.size() / 3);
  png_alloc_size_t count = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<std::uint8_t> bytes(count);
  if (png_image_write_to_memory(&png, bytes.data(), &count, 0, pixels, 0, palette.data()) == 0) {
    fail("encode_mask: {}", std::string(png.message));
  }
  bytes.resize(count);
  return bytes;
}

template <typename Level>
std::vector<Level> levels_of_classes(const Image& mask, const std::vector<std::int64_t>& values) {
  std::vector<Level> levels(mask.values().size());
  std::ranges::transform(mask.values(), levels.begin(),
                         [&](std::uint8_t label) { return static_cast<Level>(values[label]); });
  return levels;
}

}  // namespace

std::vector<std::uint8_t> encode_mask(const Image& mask, const TargetFormat& format) {
  if (mask.channels() != 1 || mask.bits() != 8 || mask.values().empty()) {
    fail("encode_mask: the mask must be 8-bit grey, and not empty");
  }
  const std::vector<std::int64_t>& values = format.mask_values;
  bool are_class_numbers = true;
  for (std::int64_t label = 0; label < std::ssize(values); ++label) {
    are_class_numbers = are_class_numbers && values[label] == label;
  }
  if (are_class_numbers) return write_mask_png(mask.size(), PNG_FORMAT_GRAY, mask.values().data());
  if (const int highest = std::ranges::max(mask.values()); highest >= std::ssize(values)) {
    fail("encode_mask: the mask holds class {}, but there are {} classes", highest, values.size());
  }

  const auto is_deep = [](std::int64_t value) { return value > 255 && value < kMaskColour; };
  if (std::ranges::any_of(values, is_deep)) {
    return write_mask_png(mask.size(), PNG_FORMAT_LINEAR_Y,
                          levels_of_classes<std::uint16_t>(mask, values).data());
  }
  // These two codings read a palette's indices and not its colours, so a palette cannot renumber.
  const bool reads_indices =
      format.mask_coding == MaskCoding::Palette || format.mask_coding == MaskCoding::Listed;
  if (reads_indices && std::ranges::max(values) < kMaskColour) {
    return write_mask_png(mask.size(), PNG_FORMAT_GRAY,
                          levels_of_classes<std::uint8_t>(mask, values).data());
  }
  std::vector<std::uint8_t> palette;
  palette.reserve(3 * values.size());
  for (const std::int64_t value : values) {
    for (const int shift : {16, 8, 0}) {
      palette.push_back(static_cast<std::uint8_t>(value < kMaskColour ? value : value >> shift));
    }
  }
  return write_mask_png(mask.size(), PNG_FORMAT_RGB_COLORMAP, mask.values().data(), palette);
}

}  // namespace linnet::data
