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

/// An int8 model, with measurements of what quantisation has cost it.
struct QuantizedPredictor {
  Predictor predictor;        ///< The quantised model.
  deploy::Quantized details;  ///< The quantised graph, with details of how its layers were treated.
  std::int64_t calibration_images = 0;  ///< The number of images that calibration used.
  /// The share of the calibration images, or of their pixels, whose largest output is the same in
  /// int8 as in float32.
  double agreement = 0;
  /// The float32 model's validation scores. It is empty if the data could not be scored.
  std::optional<TaskScores> before = {};
  /// The int8 model's validation scores. It is empty if the data could not be scored.
  std::optional<TaskScores> after = {};
  /// Why the data could not be scored, if `before` and `after` are empty.
  std::string why_unscored = {};
  std::vector<data::Skipped> skipped = {};  ///< The files that could not be read for calibration.
  /// The index of the class whose first metric fell most, if any class was scored.
  std::optional<std::int64_t> worst_class = {};
  /// Warnings, such as that a class lost more than 5 points or had no calibration image.
  std::vector<data::Finding> findings = {};
};

/// The result of `quantize` for a classifier.
struct QuantizeReport : QuantizedPredictor {
  Classifier classifier;  ///< The quantised model of `predictor`, as a `Classifier`.
};

/// Quantises a trained model of any task to int8, and scores it before and after. It calibrates on
/// about `images` of a folder's or table's training images, or of any folder of images. Each class
/// gives equally many, and at least one if memory allows.
QuantizedPredictor quantize_predictor(const Predictor& predictor, const std::filesystem::path& path,
                                      const deploy::QuantizeOptions& options = {},
                                      std::int64_t images = 256,
                                      const EvaluateOptions& scoring = {});
/// Quantises a trained model to int8 with data that is already open, such as `Trainer::data()`. It
/// calibrates on about `images` training samples, and scores the validation set before and after.
QuantizedPredictor quantize_predictor(const Predictor& predictor, const data::Splits& splits,
                                      const deploy::QuantizeOptions& options = {},
                                      std::int64_t images = 256,
                                      const EvaluateOptions& scoring = {});
/// Quantises a classifier to int8 as `quantize_predictor` does, and gives the result as a
/// `Classifier` too.
inline QuantizeReport quantize(const Classifier& classifier, const std::filesystem::path& path,
                               const deploy::QuantizeOptions& options = {},
                               std::int64_t images = 256, const EvaluateOptions& scoring = {}) {
  const QuantizedPredictor result = quantize_predictor(classifier, path, options, images, scoring);
  return {result, Classifier(result.predictor)};
}

/// Writes a trained model of any task as an ONNX file, with its classes and preprocessing in the
/// metadata. It returns the names of the outputs.
std::vector<std::string> export_onnx(const std::filesystem::path& path, const Predictor& predictor,
                                     deploy::OnnxOptions options = {});
/// Writes a trained model as an ONNX file. It is another name for `export_onnx`.
inline void export_predictor(const std::filesystem::path& path, const Predictor& predictor,
                             const deploy::OnnxOptions& options = {}) {
  export_onnx(path, predictor, options);
}

/// Returns an `OnnxOptions::postprocess` that adds box decoding and non-maximum suppression to a
/// detector's export. The outputs then hold the K boxes of the whole batch: "boxes" [K, 4] as left,
/// top, right and bottom in the input's pixels, and "scores", "labels" and "image_indices", each
/// [K].
deploy::OnnxPostprocess onnx_nms(const Predictor& detector, const PredictOptions& options = {});

}  // namespace linnet
