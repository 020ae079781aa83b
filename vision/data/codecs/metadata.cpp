#include <libexif/exif-data.h>

#include <memory>

#include "vision/data/codecs/codecs.h"

namespace linnet::data {
namespace {

int exif_orientation(std::string block) {
  constexpr std::string_view prefix("Exif\0\0", 6);
  if (!block.starts_with(prefix)) block.insert(0, prefix);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()),
      exif_data_unref);
  if (!data) return 0;
  // The first directory describes the image; the second describes its thumbnail.
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->data == nullptr) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_SHORT && entry->size >= 2) {
    return exif_get_short(entry->data, order);
  }
  const bool is_long = entry->format == EXIF_FORMAT_LONG && entry->size >= 4;
  return is_long ? static_cast<int>(exif_get_long(entry->data, order)) : 0;
}

/// Returns the orientation in an XMP block, where it may be an attribute or an element, or 0 if
/// there is none.
int xmp_orientation(std::string_view xmp) {
  for (const std::string_view opening :
       {"tiff:Orientation=\"", "tiff:Orientation='", "tiff:Orientation>"}) {
    const std::size_t at = xmp.find(opening);
    if (at == xmp.npos) continue;
    const std::string_view value = xmp.substr(at + opening.size(), 1);
    if (value >= "1" && value <= "8") return value[0] - '0';
  }
  return 0;
}

}  // namespace

int Metadata::orientation() const {
  const int stated = exif.empty() ? 0 : exif_orientation(exif);
  return stated != 0 ? stated : xmp_orientation(xmp);
}

}  // namespace linnet::data
