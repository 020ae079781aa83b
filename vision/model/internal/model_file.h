#pragma once

#include <linnet/graph.h>
#include <linnet/inference_task.h>

#include <memory>
#include <optional>
#include <string_view>

#include "nn/internal/tensor_file.h"

namespace linnet {

/// The contents of a file of weights.
struct ModelFile {
  ModelInfo info = {};  ///< The metadata. A field that the file lacks keeps its default.
  nn::TensorMap state = {};
  bool from_linnet = true;                  ///< Whether the file has Linnet's own metadata.
  std::optional<deploy::Graph> graph = {};  ///< A captured or int8 network, in place of `state`.
};

/// Reads a model, the model in a checkpoint, a model's graph, or plain weights. An Error gives only
/// the cause.
ModelFile model_of(const nn::TensorFile& file);

/// Builds the task's network and gives it the file's weights. An Error gives only the cause.
std::unique_ptr<nn::Module> network_of(const ModelFile& file, const InferenceTask& task);

/// Returns the tensors whose names start with the prefix, under their names without it.
nn::TensorMap tensors_under(std::string_view prefix, const nn::TensorMap& tensors);

}  // namespace linnet
