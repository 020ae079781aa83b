#pragma once

#include <linnet/graph.h>
#include <linnet/safetensors.h>

#include "nn/internal/tensor_file.h"

// A graph as the tensors and metadata of a safetensors file. docs/formats.md specifies it.
namespace linnet::deploy {

/// As `save_graph`, with more metadata.
void write_graph(const std::filesystem::path& path, const Graph& graph, nn::Metadata metadata);

/// Returns the graph in a file that has one. Errors say what is wrong; the caller adds the path.
Graph graph_in(const nn::TensorFile& file);

}  // namespace linnet::deploy
