#pragma once

#include <filesystem>
#include <string>

namespace linnet::cli {

/// The path itself, unless it is a hub name such as timm/resnet18.a1_in1k. Then it is that model's
/// weights in the Hugging Face cache, which are fetched if need be, with its config.json.
/// `architecture` is the value of --model, or empty.
std::filesystem::path locate_weights(const std::filesystem::path& weights,
                                     const std::string& architecture);

}  // namespace linnet::cli
