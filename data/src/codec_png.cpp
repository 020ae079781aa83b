#include <zlib.h>

#include "core/src/check.h"
#include "data/src/codecs.h"
#include "data/src/pixels.h"

namespace linnet::data {
namespace {

std::uint32_t png_number(Bytes bytes) {
  return std::uint32_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

}  // namespace

// stb reads neither checksums nor EXIF, so this walks the chunks first. Each is a length, a type,
// the data and a checksum.
Image decode_png(Bytes bytes) {
  int orientation = 0;
  for (Bytes rest = bytes.subspan(8);;) {
    if (rest.size() < 12 || png_number(rest) > rest.size() - 12) fail("PNG: the file is cut off");
    const Bytes data = rest.subspan(8, png_number(rest));
    const std::string_view type(reinterpret_cast<const char*>(&rest[4]), 4);
    if (type == "IEND") break;
    const bool shapes_pixels = type == "IHDR" || type == "PLTE" || type == "IDAT";
    if (shapes_pixels &&
        crc32_z(0, &rest[4], 4 + data.size()) != png_number(rest.subspan(8 + data.size()))) {
      fail("PNG: the {} chunk is damaged", type);
    }
    if (type == "IHDR" && data.size() >= 8) {
      check_size("PNG", {png_number(data.subspan(4)), png_number(data)});
    }
    if (type == "eXIf") orientation = exif_orientation(data);
    rest = rest.subspan(12 + data.size());
  }
  return turn_upright(decode_with_stb(bytes), orientation);
}

}  // namespace linnet::data
