#pragma once

#include <linnet/preprocessing.h>

#include <filesystem>
#include <string>

#include "train/src/stored.h"

namespace linnet::training {

/// Reads weights for the built-in architecture `model`, or for the one that the file names, and
/// adds what their shapes tell. A network of one's own needs no name.
ModelFile read_weights(const std::filesystem::path& path, const std::string& model,
                       bool own_network);

/// `first`, with each field that is at its default taken from `second`.
data::Preprocessing merge(data::Preprocessing first, const data::Preprocessing& second);

}  // namespace linnet::training
