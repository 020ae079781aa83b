#include <fmt/format.h>
#include <linnet/classifier.h>

#include <set>

#include "box_files.h"
#include "commands.h"
#include "input_images.h"
#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

namespace fs = std::filesystem;

/// Writes the files of each prediction.
class PredictionWriter {
 public:
  /// Gives the images their stems, and refuses at once if any of their files may not be written.
  PredictionWriter(const Predictor& predictor, const PredictArguments& arguments,
                   std::vector<InputImage>& images, data::OutputFiles output)
      : info_(predictor.info()),
        folder_(arguments.out.empty() ? "predictions" : arguments.out),
        has_masks_(predictor.task()->target_kind() == data::TargetKind::Mask),
        draws_(has_masks_ || !arguments.out.empty()),
        output_(std::move(output)) {
    if (arguments.format == "yolo") box_files_ = yolo_files(folder_, info_.classes, images);
    if (arguments.format == "coco") {
      box_files_ = coco_files(folder_, info_.classes, images, arguments.annotations);
    }
    if (!draws_ && !box_files_) return;
    assign_stems(images);
    output_.protect(arguments.annotations);
    for (const InputImage& image : images) output_.protect(image.path);
    for (const InputImage& image : images) {
      const PredictionFiles files = files_of(image);
      if (has_masks_) output_.check(files.mask);
      if (draws_) output_.check(files.overlay);
    }
    if (!box_files_) return;
    for (const fs::path& file : box_files_->files(images)) output_.check(file);
  }

  PredictionFiles write(const InputImage& input, const data::Image& image,
                        const TaskPrediction& prediction) {
    PredictionFiles files = files_of(input);
    if (input.is_repeat) return files;
    has_written_ = true;
    if (box_files_) box_files_->add(input, image.size(), prediction.boxes, output_);
    if (has_masks_) output_.write(files.mask, data::encode_mask(prediction.mask, info_.targets));
    if (!draws_) return files;
    constexpr std::int64_t kLongestJpegSide = 65500;
    const data::Image drawn = has_masks_ ? overlay(image, prediction.mask)
                                         : data::draw_boxes(image, prediction.boxes, info_.classes);
    output_.write(files.overlay, data::encode_jpeg(data::thumbnail(drawn, kLongestJpegSide)));
    return files;
  }

  void finish() {
    if (box_files_ && has_written_) box_files_->finish(output_);
  }

 private:
  PredictionFiles files_of(const InputImage& image) const {
    PredictionFiles files;
    if (has_masks_) files.mask = folder_ / (image.stem + ".mask.png");
    if (draws_) files.overlay = folder_ / (image.stem + ".overlay.jpg");
    return files;
  }

  const ModelInfo& info_;
  fs::path folder_;
  bool has_masks_;
  bool draws_;
  bool has_written_ = false;
  data::OutputFiles output_;
  std::unique_ptr<BoxFiles> box_files_;
};

/// Refuses each flag that would do nothing for this model.
void check_predict_flags(const Predictor& predictor, const PredictArguments& arguments) {
  using data::TargetKind;
  check_predict_options(arguments.options, predictor.info());
  const auto refuse = [&](const char* flag, const char* use) {
    throw Error(
        fmt::format("{} is for {}, but the model's task is {}", flag, use, predictor.info().task));
  };
  const TargetKind kind = predictor.task()->target_kind();
  if (arguments.top > 0 && kind != TargetKind::Label) refuse("--top", "classifiers");
  if (!arguments.format.empty() && kind != TargetKind::Boxes) refuse("--format", "boxes");
  if (!arguments.out.empty() && kind != TargetKind::Mask && kind != TargetKind::Boxes) {
    refuse("--out", "masks and boxes");
  }
  if (!arguments.format.empty() && arguments.pages == data::Pages::Images) {
    throw Error("label files cannot name a page, so --format does not go with --pages images");
  }
  if (!arguments.annotations.empty() && arguments.format != "coco") {
    throw Error("--annotations is for --format coco");
  }
}

}  // namespace

Predictor load_predictor(const ModelArguments& arguments) {
  LoadOptions options{.model = arguments.model};
  if (!arguments.labels.empty()) options.classes = read_labels(arguments.labels);
  Predictor predictor = Predictor::load(arguments.weights, options);
  print_warnings(predictor.findings());
  return predictor;
}

int run_eval(const ModelArguments& model, const EvalArguments& arguments, bool json) {
  ProgressBar bar;
  const auto show = [&](std::int64_t done, std::int64_t total) {
    bar.show_count("Evaluating", done, total);
  };
  const Predictor predictor = load_predictor(model);
  check_predict_options({.tiles = arguments.tiles}, predictor.info());
  const TaskScores scores = predictor.evaluate(arguments.data, {.on_progress = show,
                                                                .part = arguments.part,
                                                                .targets = arguments.targets,
                                                                .tiles = arguments.tiles});
  bar.clear();
  print_skipped(scores.skipped);
  print_warnings(scores.findings);
  print_scores(predictor, scores, arguments, json);
  return 0;
}

int run_predict(const ModelArguments& model, const PredictArguments& arguments, bool json) {
  const Predictor predictor = load_predictor(model);
  check_predict_flags(predictor, arguments);
  const data::TargetKind kind = predictor.task()->target_kind();
  std::vector<InputImage> images = find_input_images(
      arguments.inputs, kind == data::TargetKind::Mask || kind == data::TargetKind::Boxes,
      data::merge({.pages = arguments.pages}, predictor.info().targets).pages);
  PredictionWriter writer(predictor, arguments, images, output_for(model, arguments.overwrite));

  int status = 0;
  std::vector<bool> has_readable(arguments.inputs.size());
  std::set<std::string> warned;
  for (const InputImage& input : images) {
    const std::string& path = input.stored.name;
    data::Image image;
    TaskPrediction prediction;
    try {
      image = input.stored.read();
    } catch (const Error& error) {
      print_note(std::string("Skipped: ") + error.what());
      continue;
    }
    has_readable[input.argument] = true;
    try {
      prediction = predictor.predict(image, arguments.options);
    } catch (const Error& error) {
      print_error(printable(path) + ": " + error.what());
      status = 1;
      continue;
    }
    for (const std::string& warning : prediction.warnings) {
      if (!warned.insert(warning).second) continue;
      print_warnings(std::vector<data::Finding>{
          {"large_images", fmt::format("{}. The first such image is {}", warning, path)}});
    }
    print_prediction(path, predictor, prediction, writer.write(input, image, prediction),
                     arguments.top, json);
  }
  for (std::size_t argument = 0; argument < has_readable.size(); ++argument) {
    if (has_readable[argument]) continue;
    print_error("no readable image at " + printable(arguments.inputs[argument]));
    status = 1;
  }
  writer.finish();
  return status;
}

}  // namespace linnet::cli
