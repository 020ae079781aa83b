#pragma once

#include <linnet/classifier.h>
#include <linnet/onnx.h>
#include <linnet/quantize.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// What `linnet quantize` and `linnet export` do.
namespace linnet {

/// An int8 model, and what rounding has cost it.
struct QuantizedPredictor {
  Predictor predictor;  ///< In int8.
  deploy::Quantized details;
  std::int64_t calibration_images = 0;
  double agreement = 0;  ///< The share of those, or of their pixels, whose largest output stays so.
  std::optional<TaskScores> before = {};
  std::optional<TaskScores> after = {};
  std::string why_unscored = {};
  std::vector<data::Skipped> skipped = {};
  std::optional<std::int64_t> worst_class = {};  ///< The one whose first metric fell most.
  std::vector<data::Finding> findings = {};
};

/// What `quantize` gives for a classifier.
struct QuantizeReport : QuantizedPredictor {
  Classifier classifier;  ///< The `predictor`, as a `Classifier`.
};

/// Quantises a trained model of any task to int8. It calibrates on up to `images` of a folder's or
/// table's training images, or of any folder of images. The classes take turns, and each gives at
/// least one.
QuantizedPredictor quantize_predictor(const Predictor& predictor, const std::filesystem::path& path,
                                      const deploy::QuantizeOptions& options = {},
                                      std::int64_t images = 256,
                                      const EvaluateOptions& scoring = {});
/// Quantises a model on a program's own data, such as `Trainer::data()`. It calibrates on the
/// training samples, and scores the validation samples.
QuantizedPredictor quantize_predictor(const Predictor& predictor, const data::Splits& splits,
                                      const deploy::QuantizeOptions& options = {},
                                      std::int64_t images = 256,
                                      const EvaluateOptions& scoring = {});
/// Does what `quantize_predictor` does, for a classifier.
inline QuantizeReport quantize(const Classifier& classifier, const std::filesystem::path& path,
                               const deploy::QuantizeOptions& options = {},
                               std::int64_t images = 256, const EvaluateOptions& scoring = {}) {
  const QuantizedPredictor result = quantize_predictor(classifier, path, options, images, scoring);
  return {result, Classifier(result.predictor)};
}

/// Writes a model of any task as ONNX, with its classes and preprocessing, and returns the names of
/// the outputs.
std::vector<std::string> export_onnx(const std::filesystem::path& path, const Predictor& predictor,
                                     deploy::OnnxOptions options = {});
/// Another name for `export_onnx`.
inline void export_predictor(const std::filesystem::path& path, const Predictor& predictor,
                             const deploy::OnnxOptions& options = {}) {
  export_onnx(path, predictor, options);
}

/// For `OnnxOptions::postprocess`. The export then gives the K boxes of the whole batch that are
/// left after NMS: "boxes" [K, 4] in the input's pixels, "scores", "labels" and "image_indices".
deploy::OnnxPostprocess onnx_nms(const Predictor& detector, const PredictOptions& options = {});

}  // namespace linnet
