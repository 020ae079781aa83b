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

struct QuantizeReport {
  Classifier classifier;  ///< In int8.
  deploy::Quantized details;
  std::int64_t calibration_images = 0;
  double agreement = 0;  ///< The share of those that keep their class.
  /// On the held-out images, if the folder has some in the model's classes.
  std::optional<Evaluation> before = {};
  std::optional<Evaluation> after = {};
  std::string why_unscored = {};
  std::vector<data::Skipped> skipped = {};
  std::optional<std::int64_t> worst_class = {};  ///< The one whose recall fell most.
  std::vector<data::Finding> findings = {};
};

/// The same for any task.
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

/// Calibrates on up to `images` of a folder's or table's training images, or of any folder of
/// images. The classes take turns, and each gives at least one.
QuantizeReport quantize(const Classifier& classifier, const std::filesystem::path& folder,
                        const deploy::QuantizeOptions& options = {}, std::int64_t images = 256,
                        const EvaluateOptions& scoring = {});
QuantizedPredictor quantize_predictor(const Predictor& predictor, const std::filesystem::path& path,
                                      deploy::QuantizeOptions options = {},
                                      std::int64_t images = 256,
                                      const EvaluateOptions& scoring = {});

/// The classes, the preprocessing and what the output means are the model's.
void export_onnx(const std::filesystem::path& path, const Classifier& classifier,
                 deploy::OnnxOptions options = {});
void export_predictor(const std::filesystem::path& path, const Predictor& predictor,
                      deploy::OnnxOptions options = {});

/// For `OnnxOptions::postprocess`. The export then gives the K boxes of the whole batch that are
/// left after NMS: "boxes" [K, 4] in the input's pixels, "scores", "labels" and "image_indices".
deploy::OnnxPostprocess onnx_nms(const Predictor& detector, const PredictOptions& options = {});

}  // namespace linnet
