#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/loader.h>
#include <linnet/reduction.h>
#include <linnet/session.h>
#include <linnet/shipping.h>

#include "core/src/check.h"

namespace linnet {
namespace {

/// The folder's training images. Calibration needs no labels, so a folder that could not have
/// trained this model gives all its images instead.
data::Splits calibration_images(const std::filesystem::path& folder, const ModelInfo& info,
                                const EvaluateOptions& progress) {
  try {
    return data::open(folder, {.preprocessing = info.preprocessing,
                               .augment = data::Augment::None,
                               .split = info.split,
                               .cache_bytes = 0,
                               .on_progress = progress.on_progress});
  } catch (const Error&) {
    if (!std::filesystem::is_directory(folder)) throw;
    const std::vector<std::filesystem::path> files = data::find_images(folder);
    if (files.empty()) throw;
    return {data::Dataset({.classes = {""},
                           .labels = std::vector<std::int64_t>(files.size()),
                           .read = [files](std::int64_t i) { return data::read_image(files[i]); },
                           .names = {files.begin(), files.end()},
                           .cache_bytes = 0})};
  }
}

}  // namespace

QuantizeReport quantize(const Classifier& classifier, const std::filesystem::path& folder,
                        const deploy::QuantizeOptions& options, std::int64_t images) {
  if (images < 1) fail("quantize: it needs at least one image, not {}", images);
  const Classifier original = classifier.captured();
  if (original.graph().is_quantized()) fail("quantize: the model is already in int8");
  const auto stage = [&](std::string_view name) {
    return EvaluateOptions{[&options, name](std::int64_t done, std::int64_t total) {
      if (options.on_progress) options.on_progress(name, done, total);
    }};
  };

  const data::Splits splits = calibration_images(folder, original.info(), stage("Reading images"));
  data::Loader loader(splits.train.with(original.info().preprocessing),
                      {.batch_size = images, .shuffle = true, .seed = 0});
  const Tensor samples = loader.begin()->images;
  const deploy::Quantized details = deploy::quantize(original.graph(), samples, options);
  QuantizeReport report = {{details.graph, original.info()}, details, samples.size(0)};
  report.skipped = splits.skipped;
  report.skipped.insert(report.skipped.end(), loader.skipped().begin(), loader.skipped().end());

  const Tensor kept =
      argmax(original.network()(samples), 1) == argmax(report.classifier.network()(samples), 1);
  report.agreement = mean(kept.to(DType::Float64)).item<double>();
  try {
    report.before = original.evaluate(folder, stage("Scoring float32"));
  } catch (const Error& error) {
    report.why_unscored = error.what();
    return report;
  }
  report.after = report.classifier.evaluate(folder, stage("Scoring int8"));
  return report;
}

void export_onnx(const std::filesystem::path& path, const Classifier& classifier,
                 deploy::OnnxOptions options) {
  options.classes = classifier.info().classes;
  options.preprocessing = classifier.info().preprocessing;
  deploy::export_onnx(path, classifier.graph(), options);
}

}  // namespace linnet
