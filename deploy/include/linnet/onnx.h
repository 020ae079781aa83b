#pragma once

#include <linnet/graph.h>
#include <linnet/preprocessing.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace linnet::deploy {

inline constexpr int kOnnxOpset = 14;

struct OnnxOptions {
  std::int64_t batch_size = 0;  ///< 0 leaves the axis free, under the name "batch".
  /// Takes uint8 [N, H, W, C] named "image", and gives "probabilities". Otherwise it takes the
  /// graph's own "input", and gives "logits" if there is a preprocessing, or else "output".
  bool embed_preprocessing = false;
  // Both go into the metadata.
  std::vector<std::string> classes = {};
  std::optional<data::Preprocessing> preprocessing = {};
};

/// Replaces the file in one step. Int8 layers are written between QuantizeLinear and
/// DequantizeLinear pairs. A build without the ONNX library throws.
void export_onnx(const std::filesystem::path& path, const Graph& graph,
                 const OnnxOptions& options = {});

}  // namespace linnet::deploy
