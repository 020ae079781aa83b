#pragma once

// Where Linnet's own records stand in the metadata of a safetensors file.
namespace linnet::nn {

inline constexpr const char* kRecordKey = "linnet";
inline constexpr const char* kGraphKey = "linnet.graph";

}  // namespace linnet::nn
