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

/// A checksum of a file's tensors and metadata. It does not depend on their layout in the file, so
/// it stays valid when another program saves the same content.
class Checksum {
 public:
  void add(const Entry& entry, std::string_view bytes);
  /// `metadata` must not include the checksum's own entry.
  std::string text(const Metadata& metadata) const;

 private:
  std::map<std::string, std::string> tensors_;
};

}  // namespace linnet::nn::safetensors
