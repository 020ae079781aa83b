#pragma once

#include <linnet/graph.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace linnet::deploy {

/// The version of the ONNX operator set that exported models use.
inline constexpr int kOnnxOpset = 14;

/// The meaning of the single output of an image model, which has its classes on axis 1.
enum class OutputKind {
  Classes,  ///< The output holds logits, of which a softmax makes probabilities.
  Tags,     ///< The output holds multi-label logits, of which a sigmoid makes probabilities.
  Values,   ///< The output holds regression values, and is always named "values".
};

/// One output of an exported model, as an `OnnxPostprocess` declares it.
struct OnnxOutput {
  std::string name = {};         ///< The name of the output in the exported model.
  std::string value = {};        ///< The name of the value that the `OnnxBuilder` returned for it.
  DType dtype = DType::Float32;  ///< The dtype of that value.
  Shape shape = {};              ///< The shape of that value, with -1 for a dynamic size.
};

/// A function that adds ONNX operators after a graph, whose outputs are the builder's inputs. What
/// it returns becomes the exported model's outputs.
using OnnxPostprocess = std::function<std::vector<OnnxOutput>(OnnxBuilder& onnx)>;

/// The options of `export_onnx`.
struct OnnxOptions {
  /// The fixed size of the batch axis. 0 leaves it dynamic, under the name "batch".
  std::int64_t batch_size = 0;
  /// Whether the model takes uint8 images [N, H, W, C] named "image", and gives "probabilities".
  /// Otherwise it takes the graph's own "input", and gives "logits" if there is an `input_scale`,
  /// or else "output".
  bool embed_preprocessing = false;
  std::vector<std::string> classes = {};  ///< The class names to record in the metadata.
  /// The factor for each channel in the preprocessing, input = byte * `input_scale` +
  /// `input_shift`.
  std::vector<float> input_scale = {};
  /// The offset for each channel in the preprocessing, input = byte * `input_scale` +
  /// `input_shift`.
  std::vector<float> input_shift = {};
  /// Whether the "height" and "width" of images are dynamic. An `upsample` to a given size then
  /// follows the latest image before it that had that size. An op that needs a fixed size throws.
  bool dynamic_size = false;
  /// The meaning of the output, which decides its name and what `embed_preprocessing` applies to
  /// it.
  OutputKind output_kind = OutputKind::Classes;
  /// An optional factor for each column of an output [N, K], which becomes output * `output_scale`
  /// + `output_shift`.
  std::vector<double> output_scale = {};
  /// The offset for each column of an output [N, K], given together with `output_scale`.
  std::vector<double> output_shift = {};
  std::map<std::string, std::string> metadata = {};  ///< Further metadata to record in the model.
  /// An optional function that adds operators after the graph, such as non-maximum suppression.
  OnnxPostprocess postprocess = {};
};

/// Writes the graph as ONNX, and returns the names of its outputs. Several inputs or outputs are
/// named "input_0", "output_0" and so on. The file is replaced atomically. Int8 layers are written
/// between QuantizeLinear and DequantizeLinear pairs. A build without the ONNX library throws.
std::vector<std::string> export_onnx(const std::filesystem::path& path, const Graph& graph,
                                     const OnnxOptions& options = {});

}  // namespace linnet::deploy
