#pragma once

#include <linnet/module.h>

#include <filesystem>
#include <map>
#include <string>

// Files in the safetensors format, which PyTorch reads and writes too.
namespace linnet::nn {

using Metadata = std::map<std::string, std::string>;

/// Replaces the file in one step, once the new one is on disk: after a failure or a kill, the old
/// one is intact. Names and metadata must be UTF-8.
void save_tensors(const std::filesystem::path& path, const TensorMap& tensors,
                  const Metadata& metadata = {});

/// F16 and BF16 come back as float32, and integers other than U8 as int64. A model, checkpoint or
/// graph of Linnet's that does not match its checksum is an Error.
TensorMap load_tensors(const std::filesystem::path& path);

/// Reads only the header.
Metadata load_metadata(const std::filesystem::path& path);

}  // namespace linnet::nn
