#include <fmt/format.h>
#include <linnet/classifier.h>

#include <set>

#include "commands.h"
#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

/// Writes the files of each prediction.
class PredictionFiles {
 public:
  /// Gives the images their stems, and refuses at once if any of their files may not be written.
  PredictionFiles(const Predictor& predictor, const WriteOptions& options,
                  std::vector<InputImage>& images, data::OutputFiles output)
      : writers_(predictor.task()->presenter().writers(predictor, options, images)),
        output_(std::move(output)) {
    if (writers_.empty()) return;
    assign_stems(images);
    output_.protect(options.annotations);
    for (const InputImage& image : images) output_.protect(image.path);
    for (const auto& writer : writers_) {
      for (const std::filesystem::path& file : writer->files(images)) output_.check(file);
    }
  }

  /// Returns the files to tell the user of.
  std::map<std::string, std::string> write(const InputImage& input, const data::Image& image,
                                           const Prediction& prediction) {
    has_written_ = true;
    std::map<std::string, std::string> files;
    for (const auto& writer : writers_) {
      if (!input.is_repeat) writer->add(input, image, prediction, output_);
      files.merge(writer->reported_files(input));
    }
    return files;
  }

  void finish() {
    if (!has_written_) return;
    for (const auto& writer : writers_) {
      if (const std::string note = writer->finish(output_); !note.empty()) print_note(note);
    }
  }

 private:
  std::vector<std::unique_ptr<PredictionWriter>> writers_;
  data::OutputFiles output_;
  bool has_written_ = false;
};

void print_prediction(const std::string& path, Description description,
                      const std::map<std::string, std::string>& files, bool json) {
  Json object = {{"path", path}};
  for (const auto& [kind, file] : files) object[kind] = description.columns.emplace_back(file);
  json ? print_json(object, description.json) : print_line(path, description.columns);
}

/// Prints an image's rows, between its path and those of its files.
void print_rows(const std::string& path, const PredictionTable& table,
                const std::map<std::string, std::string>& files, bool with_header) {
  const auto print = [&](std::vector<TableCell> cells, bool is_header) {
    cells.insert(cells.begin(), is_header ? "path" : path);
    for (const auto& [kind, file] : files) cells.emplace_back(is_header ? kind : file);
    print_result("{}", csv_line(cells));
  };
  if (with_header) print({table.columns.begin(), table.columns.end()}, true);
  for (const std::vector<TableCell>& row : table.rows) print(row, false);
}

}  // namespace

std::filesystem::path locate_weights(const std::filesystem::path& weights,
                                     const std::string& model) {
  ProgressBar bar;
  return find_weights(fetch_weights(weights, showing_downloads(bar, model)));
}

LoadOptions load_options(const ModelArguments& arguments, bool names_imagenet) {
  LoadOptions options{.model = arguments.model};
  if (!arguments.labels.empty()) {
    options.classes = read_labels(arguments.labels);
  } else if (names_imagenet) {
    options.classes = fetch_class_names(arguments.weights, {arguments.model, print_note});
  }
  return options;
}

Predictor load_predictor(const ModelArguments& arguments, bool names_imagenet) {
  Predictor predictor = Predictor::load(arguments.weights, load_options(arguments, names_imagenet));
  print_warnings(predictor.findings());
  return predictor;
}

int run_eval(const ModelArguments& model, const EvalArguments& arguments, bool json) {
  ProgressBar bar;
  const auto show = [&](std::int64_t done, std::int64_t total) {
    bar.show_count("Evaluating", done, total);
  };
  const Predictor predictor = load_predictor(model);
  predictor.check_options({.tiles = arguments.tiles});
  EvaluateOptions options{.on_progress = show,
                          .part = arguments.part,
                          .targets = arguments.targets,
                          .tiles = arguments.tiles};
  data::OutputFiles output = output_for(model, arguments.overwrite);
  if (!arguments.out.empty()) {
    output.check(arguments.report());
    options.on_report = [&](const std::string& page) { output.write(arguments.report(), page); };
  }
  const TaskScores scores = predictor.evaluate(arguments.data, options);
  bar.clear();
  print_skipped(scores.skipped);
  print_warnings(scores.findings);
  print_scores(predictor, scores, arguments, json);
  return 0;
}

int run_predict(const ModelArguments& model, const PredictArguments& arguments, bool json) {
  const Predictor predictor = load_predictor(model, /*names_imagenet=*/true);
  predictor.check_options(arguments.options);
  const Presenter& presenter = predictor.task()->presenter();
  std::vector<InputImage> images =
      find_input_images(arguments.inputs, presenter.terms().is_drawn,
                        data::merge(arguments.format, predictor.info().targets).pages);
  PredictionFiles writer(predictor, arguments.files, images,
                         output_for(model, arguments.overwrite));

  int status = 0;
  bool is_first = true;
  std::vector<bool> has_readable(arguments.inputs.size());
  std::set<std::string> warned;
  predict_images(
      predictor, images, arguments.options,
      [&](const InputImage& input, const ImageResult& result) {
        const std::string& path = input.stored.name;
        const auto& [image, prediction, error] = result;
        if (image.channels() == 0) return print_note("Skipped: " + error);
        has_readable[input.argument] = true;
        if (!error.empty()) {
          status = 1;
          return print_error(printable(path) + ": " + error);
        }
        for (const std::string& warning : prediction.warnings) {
          if (!warned.insert(warning).second) continue;
          print_warnings(std::vector<data::Finding>{
              {"large_images", fmt::format("{}. The first such image is {}", warning, path)}});
        }
        const std::map files = writer.write(input, image, prediction);
        if (arguments.csv) {
          print_rows(path, presenter.tabulate(prediction, predictor.info()), files,
                     std::exchange(is_first, false));
        } else {
          print_prediction(path, presenter.describe(prediction, predictor.info()), files, json);
        }
      });
  for (std::size_t argument = 0; argument < has_readable.size(); ++argument) {
    if (has_readable[argument]) continue;
    print_error("no readable image at " + printable(arguments.inputs[argument]));
    status = 1;
  }
  writer.finish();
  return status;
}

}  // namespace linnet::cli
