#pragma once

#include <linnet/graph.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace linnet::deploy {

inline constexpr int kOnnxOpset = 14;

/// What the single output of a model of images is. Each has its classes on axis 1.
enum class OutputKind {
  Classes,  ///< Logits, of which a softmax makes probabilities.
  Tags,     ///< Logits, of which a sigmoid does.
  Values,   ///< Named "values", with or without the preprocessing.
};

struct OnnxOutput {
  std::string name = {};
  std::string value = {};  ///< From the builder.
  DType dtype = DType::Float32;
  Shape shape = {};  ///< With -1 for a size that is left open.
};

/// Writes ONNX operators after a graph, whose outputs are the builder's inputs. What it returns
/// become the model's outputs.
using OnnxPostprocess = std::function<std::vector<OnnxOutput>(OnnxBuilder& onnx)>;

struct OnnxOptions {
  std::int64_t batch_size = 0;  ///< 0 leaves the axis free, under the name "batch".
  /// Takes uint8 [N, H, W, C] named "image", and gives "probabilities". Otherwise it takes the
  /// graph's own "input", and gives "logits" if there is an `input_scale`, or else "output".
  bool embed_preprocessing = false;
  std::vector<std::string> classes = {};  ///< The names to record in the metadata.
  /// For each channel, the graph's input is a pixel's byte * `input_scale` + `input_shift`.
  std::vector<float> input_scale = {};
  std::vector<float> input_shift = {};
  /// Leaves the "height" and "width" of images open. An `upsample` to a given size then follows
  /// the latest image before it that had that size. An op that needs the size is an Error.
  bool dynamic_size = false;
  OutputKind output_kind = OutputKind::Classes;
  /// If given, an output [N, classes] becomes output * scale + shift.
  std::vector<double> output_scale = {};
  std::vector<double> output_shift = {};
  std::map<std::string, std::string> metadata = {};  ///< Further entries to record.
  OnnxPostprocess postprocess = {};
};

/// Writes the graph as ONNX, and returns the names of its outputs. Several inputs or outputs are
/// named "input_0", "output_0" and so on. Replaces the file in one step. Int8 layers are written
/// between QuantizeLinear and DequantizeLinear pairs. A build without the ONNX library throws.
std::vector<std::string> export_onnx(const std::filesystem::path& path, const Graph& graph,
                                     const OnnxOptions& options = {});

}  // namespace linnet::deploy
