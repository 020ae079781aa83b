#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/loader.h>
#include <linnet/reduction.h>
#include <linnet/session.h>
#include <linnet/shipping.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/tasks/common.h"
#include "vision/train/internal/as_trained.h"

namespace linnet {
namespace {

constexpr double kMostScoreLost = 0.05;
/// At this level, the least loss that counts is four images with none gained.
constexpr double kSignificance = 0.1;
constexpr std::int64_t kMostCalibrationOutputs = std::int64_t{1} << 24;
constexpr std::int64_t kMostCalibrationValues = std::int64_t{1} << 28;

/// The folder's training images. Calibration needs no labels, so a folder that could not have
/// trained this model gives all its images instead, with each subfolder as a class.
data::Splits calibration_images(const std::filesystem::path& folder, const Predictor& predictor,
                                const EvaluateOptions& options) {
  try {
    data::OpenOptions open = as_trained(predictor, options);
    open.cache_bytes = 0;
    return data::open(folder, open);
  } catch (const Error&) {
    if (!std::filesystem::is_directory(folder)) throw;
    const std::vector<std::filesystem::path> files = data::find_images(folder);
    if (files.empty()) throw;
    const data::Pages pages = as_trained(predictor, options).targets.pages;
    data::Source source{.cache_bytes = 0};
    std::vector<data::StoredImage> images;
    std::map<std::string, std::int64_t> labels;
    for (const std::filesystem::path& file : files) {
      const std::string name = *file.parent_path().lexically_relative(folder).begin();
      const auto [label, is_new] = labels.emplace(name, labels.size());
      if (is_new) source.classes.push_back(name);
      for (const data::StoredImage& image : data::images_in(file, pages)) {
        images.push_back(image);
        source.names.push_back(image.name);
        source.labels.push_back(label->second);
      }
    }
    source.read = [images = std::move(images)](std::int64_t i) { return images[i].read(); };
    return {data::Dataset(std::move(source))};
  }
}

/// `images` of them, or one of each class if that is more and fits in memory. The classes take
/// turns, so a rare one repeats its images and weighs as much as any other.
data::Dataset of_every_class(const data::Dataset& dataset, std::int64_t images) {
  std::vector<std::vector<std::int64_t>> members(dataset.classes().size() + 1);
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const std::vector<std::int64_t> own = dataset.classes_in(i);
    for (const std::int64_t label : own) members[label].push_back(i);
    if (own.empty()) members.back().push_back(i);
  }
  std::erase_if(members, [](const auto& indices) { return indices.empty(); });
  for (std::vector<std::int64_t>& indices : members) {
    std::ranges::sort(indices, {}, [](std::int64_t i) { return Generator(0, i).bits(); });
  }
  const std::int64_t classes = std::ssize(members);
  const data::Preprocessing& input = dataset.preprocessing();
  const std::int64_t values = input.size.height * input.size.width * input.channels;
  const std::int64_t fit = kMostCalibrationValues / std::max<std::int64_t>(values, 1);
  std::vector<std::int64_t> chosen(
      std::min(std::max(images, std::min(classes, fit)), dataset.size()));
  for (std::int64_t n = 0; n < std::ssize(chosen); ++n) {
    const std::vector<std::int64_t>& indices = members[n % classes];
    chosen[n] = indices[n / classes % std::ssize(indices)];
  }
  return dataset.subset(chosen);
}

/// None for images that have none of the model's classes, and so no labels.
std::vector<data::Finding> classes_missed(const data::Dataset& chosen,
                                          std::vector<std::string> classes) {
  std::vector<std::string> seen;
  for (std::int64_t i = 0; i < chosen.size(); ++i) {
    for (const std::int64_t label : chosen.classes_in(i)) seen.push_back(chosen.classes()[label]);
  }
  const data::ClassIndex index(seen);
  if (std::erase_if(classes, [&](const auto& name) { return index.find(name).has_value(); }) == 0 ||
      classes.empty()) {
    return {};
  }
  return {{"int8_calibration",
           "calibration saw no training image of these classes: " + data::list_of(classes)}};
}

/// Whether int8 does worse on a class in more images than chance explains. Rounding moves images
/// that are near a boundary either way, so this is a sign test on those whose result changed.
bool loses_beyond_chance(const QuantizedPredictor& report, std::size_t label) {
  const Task& task = *report.predictor.task();
  const std::vector<ImageScore>& in_int8 = report.after->images;
  std::int64_t worse = 0;
  std::int64_t better = 0;
  for (const ImageScore& before : report.before->images) {
    const auto after = std::ranges::lower_bound(in_int8, before.index, {}, &ImageScore::index);
    if (after == in_int8.end() || after->index != before.index) continue;
    const double gain = task.class_gain(before, *after, label, report.before->thresholds);
    worse += gain < 0 ? 1 : 0;
    better += gain > 0 ? 1 : 0;
  }
  return sign_test(worse, better) < kSignificance;
}

void compare_classes(QuantizedPredictor& report) {
  const std::vector<ClassScores>& before = report.before->per_class;
  const auto first = [](const ClassScores& each) { return each.metrics.at(0).value; };
  const auto lost = [&](std::size_t label) {
    return first(before[label]) - first(report.after->per_class[label]);
  };
  std::vector<std::size_t> labels;
  for (std::size_t label = 0; label < before.size(); ++label) {
    if (before[label].images > 0 && !std::isnan(lost(label))) labels.push_back(label);
  }
  if (labels.empty()) return;
  std::ranges::stable_sort(labels, std::greater(), lost);
  report.worst_class = labels[0];
  std::vector<std::string> losses;
  for (const std::size_t label : labels) {
    if (lost(label) <= kMostScoreLost + 1e-9) break;
    if (!loses_beyond_chance(report, label)) continue;
    losses.push_back(fmt::format(
        "'{}' from {:.1f}% to {:.1f}% of {} images", before[label].name, 100 * first(before[label]),
        100 * first(report.after->per_class[label]), before[label].images));
  }
  if (losses.empty()) return;
  const std::string& metric = before[0].metrics[0].name;
  report.findings.push_back(
      {"int8_" + metric, fmt::format("int8 loses more than 5 points of {}: {}. Try a lower "
                                     "--tolerance with a higher --max-float-share",
                                     metric, data::list_of(losses, 5))});
}

/// Where the images for calibration come from, and how a model is scored before and after.
struct QuantizeData {
  std::function<data::Splits(const Predictor&, const EvaluateOptions&)> open;
  std::function<TaskScores(const Predictor&, const EvaluateOptions&)> score;
};

QuantizedPredictor quantize_on(const QuantizeData& source, const Predictor& predictor,
                               deploy::QuantizeOptions options, std::int64_t images,
                               const EvaluateOptions& scoring) {
  if (images < 1) fail("quantize: it needs at least one image, not {}", images);
  const Predictor original = predictor.captured();
  options.softmax_outputs = predictor.task()->output_kind() == deploy::OutputKind::Classes &&
                            original.graph().output_shape().size() == 2;
  if (original.graph().is_quantized()) fail("quantize: the model is already in int8");
  const auto stage = [&](std::string_view name) {
    EvaluateOptions staged = scoring;
    staged.on_progress = [&, name](std::int64_t done, std::int64_t total) {
      if (options.on_progress) options.on_progress(name, done, total);
      if (scoring.on_progress) scoring.on_progress(done, total);
    };
    return staged;
  };

  if (const Shape output = original.graph().output_shape(); output.size() > 2) {
    const std::int64_t values =
        std::reduce(output.begin(), output.end(), std::int64_t{1}, std::multiplies());
    images = std::min(images, std::max<std::int64_t>(16, kMostCalibrationOutputs / values));
  }
  const data::Splits splits = source.open(original, stage("Reading images"));
  const data::Dataset chosen =
      of_every_class(splits.train.with(original.info().preprocessing), images);
  data::Loader loader(chosen, {.batch_size = chosen.size(), .shuffle = true, .seed = 0});
  const data::Batch batch = *loader.begin();
  std::vector<Tensor> samples = batch.inputs;
  samples.insert(samples.begin(), batch.images);
  if (samples.size() != 1 + original.info().inputs.size()) {
    fail(
        "quantize: the model takes {} inputs beside the image, but the data has {}. Give a "
        "dataset whose samples have them",
        original.info().inputs.size(), batch.inputs.size());
  }
  const deploy::Quantized details = deploy::quantize(original.graph(), samples, options);
  QuantizedPredictor report = {
      {details.graph, original.info(), original.task()}, details, batch.images.size(0)};
  report.findings = classes_missed(chosen, original.info().classes);
  report.skipped = splits.skipped;
  report.skipped.insert(report.skipped.end(), loader.skipped().begin(), loader.skipped().end());

  const Tensor kept = argmax(original.network()(samples)[0], 1) ==
                      argmax(report.predictor.network()(samples)[0], 1);
  report.agreement = mean(kept.to(DType::Float64)).item<double>();
  try {
    report.before = source.score(original, stage("Scoring float32"));
  } catch (const Error& error) {
    report.why_unscored = error.what();
    report.findings.push_back(
        {"int8_unscored", "accuracy was not measured: " + report.why_unscored});
    return report;
  }
  report.after = source.score(report.predictor, stage("Scoring int8"));
  report.findings.insert(report.findings.end(), report.before->findings.begin(),
                         report.before->findings.end());
  compare_classes(report);
  return report;
}

}  // namespace

QuantizedPredictor quantize_predictor(const Predictor& predictor, const std::filesystem::path& path,
                                      const deploy::QuantizeOptions& options, std::int64_t images,
                                      const EvaluateOptions& scoring) {
  const QuantizeData source{
      [&](const Predictor& model, const auto& how) { return calibration_images(path, model, how); },
      [&](const Predictor& model, const auto& how) { return model.evaluate(path, how); }};
  return quantize_on(source, predictor, options, images, scoring);
}

QuantizedPredictor quantize_predictor(const Predictor& predictor, const data::Splits& splits,
                                      const deploy::QuantizeOptions& options, std::int64_t images,
                                      const EvaluateOptions& scoring) {
  const QuantizeData source{[&](const Predictor&, const auto&) { return splits; },
                            [&](const Predictor& model, const auto& how) {
                              return model.evaluate(splits.validation, how);
                            }};
  return quantize_on(source, predictor, options, images, scoring);
}

}  // namespace linnet
