#pragma once

#include <linnet/module.h>

#include <filesystem>
#include <map>
#include <string>

// Files in the safetensors format, which PyTorch reads and writes too.
namespace linnet::nn {

/// The text entries in the header of a safetensors file, by key.
using Metadata = std::map<std::string, std::string>;

/// Writes tensors to a safetensors file. An existing file is replaced in one step, once the new one
/// is on disk, so it survives a failure or a kill. Names and metadata must be UTF-8.
void save_tensors(const std::filesystem::path& path, const TensorMap& tensors,
                  const Metadata& metadata = {});

/// Reads all the tensors of a safetensors file. F16 and BF16 become float32, and integers other
/// than U8 become int64. Throws if a model, checkpoint or graph that Linnet wrote does not match
/// its checksum.
TensorMap load_tensors(const std::filesystem::path& path);

/// Reads the metadata in the header of a safetensors file, without loading its tensors.
Metadata load_metadata(const std::filesystem::path& path);

}  // namespace linnet::nn
