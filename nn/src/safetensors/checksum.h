#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "nn/src/safetensors/header.h"

namespace linnet::nn::safetensors {

inline constexpr const char* kChecksumKey = "linnet.checksum";

/// Whether the metadata is that of one of Linnet's own formats, which carry a checksum.
bool wants_checksum(const Metadata& metadata);

/// Of what a file holds and not of its layout, so another writer may save the same content anew.
class Checksum {
 public:
  void add(const Entry& entry, std::string_view bytes);
  /// `metadata` is without the checksum.
  std::string text(const Metadata& metadata) const;

 private:
  std::map<std::string, std::string> tensors_;
};

}  // namespace linnet::nn::safetensors
