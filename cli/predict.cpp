#include <fmt/format.h>
#include <linnet/classifier.h>

#include <set>

#include "box_files.h"
#include "commands.h"
#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

namespace fs = std::filesystem;

/// Writes the files of each prediction, under names that no other image of this call has.
class PredictionWriter {
 public:
  PredictionWriter(const Predictor& predictor, const PredictArguments& arguments)
      : classes_(predictor.info().classes),
        folder_(arguments.out.empty() ? "predictions" : arguments.out),
        draws_boxes_(predictor.task()->target_kind() == data::TargetKind::Boxes &&
                     !arguments.out.empty()) {
    if (!arguments.format.empty()) box_files_.emplace(folder_, arguments.format, classes_);
  }

  /// `name` is the image's path within the folder that was given.
  PredictionFiles write(const fs::path& name, const data::Image& image,
                        const TaskPrediction& prediction) {
    const bool has_mask = prediction.mask.channels() > 0;
    if (!has_mask && !draws_boxes_ && !box_files_) return {};
    const std::string stem = fs::path(name).replace_extension().string();
    std::string unique = stem;
    for (int copy = 2; !used_.insert(unique).second; ++copy)
      unique = fmt::format("{}-{}", stem, copy);
    if (box_files_) box_files_->add(name, unique, image.size(), prediction.boxes);
    if (!has_mask && !draws_boxes_) return {};

    fs::create_directories((folder_ / name).parent_path());
    PredictionFiles files{.overlay = folder_ / (unique + ".overlay.jpg")};
    if (has_mask) data::write_image(files.mask = folder_ / (unique + ".mask.png"), prediction.mask);
    constexpr std::int64_t kLongestJpegSide = 65500;
    const data::Image drawn = has_mask ? overlay(image, prediction.mask)
                                       : data::draw_boxes(image, prediction.boxes, classes_);
    data::write_image(files.overlay, data::thumbnail(drawn, kLongestJpegSide));
    return files;
  }

  void finish() {
    if (box_files_) box_files_->finish();
  }

  /// So that a second call on a folder that holds the output does not take it for input.
  static bool is_output(const fs::path& path) {
    return path.string().ends_with(".mask.png") || path.string().ends_with(".overlay.jpg");
  }

 private:
  std::vector<std::string> classes_;
  fs::path folder_;
  bool draws_boxes_;
  std::optional<BoxFiles> box_files_;
  std::set<std::string> used_;
};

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
  const TaskScores scores = predictor.evaluate(
      arguments.data, {.on_progress = show, .part = arguments.part, .targets = arguments.targets});
  bar.clear();
  print_skipped(scores.skipped);
  print_warnings(scores.findings);
  print_scores(predictor, scores, arguments, json);
  return 0;
}

int run_predict(const ModelArguments& model, const PredictArguments& arguments, bool json) {
  Predictor predictor = load_predictor(model);
  const data::TargetKind kind = predictor.task()->target_kind();
  const bool draws = kind == data::TargetKind::Mask || kind == data::TargetKind::Boxes;
  // Many tiles repay the capture.
  if (kind == data::TargetKind::Mask) predictor = predictor.captured();
  if (arguments.options.threshold && !draws && kind != data::TargetKind::Tags) {
    throw Error("--threshold is for tags, masks and boxes, but the model's task is " +
                predictor.info().task);
  }
  if (!arguments.format.empty() && kind != data::TargetKind::Boxes) {
    throw Error("--format is for boxes, but the model's task is " + predictor.info().task);
  }
  PredictionWriter writer(predictor, arguments);
  int status = 0;
  for (const std::string& input : arguments.inputs) {
    bool any_readable = false;
    for (const std::filesystem::path& path : data::find_images(input)) {
      if (draws && path != input && PredictionWriter::is_output(path)) continue;
      data::Image image;
      try {
        image = data::read_image(path);
      } catch (const Error& error) {
        print_note(std::string("Skipped: ") + error.what());
        continue;
      }
      const TaskPrediction prediction = predictor.predict(image, arguments.options);
      const fs::path name = path == input ? path.filename() : path.lexically_relative(input);
      print_prediction(path.string(), predictor, prediction, writer.write(name, image, prediction),
                       arguments.top, json);
      any_readable = true;
    }
    if (!any_readable) {
      print_error("no readable image at " + printable(input));
      status = 1;
    }
  }
  writer.finish();
  return status;
}

}  // namespace linnet::cli
