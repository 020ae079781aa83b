#pragma once

#include <filesystem>

namespace linnet::cli {

/// The path itself, unless it is a hub name such as timm/resnet18.a1_in1k. Then it is that model's
/// weights in the Hugging Face cache, which are fetched if need be, with its config.json.
std::filesystem::path locate_weights(const std::filesystem::path& weights);

}  // namespace linnet::cli
