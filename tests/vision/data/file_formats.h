#pragma once

#include <zlib.h>

#include <map>

#include "tests/vision/data/fixtures.h"

// Files that no encoder at hand would write.
namespace linnet::data {

inline void append_number(File& file, std::uint32_t number, bool big_endian = true) {
  for (int i = 0; i < 4; ++i) file.push_back(number >> (big_endian ? 24 - 8 * i : 8 * i));
}

inline File png_chunk(const char* type, File data) {
  File chunk;
  append_number(chunk, data.size());
  data.insert(data.begin(), type, type + 4);
  chunk.insert(chunk.end(), data.begin(), data.end());
  append_number(chunk, crc32_z(0, data.data(), data.size()));
  return chunk;
}

inline File deflated(const File& bytes) {
  uLongf size = compressBound(bytes.size());
  File packed(size);
  compress(packed.data(), &size, bytes.data(), bytes.size());
  return first_bytes(packed, size);
}

inline File file_of(const std::vector<File>& parts) {
  File file;
  for (const File& part : parts) file.insert(file.end(), part.begin(), part.end());
  return file;
}

/// One row of pixels, of a PNG colour type.
inline File png_row(std::uint32_t width, std::uint8_t bits, std::uint8_t colour_type,
                    const File& row, std::uint32_t height = 1) {
  File header;
  append_number(header, width);
  append_number(header, height);
  header.insert(header.end(), {bits, colour_type, 0, 0, 0});
  return file_of({bytes_of("\x89PNG\r\n\x1A\n"), png_chunk("IHDR", header),
                  png_chunk("IDAT", deflated(file_of({{0}, row}))), png_chunk("IEND", {})});
}

inline File with_orientation(File jpeg, std::uint8_t orientation) {
  jpeg.insert(jpeg.begin() + 2,
              {0xFF, 0xE1, 0, 34, 'E', 'x', 'i', 'f', 0, 0, 'M', 'M',         0, 42, 0, 0, 0, 8,
               0,    1,    1, 18, 0,   3,   0,   0,   0, 1, 0,   orientation, 0, 0,  0, 0, 0, 0});
  return jpeg;
}

/// An uncompressed directory of a TIFF file, with 8 bits a sample.
struct TiffPage {
  Size2d size;
  File samples;         ///< [height, width, bands]
  int photometric = 1;  ///< 0 inverted grey, 1 grey, 2 RGB, 3 palette or 5 CMYK.
  std::vector<std::uint16_t> extras =
      {};                ///< Each 0 unspecified, 1 premultiplied or 2 plain alpha.
  int subfile_type = 0;  ///< 1 for a reduced copy, and 4 for a transparency mask.
  std::vector<std::uint16_t> palette = {};  ///< [3, 256]
};

inline TiffPage tiff_page(const Image& image) {
  return {
      image.size(), {image.values().begin(), image.values().end()}, image.channels() == 3 ? 2 : 1};
}

inline File tiff_file(const std::vector<TiffPage>& pages) {
  File file = {'I', 'I', 42, 0, 0, 0, 0, 0};
  const auto append_short = [](File& bytes, std::size_t number) {
    bytes.push_back(number & 255);
    bytes.push_back(number >> 8);
  };
  for (const TiffPage& page : pages) {
    const std::size_t link = file.size() - 4;  // Where the offset of this directory goes.
    const auto bands = std::ssize(page.samples) / (page.size.height * page.size.width);
    const std::map<int, std::int64_t> numbers = {{254, page.subfile_type},
                                                 {256, page.size.width},
                                                 {257, page.size.height},
                                                 {258, 8},
                                                 {262, page.photometric},
                                                 {273, std::ssize(file)},
                                                 {277, bands},
                                                 {279, std::ssize(page.samples)}};
    file.insert(file.end(), page.samples.begin(), page.samples.end());
    File entries;
    for (const auto& [tag, number] : numbers) {
      for (const int field : {tag, 4, 1, 0}) append_short(entries, field);
      append_number(entries, number, false);
    }
    for (const auto& [tag, list] : {std::pair(320, page.palette), std::pair(338, page.extras)}) {
      if (list.empty()) continue;
      for (const int field : {tag, 3, static_cast<int>(list.size()), 0})
        append_short(entries, field);
      // Up to four bytes stand in the entry itself.
      if (list.size() > 2) append_number(entries, file.size(), false);
      for (const std::uint16_t value : list) append_short(list.size() > 2 ? file : entries, value);
      if (list.size() == 1) append_short(entries, 0);
    }
    for (int i = 0; i < 4; ++i) file[link + i] = file.size() >> 8 * i & 255;
    append_short(file, entries.size() / 12);
    file.insert(file.end(), entries.begin(), entries.end());
    append_number(file, 0);
  }
  return file;
}

}  // namespace linnet::data
