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
};

/// Calibrates on up to `images` of a folder's training images, or of any folder of images.
QuantizeReport quantize(const Classifier& classifier, const std::filesystem::path& folder,
                        const deploy::QuantizeOptions& options = {}, std::int64_t images = 256);

/// The classes and the preprocessing are the classifier's.
void export_onnx(const std::filesystem::path& path, const Classifier& classifier,
                 deploy::OnnxOptions options = {});

}  // namespace linnet
