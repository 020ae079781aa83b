#include <algorithm>

#include "core/internal/check.h"
#include "vision/data/codecs/codecs.h"

namespace linnet::data {
namespace {

// Where the fields of a BMP file lie. Each has four bytes, lowest first.
enum BmpField {
  kBmpPixelStart = 10,
  kBmpHeaderSize = 14,
  kBmpPlanesAndBits = 26,
  kBmpCompression = 30,
  kBmpMasks = 54,  // Red, green, blue and alpha.
  kBmpAlphaMask = 66,
};
// The value of the compression field under which the masks apply.
constexpr std::uint32_t kBmpBitFields = 3;
constexpr std::uint32_t kBmpV4HeaderSize = 108;

}  // namespace

// stb takes the spare byte of a 32-bit pixel for alpha, and misses the masks in a header of 52 or
// 56 bytes. So it gets pixels of 16 and 32 bits under a version 4 header, with every mask spelled
// out.
Decoded decode_bmp(Bytes bytes, Purpose purpose) {
  const auto field = [&](std::size_t at) {
    if (at + 4 > bytes.size()) fail("the file is cut off");
    return std::uint32_t{bytes[at + 3]} << 24 | bytes[at + 2] << 16 | bytes[at + 1] << 8 |
           bytes[at];
  };
  const std::uint32_t header_size = field(kBmpHeaderSize);
  if (header_size < 40) return decode_with_stb(bytes, purpose);
  const bool has_spare_byte = field(kBmpCompression) == 0 && field(kBmpPlanesAndBits) >> 16 == 32;
  if (!has_spare_byte && field(kBmpCompression) != kBmpBitFields)
    return decode_with_stb(bytes, purpose);
  const std::size_t start = field(kBmpPixelStart);
  if (start > bytes.size()) fail("the file is cut off");
  if (start < std::size_t{kBmpHeaderSize} + header_size) fail("BMP: the header is damaged");

  constexpr std::size_t kNewStart = kBmpHeaderSize + kBmpV4HeaderSize;
  std::vector<std::uint8_t> restated(kNewStart + bytes.size() - start);
  std::copy_n(bytes.data(), int{kBmpMasks}, restated.data());
  std::copy_n(bytes.data() + start, bytes.size() - start, restated.data() + kNewStart);
  const auto set = [&](std::size_t at, std::uint32_t value) {
    for (int i = 0; i < 4; ++i) restated[at + i] = static_cast<std::uint8_t>(value >> 8 * i);
  };
  set(kBmpPixelStart, kNewStart);
  set(kBmpHeaderSize, kBmpV4HeaderSize);
  set(kBmpCompression, kBmpBitFields);
  for (int colour = 0; colour < 3; ++colour) {
    const std::size_t at = kBmpMasks + 4 * colour;
    set(at, has_spare_byte ? 0xFF0000 >> 8 * colour : field(at));
  }
  if (!has_spare_byte && header_size >= 56) set(kBmpAlphaMask, field(kBmpAlphaMask));
  return decode_with_stb(restated, purpose);
}

}  // namespace linnet::data
