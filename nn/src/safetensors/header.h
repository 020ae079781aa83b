#pragma once

#include <linnet/safetensors.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "nn/src/safetensors/element_type.h"

// The JSON that follows a file's first 8 bytes. Errors say what is wrong; the caller adds the path.
namespace linnet::nn::safetensors {

inline constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
inline constexpr std::size_t kMaxRank = 64;

struct Entry {
  std::string name;
  const ElementType* type = nullptr;
  Shape shape;
  // The range of the tensor's data, in bytes from the end of the header.
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

struct Header {
  std::vector<Entry> entries;  ///< In the order of their data.
  Metadata metadata;
};

/// Parses a header, and checks that its entries cover `data_bytes` exactly, with no gap or overlap.
Header parse_header(std::string_view text, std::int64_t data_bytes);

/// Returns a header's JSON, padded with spaces to a multiple of 8 bytes. Throws for a header that
/// `parse_header` would refuse.
std::string format_header(const Header& header);

}  // namespace linnet::nn::safetensors
