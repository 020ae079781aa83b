#include "nn/src/safetensors/checksum.h"

#include <array>
#include <cstring>

#include "core/internal/check.h"

namespace linnet::nn::safetensors {
namespace {

/// Row k has the CRC of each byte followed by k zeros.
constexpr auto kCrcTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables = {};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
      table[byte] = crc;
    }
  }
  return tables;
}();

/// zlib's CRC-32, which linnet::runtime may not link.
std::uint32_t crc_of(std::string_view bytes, std::uint32_t before = 0) {
  std::uint32_t crc = ~before;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][(word >> (8 * i)) & 255];
  }
  for (const unsigned char byte : bytes) crc = (crc >> 8) ^ kCrcTables[0][(crc ^ byte) & 255];
  return ~crc;
}

}  // namespace

bool wants_checksum(const Metadata& metadata) {
  return metadata.contains("linnet") || metadata.contains("linnet.graph");
}

void Checksum::add(const Entry& entry, std::string_view bytes) {
  tensors_[entry.name] = fmt::format("{} {} {:08x}", entry.type->name, entry.shape, crc_of(bytes));
}

std::string Checksum::text(const Metadata& metadata) const {
  std::uint32_t crc = 0;
  for (const Metadata* part : {&metadata, &tensors_}) {
    for (const auto& [name, value] : *part) crc = crc_of(fmt::format("{}\n{}\n", name, value), crc);
  }
  return fmt::format("{:08x}", crc);
}

}  // namespace linnet::nn::safetensors
