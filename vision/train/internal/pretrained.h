#pragma once

#include <linnet/dataset.h>
#include <linnet/weights.h>

#include <filesystem>
#include <string>

#include "vision/model/internal/model_file.h"

namespace linnet::training {

/// Reads weights for the built-in architecture `model`, or for the one that the file names, and
/// adds what their shapes tell. A network of one's own needs no name.
ModelFile read_weights(const std::filesystem::path& path, const std::string& model,
                       bool own_network, bool may_be_graph = false);

/// If the file does not say how to prepare an image. `instead` is what decides then.
std::optional<data::Finding> unknown_preprocessing(const std::filesystem::path& path,
                                                   const ModelFile& file, std::string_view instead);

/// A built-in model's weights by its own names, even if they are stored as a "backbone".
nn::TensorMap backbone_weights(const ModelFile& file);

/// Loads the weights for training a model of `info`. A classifier is kept if it has the same task
/// and names the same classes, in any order, and otherwise starts from zero. Around a "backbone",
/// each layer is kept if it has the same task and shape. The finding tells of a classifier that has
/// the right size, but was dropped because its classes have no names.
std::optional<data::Finding> start_from(const ModelFile& weights, nn::Module& network,
                                        const nn::Module* head, const ModelInfo& info);

/// `first`, with each field that is at its default taken from `second`.
data::Preprocessing merge(data::Preprocessing first, const data::Preprocessing& second);

/// How to prepare an image for the weights that were read from `path`: as `given` by a program, or
/// if that is all defaults, as the file or its config.json says. If neither says, it is an Error.
data::Preprocessing preprocessing_to_predict(const std::filesystem::path& path,
                                             const ModelFile& file,
                                             const data::Preprocessing& given);

}  // namespace linnet::training
