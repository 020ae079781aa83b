#include <linnet/shipping.h>

#include "core/internal/check.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/input.h"
#include "vision/image/internal/preprocessing_json.h"

namespace linnet {
namespace {

/// Adds what a reader who has no Linnet needs to resize an image as it does.
std::string spelled_out(const data::Preprocessing& preprocessing) {
  nlohmann::json json = preprocessing;
  json["antialias"] = true;
  json["resampler"] = "pillow";
  const data::Geometry geometry(preprocessing);
  if (geometry.resize == data::Resize::Pad) json["pad_value"] = 0;
  if (geometry.resize == data::Resize::Crop) {
    const Size2d least = data::least_before_crop(geometry);
    json["size_before_crop"] = {least.height, least.width};
  }
  return json.dump();
}

}  // namespace

std::vector<std::string> export_onnx(const std::filesystem::path& path, const Predictor& predictor,
                                     deploy::OnnxOptions options) {
  const ModelInfo& info = predictor.info();
  const deploy::Graph graph = predictor.graph();
  options.classes = info.classes;
  for (std::string& name : options.classes) name = data::to_utf8(name);
  const auto channels = static_cast<int>(graph.input_shape().at(1));
  const data::Normalisation by("export_onnx", info.preprocessing, channels);
  options.input_scale.assign(by.scale.begin(), by.scale.begin() + channels);
  options.input_shift.assign(by.shift.begin(), by.shift.begin() + channels);
  for (float& scale : options.input_scale) scale *= 1.F / 255;
  options.output_kind = predictor.task()->output_kind();
  options.output_scale = info.output_scale;
  options.output_shift = info.output_shift;
  if (const double temperature = info.confidence.temperature; temperature != 1 && temperature > 0) {
    options.output_scale.assign(info.classes.size(), 1 / temperature);
    options.output_shift.assign(info.classes.size(), 0);
    options.metadata["temperature"] = fmt::format("{}", temperature);
  }
  if (info.confidence.threshold > 0)
    options.metadata["unknown_threshold"] = fmt::format("{}", info.confidence.threshold);
  options.metadata["task"] = data::to_utf8(info.task);
  options.metadata["preprocessing"] = spelled_out(info.preprocessing);
  if (!info.thresholds.empty()) options.metadata["thresholds"] = fmt::format("{}", info.thresholds);
  return deploy::export_onnx(path, graph, options);
}

}  // namespace linnet
