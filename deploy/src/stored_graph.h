#pragma once

#include <linnet/graph.h>
#include <linnet/safetensors.h>

// A graph as the tensors and metadata of a safetensors file. docs/formats.md specifies it.
namespace linnet::deploy {

inline constexpr const char* kGraphKey = "linnet.graph";

/// As `save_graph`, with more metadata.
void write_graph(const std::filesystem::path& path, const Graph& graph, nn::Metadata metadata);

}  // namespace linnet::deploy
