#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"
#include "vision/tasks/classify/classify.h"
#include "vision/tasks/panels.h"

namespace linnet {
namespace {

constexpr std::size_t kClassesShown = 30;

// All the classes in order, or among many, those with the most mistakes.
std::vector<std::size_t> classes_to_show(const Evaluation& evaluation) {
  std::vector<std::size_t> labels(evaluation.classes.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::vector<std::int64_t> wrong(labels.size());
  for (const std::size_t label : labels) {
    wrong[label] = evaluation.images(label) - evaluation.count(label, label);
  }
  std::stable_sort(labels.begin(), labels.end(),
                   [&](std::size_t a, std::size_t b) { return wrong[a] > wrong[b]; });
  labels.resize(std::min(labels.size(), kClassesShown));
  std::sort(labels.begin(), labels.end());
  return labels;
}

std::string confusion_table(const Evaluation& evaluation) {
  const std::vector<std::size_t> labels = classes_to_show(evaluation);
  std::string table = "<section><h2>Confusion</h2>";
  if (labels.size() < evaluation.classes.size()) {
    table += fmt::format("<p>The {} classes with the most mistakes.</p>", labels.size());
  }
  table +=
      R"(<table class="confusion"><thead><tr><th><small>true &darr;<br>predicted &rarr;</small>)";
  for (const std::size_t label : labels) {
    table += fmt::format("<th><span>{}</span>", html::escape(evaluation.classes[label]));
  }
  table += "<tbody>";
  for (const std::size_t label : labels) {
    table += fmt::format("\n<tr><th title=\"{0}\">{0}", html::escape(evaluation.classes[label]));
    const auto images = static_cast<double>(std::max<std::int64_t>(evaluation.images(label), 1));
    for (const std::size_t predicted : labels) {
      const std::int64_t count = evaluation.count(label, predicted);
      table += fmt::format(R"html(<td style="background:rgba({},{:.2f})">{})html",
                           label == predicted ? "42,111,201" : "217,95,36",
                           0.6 * std::sqrt(static_cast<double>(count) / images), count);
    }
  }
  return table + "</table></section>\n";
}

}  // namespace

std::string classifier_panels(const ReportInput& input) {
  const Evaluation evaluation = to_evaluation(input.scores, /*dense_confusion=*/false);
  return html::row(confusion_table(evaluation)) +
         worst_images("Most confident mistakes", input, [&](const ImageScore& image) {
           const Guess guess(image);
           return fmt::format(
               "<b>{}</b> {:.0f}%<br>is {}", html::escape(evaluation.classes[guess.predicted]),
               100 * guess.probability, html::escape(evaluation.classes[guess.label]));
         });
}

}  // namespace linnet
