#include <linnet/report.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/internal/check.h"
#include "vision/train/internal/html.h"
#include "vision/train/internal/output_folder.h"

namespace linnet {
namespace {

using html::escape;

constexpr std::size_t kSkippedShown = 100;
constexpr std::size_t kThumbnailsKept = 256;
constexpr std::size_t kEvaluationPictures = 96;

std::string spelled(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

html::Series training_loss(const std::vector<EpochReport>& epochs) {
  html::Series loss{"training"};
  for (const EpochReport& epoch : epochs) loss.points.emplace_back(epoch.epoch, epoch.train_loss);
  return loss;
}

std::string curves(const std::vector<EpochReport>& epochs) {
  std::vector<html::Series> losses = {training_loss(epochs), {"held out"}};
  // Shares have one scale, and any other metric its own.
  const std::vector<TaskMetric>& shown = epochs.back().metrics;
  std::vector<html::Series> scores;
  for (std::size_t m = 0; m < shown.size(); ++m) {
    if (m > 0 && !(shown[0].is_share && shown[m].is_share)) continue;
    scores.push_back({spelled(shown[m].name)});
    for (const EpochReport& epoch : epochs) {
      if (m >= epoch.metrics.size()) continue;
      scores.back().points.emplace_back(epoch.epoch,
                                        (shown[0].is_share ? 100 : 1) * epoch.metrics[m].value);
    }
  }
  for (const EpochReport& epoch : epochs)
    losses[1].points.emplace_back(epoch.epoch, epoch.validation_loss);
  return html::row(
      html::plot("Loss", "epoch", losses) +
      html::plot(shown[0].is_share ? "Held-out score, %" : "Held-out score", "epoch", scores));
}

std::string figures(const std::vector<TaskMetric>& metrics, const std::string& more = {}) {
  std::string text;
  for (const TaskMetric& metric : metrics) {
    text += fmt::format("<div><b>{}</b>{}{}</div>", metric.text(), escape(spelled(metric.name)),
                        metric.interval ? "<br>95% interval: " + metric.interval_text() : "");
  }
  return fmt::format("<div class=\"figures\">{}{}</div>\n", text, more);
}

std::string warnings(const std::vector<data::Finding>& findings) {
  std::string text;
  for (const data::Finding& finding : findings)
    text += fmt::format("<p class=\"warning\"><b>Warning:</b> {}</p>\n", escape(finding.message));
  return text;
}

std::string class_table(const TaskScores& scores, const Task& task) {
  if (scores.per_class.empty()) return "";
  std::string heads = "<th><th>images";
  for (const TaskMetric& metric : scores.per_class[0].metrics)
    heads += "<th>" + escape(spelled(metric.name));
  std::vector<std::string> rows;
  for (const std::size_t label : scores.worst_classes()) {
    const ClassScores& each = scores.per_class[label];
    std::string row = fmt::format("{}<td>{}", html::name_cell(each.name), each.images);
    for (const TaskMetric& metric : each.metrics) row += "<td>" + metric.text();
    rows.push_back(row + html::bar_cell(each.metrics.empty() ? 0 : each.metrics[0].value));
  }
  return html::row(html::table(fmt::format("By {}, the worst first", task.presenter().terms().item),
                               heads, rows));
}

std::string model_name(const ModelInfo& info) {
  return info.architecture.empty() ? "Network" : info.architecture;
}

data::Image read_thumbnail(const data::Dataset& dataset, std::int64_t index) try {
  return data::thumbnail(dataset.image(index), 160);
} catch (const Error&) {
  return {};  // The file was scored from the cache, and has gone since. That is no reason to end a
              // run.
}

std::string skipped_list(const std::vector<data::Skipped>& skipped) {
  if (skipped.empty()) return "";
  std::string list = fmt::format("<h2>Skipped files: {}</h2><ul>", skipped.size());
  for (const auto& [name, cause] :
       std::span(skipped).first(std::min(skipped.size(), kSkippedShown))) {
    list += fmt::format("<li>{}: {}\n", escape(name), escape(cause));
  }
  if (skipped.size() > kSkippedShown) list += "<li>&hellip;";
  return list + "</ul>\n";
}

}  // namespace

Report::Report(ModelInfo info, const data::Splits& splits)
    : info_(std::move(info)), train_images_(splits.train.size()), validation_(splits.validation) {}

void Report::set_best(const Task& task, const TaskModel& model, const TaskScores& scores) {
  best_ = scores;
  if (scores.images.empty()) return;
  panels_ =
      class_table(scores, task) +
      task.panels({scores, validation_, model, [this](std::int64_t i) { return thumbnail(i); }});
}

void Report::save(const std::filesystem::path& path, const History& history,
                  const ReportNotes& notes) const {
  const std::vector<EpochReport>& epochs = history.epochs;
  if (epochs.empty() || best_.metrics.empty())
    fail("Report::save: it needs an epoch, and a call of set_best");
  const Size2d size = info_.preprocessing.size;
  std::string body = fmt::format(
      "<h1>{}: best epoch {} of {}</h1>\n<p>Task {}, with {} training and {} held-out "
      "images, at {}&times;{} pixels</p>\n",
      escape(model_name(info_)), history.best_epoch, epochs.size(), escape(info_.task),
      train_images_, best_.images.size(), size.height, size.width);
  std::vector<TaskMetric> shown = best_.metrics;
  shown.push_back(epochs.back().metrics[0]);
  shown.back().name += " in the last epoch";
  const bool is_scored = !best_.images.empty();
  body += is_scored ? figures(shown, fmt::format("<div><b>{:.0f}</b>images/s</div>",
                                                 epochs.back().images_per_s)) +
                          "<p>The best epoch is chosen on these same held-out images, so its score "
                          "leans high.</p>\n"
                    : "<p>No image was held out, so the last epoch is kept.</p>\n";
  if (notes.test) {
    body += fmt::format(
        "<h2>The best epoch on the {} test images, which took no part in any choice</h2>{}",
        notes.test->images.size(), figures(notes.test->metrics));
  }
  body += warnings(notes.findings) +
          (is_scored ? curves(epochs) + panels_
                     : html::row(html::plot("Loss", "epoch", {training_loss(epochs)}))) +
          skipped_list(notes.skipped);
  training::replace_file(path, html::page("Linnet training report", body));
}

data::Image Report::thumbnail(std::int64_t index) {
  if (thumbnails_.contains(index)) return thumbnails_[index];
  if (thumbnails_.size() >= kThumbnailsKept) thumbnails_.clear();
  return thumbnails_[index] = read_thumbnail(validation_, index);
}

std::string evaluation_report(const Task& task, const TaskModel& model,
                              const data::Dataset& dataset, const TaskScores& scores,
                              std::string_view subject) {
  const Size2d size = model.info.preprocessing.size;
  const std::string heading = fmt::format(
      "<h1>{} on {}</h1>\n<p>Task {}, with {} scored images, at {}&times;{} pixels</p>\n",
      escape(model_name(model.info)), escape(subject), escape(model.info.task),
      scores.images.size(), size.height, size.width);
  const auto thumbnail = [&](std::int64_t index) { return read_thumbnail(dataset, index); };
  return html::page("Linnet evaluation report",
                    heading + figures(scores.metrics) + warnings(scores.findings) +
                        class_table(scores, task) +
                        task.panels({scores, dataset, model, thumbnail, kEvaluationPictures}) +
                        skipped_list(scores.skipped));
}

}  // namespace linnet
