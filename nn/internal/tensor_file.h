#pragma once

#include <linnet/safetensors.h>

#include <cstddef>
#include <span>

namespace linnet::nn {

struct TensorFile {
  TensorMap tensors;
  Metadata metadata;
};

// These read a safetensors file's tensors and metadata together, from disk or from memory.
TensorFile read_tensor_file(const std::filesystem::path& path);
TensorFile decode_tensor_file(std::span<const std::byte> bytes);

}  // namespace linnet::nn
