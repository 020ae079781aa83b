#pragma once

#include <linnet/safetensors.h>

#include <cstddef>
#include <span>

namespace linnet::nn {

struct TensorFile {
  TensorMap tensors;
  Metadata metadata;
};

// As `load_tensors` and `load_metadata` together.
TensorFile read_tensor_file(const std::filesystem::path& path);
TensorFile decode_tensor_file(std::span<const std::byte> bytes);

}  // namespace linnet::nn
