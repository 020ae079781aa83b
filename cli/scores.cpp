// What `eval` prints.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

constexpr std::size_t kMostConfusionColumns = 20;

const TaskMetric* metric_with_interval(const TaskScores& scores) {
  const auto found = std::ranges::find_if(
      scores.metrics, [](const TaskMetric& each) { return each.interval.has_value(); });
  return found == scores.metrics.end() ? nullptr : &*found;
}

void print_class_table(const TaskScores& scores, const std::string& item) {
  std::size_t width = item.size();
  for (const ClassScores& each : scores.per_class)
    width = std::max(width, printable(each.name).size());
  const bool with_confusion =
      !scores.confusion.empty() && scores.confusion.size() <= kMostConfusionColumns;
  print_result("\n{:<{}}  images", item, width);
  for (const TaskMetric& metric : scores.per_class.at(0).metrics)
    print_result("  {:>9}", metric.name);
  print_result("{}\n", with_confusion ? "  predicted as each class" : "");
  // A long table starts with the worst. A short one keeps the order of the confusion's columns.
  std::vector<std::size_t> labels = scores.worst_classes();
  if (labels.size() <= kMostConfusionColumns) std::ranges::sort(labels);
  for (const std::size_t label : labels) {
    const ClassScores& each = scores.per_class[label];
    print_result("{:<{}}  {:>6}", printable(each.name), width, each.images);
    for (const TaskMetric& metric : each.metrics) print_result("  {:>9}", metric.text());
    if (with_confusion)
      print_result(" {:>5}", fmt::join(std::vector<std::int64_t>(scores.confusion[label]), " "));
    print_result("\n");
  }
}

void print_scores_json(const Predictor& predictor, const TaskScores& scores,
                       const EvalArguments& arguments) {
  const Presenter& presenter = predictor.task()->presenter();
  Json object = {{"task", predictor.info().task}};
  add_metrics(object, scores.metrics);
  add_interval(object, scores);
  object.update(Json{{"loss", scores.loss}, {"images", scores.images.size()}});
  for (const ClassScores& each : scores.per_class) object["classes"].push_back(each.name);
  add_class_scores(object, scores, presenter);
  add_skipped(object, scores.skipped);
  if (!arguments.out.empty()) object["report"] = arguments.report().string();
  object["warnings"] = console().warnings;
  std::string text = json_text(std::move(object));
  text.pop_back();
  print_result("{}", text);
  if (arguments.mistakes) {
    std::vector<std::string> rows;
    for (const ImageScore& image : scores.mistakes())
      rows.push_back(
          json_text({{"path", image.name}}, presenter.describe_mistake(image, scores).json));
    print_result(",\"mistakes\":[{}]", fmt::join(rows, ","));
  }
  // The matrix goes out a row at a time, since with its zeros it may not fit in memory.
  const char* start = ",\"confusion\":[";
  for (const std::vector<std::int64_t> row : scores.confusion)
    print_result("{}[{}]", std::exchange(start, ","), fmt::join(row, ","));
  print_result("{}}}\n", scores.confusion.empty() ? "" : "]");
}

}  // namespace

void add_interval(Json& json, const TaskScores& scores) {
  const TaskMetric* const metric = metric_with_interval(scores);
  if (metric == nullptr) return;
  const auto [low, high] = metric->interval.value_or(ScoreInterval());
  json["interval"] = {{"metric", metric->name}, {"low", low}, {"high", high}};
}

std::vector<std::string> describe_interval(const TaskScores& scores) {
  // With fewer, even a perfect accuracy may be a true 93%.
  constexpr std::size_t kEnoughImages = 50;
  std::vector<std::string> lines;
  if (const TaskMetric* const metric = metric_with_interval(scores))
    lines.push_back(
        fmt::format("95% interval of the {}: {}", metric->name, metric->interval_text()));
  if (scores.images.size() < kEnoughImages) {
    lines.push_back(
        fmt::format("That score rests on too few images ({}) to rely on. Check it on new ones with "
                    "`linnet eval`",
                    scores.images.size()));
  }
  return lines;
}

void add_class_scores(Json& json, const TaskScores& scores, const Presenter& presenter) {
  const std::string item = presenter.terms().item;
  for (const ClassScores& each : scores.per_class) {
    Json row = {{item, each.name}, {"images", each.images}};
    add_metrics(row, each.metrics);
    json["per_" + item].push_back(row);
  }
}

void print_line(const std::string& path, const std::vector<std::string>& columns) {
  std::string line = printable(path);
  for (const std::string& column : columns) line += '\t' + printable(column);
  print_result("{}\n", line);
}

void print_scores(const Predictor& predictor, const TaskScores& scores,
                  const EvalArguments& arguments, bool json) {
  if (json) return print_scores_json(predictor, scores, arguments);
  const Presenter& presenter = predictor.task()->presenter();
  print_result("{}\n", presenter.headline(
                           scores, arguments.part == data::Part::Train ? "training" : "held-out"));
  for (const std::string& line : describe_interval(scores)) print_result("{}\n", line);
  if (!arguments.out.empty()) print_result("Report: {}\n", printable(arguments.report().string()));
  print_class_table(scores, presenter.terms().item);
  if (!arguments.mistakes) return;
  const std::vector<ImageScore> mistakes = scores.mistakes();
  print_result("\n{} mistakes, the worst first\n", mistakes.size());
  for (const ImageScore& image : mistakes)
    print_line(image.name, presenter.describe_mistake(image, scores).columns);
}

}  // namespace linnet::cli
