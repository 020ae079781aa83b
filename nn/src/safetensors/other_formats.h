#pragma once

#include <string_view>

namespace linnet::nn::safetensors {

/// Throws an Error that says what to do if a file's first 8 bytes, which should give the length of
/// its header, show that it is in another format.
void refuse_other_formats(std::string_view start);

}  // namespace linnet::nn::safetensors
