#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"
#include "vision/tasks/classify/classify.h"
#include "vision/tasks/common.h"
#include "vision/tasks/panels.h"
#include "vision/train/internal/presenting.h"

namespace linnet::classify {
namespace {

constexpr std::size_t kClassesShown = 30;

// All the classes in order, or among many, those with the most mistakes.
std::vector<std::size_t> classes_to_show(const TaskScores& scores) {
  std::vector<std::size_t> labels(scores.per_class.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::vector<std::int64_t> wrong(labels.size());
  for (const std::size_t label : labels) {
    wrong[label] = scores.per_class[label].images - scores.count(label, label);
  }
  std::stable_sort(labels.begin(), labels.end(),
                   [&](std::size_t a, std::size_t b) { return wrong[a] > wrong[b]; });
  labels.resize(std::min(labels.size(), kClassesShown));
  std::sort(labels.begin(), labels.end());
  return labels;
}

std::string confusion_table(const TaskScores& scores) {
  const std::vector<std::size_t> labels = classes_to_show(scores);
  std::string table = "<section><h2>Confusion</h2>";
  if (labels.size() < scores.per_class.size()) {
    table += fmt::format("<p>The {} classes with the most mistakes.</p>", labels.size());
  }
  table +=
      R"(<table class="confusion"><thead><tr><th><small>true &darr;<br>predicted &rarr;</small>)";
  for (const std::size_t label : labels) {
    table += fmt::format("<th><span>{}</span>", html::escape(scores.per_class[label].name));
  }
  table += "<tbody>";
  for (const std::size_t label : labels) {
    table += fmt::format("\n<tr><th title=\"{0}\">{0}", html::escape(scores.per_class[label].name));
    const auto images =
        static_cast<double>(std::max<std::int64_t>(scores.per_class[label].images, 1));
    for (const std::size_t predicted : labels) {
      const std::int64_t count = scores.count(label, predicted);
      table += fmt::format(R"html(<td style="background:rgba({},{:.2f})">{})html",
                           label == predicted ? "42,111,201" : "217,95,36",
                           0.6 * std::sqrt(static_cast<double>(count) / images), count);
    }
  }
  return table + "</table></section>\n";
}

class ClassPresenter final : public Presenter {
  Terms terms() const override { return {.metrics = {"accuracy", "balanced_accuracy"}}; }

  std::vector<std::int64_t> counts(const data::Dataset& dataset) const override {
    return dataset.class_counts();
  }

  std::string headline(const TaskScores& scores, std::string_view part) const override {
    return fmt::format("Accuracy {} on {} {} images (balanced: {})", percent(scores.accuracy()),
                       scores.images.size(), part, percent(scores.balanced_accuracy()));
  }

  Description describe(const Prediction& prediction, const ModelInfo& info) const override {
    Json json = {{"label", prediction.label}, {"probabilities", prediction.probabilities}};
    for (const std::int64_t index : prediction.labels) {
      json["top"].push_back({{"index", index},
                             {"label", info.label(index)},
                             {"probability", prediction.probabilities[index]}});
    }
    return {ascii_json(json), label_columns(prediction, info)};
  }

  Description describe_mistake(const ImageScore& image, const TaskScores& scores) const override {
    const Guess guess(image);
    const std::string& label = scores.per_class[guess.label].name;
    const std::string& predicted = scores.per_class[guess.predicted].name;
    return {ascii_json(
                {{"label", label}, {"predicted", predicted}, {"probability", guess.probability}}),
            {"is " + label, "taken for " + predicted, percent(guess.probability)}};
  }
};

}  // namespace

const Presenter& classifier_presenter() {
  static const ClassPresenter presenter;
  return presenter;
}

std::string classifier_panels(const ReportInput& input) {
  const TaskScores& scores = input.scores;
  return html::row(confusion_table(scores)) +
         worst_images("Most confident mistakes", input, [&](const ImageScore& image) {
           const Guess guess(image);
           return fmt::format(
               "<b>{}</b> {:.0f}%<br>is {}", html::escape(scores.per_class[guess.predicted].name),
               100 * guess.probability, html::escape(scores.per_class[guess.label].name));
         });
}

}  // namespace linnet::classify
