// What `eval` prints.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

constexpr std::size_t kMostConfusionColumns = 20;

std::vector<std::int64_t> confusion_row(const Evaluation& evaluation, std::size_t label) {
  std::vector<std::int64_t> row(evaluation.classes.size());
  for (const auto& [predicted, count] : evaluation.tallies[label].predicted_as)
    row[predicted] = count;
  return row;
}

void print_evaluation_json(const Evaluation& evaluation, bool with_mistakes) {
  const std::vector<std::string>& classes = evaluation.classes;
  Json object = {{"task", "classify"},
                 {"accuracy", evaluation.accuracy()},
                 {"balanced_accuracy", evaluation.balanced_accuracy()},
                 {"loss", evaluation.loss},
                 {"images", evaluation.images()},
                 {"classes", classes}};
  for (std::size_t label = 0; label < classes.size(); ++label) {
    object["per_class"].push_back({{"class", classes[label]},
                                   {"images", evaluation.images(label)},
                                   {"precision", evaluation.precision(label)},
                                   {"recall", evaluation.recall(label)}});
  }
  if (with_mistakes) object["mistakes"] = Json::array();
  for (std::size_t i = 0; with_mistakes && i < evaluation.mistakes.size(); ++i) {
    object["mistakes"].push_back({{"path", evaluation.mistaken_images[i].name},
                                  {"label", classes[evaluation.mistaken_images[i].label]},
                                  {"predicted", classes[evaluation.mistakes[i].predicted]},
                                  {"probability", evaluation.mistakes[i].probability}});
  }
  add_skipped(object, evaluation.skipped);

  // The matrix goes out a row at a time, since it may not fit in memory.
  std::string text = json_text(std::move(object));
  text.pop_back();
  fmt::print("{},\"confusion\":[", text);
  for (std::size_t label = 0; label < classes.size(); ++label) {
    fmt::print("{}[{}]", label == 0 ? "" : ",", fmt::join(confusion_row(evaluation, label), ","));
  }
  fmt::print("]}}\n");
}

void print_evaluation_text(const Evaluation& evaluation, bool with_mistakes) {
  const std::vector<std::string>& classes = evaluation.classes;
  std::size_t width = 5;
  for (const std::string& name : classes) width = std::max(width, printable(name).size());
  const bool with_confusion = classes.size() <= kMostConfusionColumns;
  fmt::print("\n{:<{}}  images  precision   recall{}\n", "class", width,
             with_confusion ? "  predicted as each class" : "");
  for (std::size_t label = 0; label < classes.size(); ++label) {
    fmt::print("{:<{}}  {:>6}  {:>9}  {:>7}", printable(classes[label]), width,
               evaluation.images(label), percent(evaluation.precision(label)),
               percent(evaluation.recall(label)));
    if (with_confusion) fmt::print(" {:>5}", fmt::join(confusion_row(evaluation, label), " "));
    fmt::print("\n");
  }
  if (!with_mistakes) return;
  fmt::print("\n{} mistakes, the most confident first\n", evaluation.mistakes.size());
  for (std::size_t i = 0; i < evaluation.mistakes.size(); ++i) {
    const auto& [name, label] = evaluation.mistaken_images[i];
    fmt::print("{}\tis {}\ttaken for {}\t{}\n", printable(name), printable(classes[label]),
               printable(classes[evaluation.mistakes[i].predicted]),
               percent(evaluation.mistakes[i].probability));
  }
}

void print_scores_text(const TaskScores& scores, bool with_mistakes) {
  std::size_t width = 0;
  for (const ClassScores& each : scores.per_class)
    width = std::max(width, printable(each.name).size());
  fmt::print("\n{:<{}}  images", "", width);
  for (const TaskMetric& metric : scores.per_class.at(0).metrics)
    fmt::print("  {:>9}", metric.name);
  for (const ClassScores& each : scores.per_class) {
    fmt::print("\n{:<{}}  {:>6}", printable(each.name), width, each.images);
    for (const TaskMetric& metric : each.metrics) fmt::print("  {:>9}", metric.text());
  }
  fmt::print("\n");
  if (!with_mistakes) return;
  const std::vector<ImageScore> mistakes = scores.mistakes();
  fmt::print("\n{} images with an error, the largest first\n", mistakes.size());
  for (const ImageScore& image : mistakes)
    fmt::print("{}\t{:.4f}\n", printable(image.name), image.error);
}

}  // namespace

std::string describe_scores(const TaskScores& scores, std::string_view images) {
  if (scores.metrics[0].name == "balanced_accuracy") {
    return fmt::format("Accuracy {} on {} {} images (balanced: {})",
                       percent(scores.metric("accuracy")), scores.images.size(), images,
                       scores.metrics[0].text());
  }
  std::vector<std::string> parts;
  parts.reserve(scores.metrics.size());
  for (const TaskMetric& metric : scores.metrics)
    parts.push_back(metric.name + " " + metric.text());
  return fmt::format("{} on {} {} images", fmt::join(parts, ", "), scores.images.size(), images);
}

void add_class_scores(Json& json, const TaskScores& scores, data::TargetKind kind) {
  const bool has_values = kind == data::TargetKind::Values;
  for (const ClassScores& each : scores.per_class) {
    Json row = {{has_values ? "target" : "class", each.name}, {"images", each.images}};
    add_metrics(row, each.metrics);
    json[has_values ? "per_target" : "per_class"].push_back(row);
  }
}

void print_scores(const Predictor& predictor, const TaskScores& scores,
                  const EvalArguments& arguments, bool json) {
  const data::TargetKind kind = predictor.task()->target_kind();
  if (!json)
    fmt::print("{}\n", describe_scores(
                           scores, arguments.part == data::Part::Train ? "training" : "held-out"));
  if (kind == data::TargetKind::Label) {
    const Evaluation evaluation = to_evaluation(scores, /*dense_confusion=*/false);
    return (json ? print_evaluation_json : print_evaluation_text)(evaluation, arguments.mistakes);
  }
  if (!json) return print_scores_text(scores, arguments.mistakes);
  Json object = {{"task", predictor.info().task}};
  add_metrics(object, scores.metrics);
  object.update(Json{{"loss", scores.loss},
                     {"images", scores.images.size()},
                     {"classes", predictor.info().classes}});
  add_class_scores(object, scores, kind);
  if (arguments.mistakes) {
    Json& list = object["mistakes"] = Json::array();
    for (const ImageScore& image : scores.mistakes())
      list.push_back({{"path", image.name}, {"error", image.error}});
  }
  add_skipped(object, scores.skipped);
  print_json(object);
}

}  // namespace linnet::cli
