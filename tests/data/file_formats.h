#pragma once

#include <zlib.h>

#include "tests/data/fixtures.h"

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

}  // namespace linnet::data
