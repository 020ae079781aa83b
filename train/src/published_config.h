#pragma once

#include <linnet/model_info.h>

#include <filesystem>

namespace linnet::training {

/// What the config.json of timm or of the transformers package says. For a built-in model, a
/// setting that would make a different network is an Error.
ModelInfo read_published_config(const std::filesystem::path& path, bool built_in);

}  // namespace linnet::training
