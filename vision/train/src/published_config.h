#pragma once

#include <linnet/model_info.h>

#include <filesystem>
#include <string>
#include <vector>

namespace linnet::training {

/// What the config.json of timm or of the transformers package in `folder` says, if there is one.
/// `model` is the architecture that the user gave, if any. Unless the weights are for a program's
/// own network, a config that describes none of the built-in models is an Error.
ModelInfo read_published_config(const std::filesystem::path& folder, const std::string& model,
                                bool own_network);

/// Returns the first name of each class in a config.json of the transformers package, which lists a
/// class's synonyms with commas between them.
std::vector<std::string> read_short_labels(const std::filesystem::path& config);

/// Tells a user which file to save in `folder` to give the model the usual preprocessing.
std::string how_to_give_preprocessing(const std::filesystem::path& folder, const ModelInfo& info);

}  // namespace linnet::training
