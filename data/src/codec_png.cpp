#include <zlib.h>

#include <algorithm>
#include <charconv>

#include "core/internal/check.h"
#include "data/src/codecs.h"
#include "pixels/internal/pixels.h"

namespace linnet::data {
namespace {

std::uint32_t png_number(Bytes bytes) {
  return std::uint32_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/// Removes the text up to the first `end`, and that character, and returns the text.
std::string_view take_until(char end, std::string_view& rest) {
  const std::string_view taken = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
}

/// The text of a tEXt, zTXt or iTXt chunk, from what follows its keyword. Empty if it is damaged.
std::string png_text(std::string_view type, std::string_view rest) {
  if (type == "tEXt") return std::string(rest);
  if (rest.size() < 2) return {};
  const bool compressed = type == "zTXt" || rest[0] != 0;
  rest.remove_prefix(type == "zTXt" ? 1 : 2);
  if (type == "iTXt") {
    take_until('\0', rest);  // The language.
    take_until('\0', rest);  // The keyword in that language.
  }
  if (!compressed) return std::string(rest);
  uLongf size = 1 << 20;  // Pillow's limit too.
  std::string text(size, '\0');
  const int status = uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
                                reinterpret_cast<const Bytef*>(rest.data()), rest.size());
  text.resize(status == Z_OK ? size : 0);
  return text;
}

/// ImageMagick's form of a block: an empty line, a name, a length, and lines of hexadecimal digits.
std::string raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) take_until('\n', text);
  std::string block;
  while (!text.empty()) {
    for (std::string_view line = take_until('\n', text); line.size() >= 2; line.remove_prefix(2)) {
      std::uint8_t byte = 0;
      std::from_chars(line.data(), line.data() + 2, byte, 16);
      block += static_cast<char>(byte);
    }
  }
  return block;
}

void note_png_metadata(std::string_view type, std::string_view data, Metadata& metadata) {
  if (type == "eXIf") metadata.exif = data;
  if (type != "tEXt" && type != "zTXt" && type != "iTXt") return;
  const std::string_view keyword = take_until('\0', data);
  if (keyword == "XML:com.adobe.xmp") metadata.xmp = png_text(type, data);
  if (keyword == "Raw profile type exif" && metadata.exif.empty()) {
    metadata.exif = raw_profile(png_text(type, data));
  }
}

/// stb looks up a palette and scales shallow levels. So it gets an opaque palette in which each
/// colour is its index, and the scaling is undone.
Decoded png_numbers(Bytes bytes, Bytes header, Bytes palette, Bytes transparency) {
  constexpr int kGrey = 0;
  constexpr int kIndexed = 3;
  if (header.size() < 10) fail("PNG: the header is missing");
  const int depth = header[8];
  if (header[9] != kIndexed) {
    Decoded mask = decode_with_stb(bytes, Purpose::Mask);
    if (header[9] == kGrey && depth < 8) {
      for (std::uint8_t& level : mask.pixels.values()) level /= 255 / ((1 << depth) - 1);
    }
    return mask;
  }
  std::vector<std::uint8_t> ramp(bytes.begin(), bytes.end());
  for (const std::uint8_t& alpha : transparency) ramp[&alpha - bytes.data()] = 255;
  std::vector<std::uint32_t> colours;
  for (std::size_t at = 0; at + 3 <= palette.size(); at += 3) {
    std::fill_n(&ramp[&palette[at] - bytes.data()], 3, colours.size());
    colours.push_back(palette[at] << 16 | palette[at + 1] << 8 | palette[at + 2]);
  }
  return {to_grey(decode_with_stb(ramp, Purpose::Mask).pixels), 0, colours};
}

}  // namespace

// stb reads neither checksums nor metadata, so this walks the chunks first. Each is a length, a
// type, the data and a checksum.
Decoded decode_png(Bytes bytes, Purpose purpose) {
  Metadata metadata;
  Bytes header;
  Bytes palette;
  Bytes transparency;
  for (Bytes rest = bytes.subspan(8);;) {
    if (rest.size() < 12 || png_number(rest) > rest.size() - 12) fail("PNG: the file is cut off");
    const Bytes data = rest.subspan(8, png_number(rest));
    const std::string_view type = as_text(rest.subspan(4, 4));
    if (type == "IEND") break;
    const bool shapes_pixels = type == "IHDR" || type == "PLTE" || type == "IDAT";
    if (shapes_pixels &&
        crc32_z(0, &rest[4], 4 + data.size()) != png_number(rest.subspan(8 + data.size()))) {
      fail("PNG: the {} chunk is damaged", type);
    }
    if (type == "IHDR" && data.size() >= 8) {
      check_size("PNG", {png_number(data.subspan(4)), png_number(data)});
    }
    // It holds blue first and premultiplied alpha, and stb inflates only some such files.
    if (type == "CgBI") {
      fail("PNG: Xcode's variant (CgBI) is not supported; save the image as a standard PNG");
    }
    if (type == "IHDR") header = data;
    if (type == "PLTE") palette = data;
    if (type == "tRNS") transparency = data;
    note_png_metadata(type, as_text(data), metadata);
    rest = rest.subspan(12 + data.size());
  }
  Decoded decoded = purpose == Purpose::Mask ? png_numbers(bytes, header, palette, transparency)
                                             : decode_with_stb(bytes, purpose);
  decoded.orientation = metadata.orientation();
  return decoded;
}

}  // namespace linnet::data
