#pragma once

#include <cstdint>
#include <string_view>

namespace linnet {

/// FNV-1a. Files store the result, so unlike std::hash it has to be the same everywhere.
class Digest {
 public:
  Digest& add(std::string_view bytes) {
    for (const unsigned char byte : bytes) value_ = (value_ ^ byte) * 0x100000001b3;
    return *this;
  }
  std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace linnet
