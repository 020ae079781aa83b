#include <linnet/classifier.h>

#include "commands.h"
#include "results.h"
#include "terminal.h"

namespace linnet::cli {

Classifier load_classifier(const ModelArguments& arguments) {
  LoadOptions options{.model = arguments.model};
  if (!arguments.labels.empty()) options.classes = read_labels(arguments.labels);
  return Classifier::load(arguments.weights, options);
}

int run_eval(const ModelArguments& model, const std::string& folder, bool json) {
  ProgressBar bar;
  const Evaluation evaluation = load_classifier(model).evaluate(
      folder, {.on_progress = [&](std::int64_t done, std::int64_t total) {
        bar.show_count("Evaluating", done, total);
      }});
  bar.clear();
  print_skipped(evaluation.skipped);
  print_evaluation(evaluation, json);
  return 0;
}

int run_predict(const ModelArguments& model, const PredictArguments& arguments, bool json) {
  const Classifier classifier = load_classifier(model);
  int status = 0;
  for (const std::string& input : arguments.inputs) {
    bool any_readable = false;
    for (const std::filesystem::path& path : data::find_images(input)) {
      data::Image image;
      try {
        image = data::read_image(path);
      } catch (const Error& error) {
        print_note(std::string("Skipped: ") + error.what());
        continue;
      }
      print_prediction(path.string(), classifier, classifier.predict(image), arguments.top, json);
      any_readable = true;
    }
    if (!any_readable) {
      print_error("no readable image at " + printable(input));
      status = 1;
    }
  }
  return status;
}

}  // namespace linnet::cli
