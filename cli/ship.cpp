#include <linnet/shipping.h>

#include <filesystem>

#include "commands.h"
#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

void check_destination(const ModelArguments& model, const std::filesystem::path& out) {
  std::error_code missing;
  if (std::filesystem::equivalent(model.weights, out, missing)) {
    throw Error("--out is the file of --weights, which would be lost");
  }
  if (std::filesystem::is_directory(out, missing))
    throw Error("--out is a folder, but must name a file");
  if (out.has_parent_path()) std::filesystem::create_directories(out.parent_path());
}

}  // namespace

int run_quantize(const ModelArguments& model, QuantizeArguments arguments, bool json) {
  const Classifier classifier = load_classifier(model);
  check_destination(model, arguments.out);
  ProgressBar bar;
  arguments.options.on_progress = [&](std::string_view stage, std::int64_t done,
                                      std::int64_t total) { bar.show_count(stage, done, total); };
  const QuantizeReport report =
      quantize(classifier, arguments.data, arguments.options, arguments.images);
  bar.clear();
  print_skipped(report.skipped);
  if (!report.before) print_note("Accuracy was not measured: " + printable(report.why_unscored));
  report.classifier.save(arguments.out);
  print_quantization(
      report, arguments.out,
      {std::filesystem::file_size(model.weights), std::filesystem::file_size(arguments.out)}, json);
  return 0;
}

int run_export(const ModelArguments& model, const ExportArguments& arguments, bool json) {
  const Classifier classifier = load_classifier(model).captured();
  check_destination(model, arguments.out);
  export_onnx(arguments.out, classifier, arguments.options);
  print_export(arguments, classifier.graph(), json);
  return 0;
}

}  // namespace linnet::cli
