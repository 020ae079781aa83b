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

std::string spelled(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string curves(const std::vector<EpochReport>& epochs) {
  std::vector<html::Series> losses = {{"training"}, {"held out"}};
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
  for (const EpochReport& epoch : epochs) {
    losses[0].points.emplace_back(epoch.epoch, epoch.train_loss);
    losses[1].points.emplace_back(epoch.epoch, epoch.validation_loss);
  }
  return html::row(
      html::plot("Loss", "epoch", losses) +
      html::plot(shown[0].is_share ? "Held-out score, %" : "Held-out score", "epoch", scores));
}

std::string class_table(const std::vector<ClassScores>& rows) {
  if (rows.empty()) return "";
  std::string table = "<section><h2>By class or target</h2><table><tr><th><th>images";
  for (const TaskMetric& metric : rows[0].metrics) table += "<th>" + escape(spelled(metric.name));
  for (const ClassScores& row : rows) {
    table += fmt::format("\n<tr><th title=\"{0}\">{0}<td>{1}", escape(row.name), row.images);
    for (const TaskMetric& metric : row.metrics) table += "<td>" + metric.text();
    const double share = row.metrics.empty() ? 0 : row.metrics[0].value;
    table += fmt::format(R"(<td><div class="bar"><div style="width:{:.1f}%"></div></div>)",
                         share > 0 ? 100 * std::min(share, 1.0) : 0);
  }
  return table + "</table></section>\n";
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
  panels_ =
      task.panels({scores, validation_, model, [this](std::int64_t i) { return thumbnail(i); }});
}

void Report::save(const std::filesystem::path& path, const History& history,
                  const ReportNotes& notes) const {
  const std::vector<EpochReport>& epochs = history.epochs;
  if (epochs.empty() || best_.metrics.empty())
    fail("Report::save: it needs an epoch, and a call of set_best");
  const Size2d size = info_.preprocessing.size;
  std::string page(html::page_start());
  page += fmt::format(
      "<h1>{}: best epoch {} of {}</h1>\n<p>Task {}, with {} training and {} held-out "
      "images, at {}&times;{} pixels</p>\n<div class=\"figures\">",
      escape(info_.architecture.empty() ? "Network" : info_.architecture), history.best_epoch,
      epochs.size(), escape(info_.task), train_images_, best_.images.size(), size.height,
      size.width);
  const auto add_figure = [&](const std::string& value, const std::string& name) {
    page += fmt::format("<div><b>{}</b>{}</div>", value, escape(spelled(name)));
  };
  for (const TaskMetric& metric : best_.metrics) add_figure(metric.text(), metric.name);
  const TaskMetric& last = epochs.back().metrics[0];
  add_figure(last.text(), last.name + " in the last epoch");
  add_figure(fmt::format("{:.0f}", epochs.back().images_per_s), "images/s");
  page +=
      "</div>\n<p>The best epoch is chosen on these same held-out images, so its score leans "
      "high.</p>\n";
  if (notes.test) {
    page += fmt::format(
        "<h2>The best epoch on the {} test images, which took no part in any choice</h2>"
        "<div class=\"figures\">",
        notes.test->images.size());
    for (const TaskMetric& metric : notes.test->metrics) add_figure(metric.text(), metric.name);
    page += "</div>\n";
  }
  for (const data::Finding& finding : notes.findings) {
    page += fmt::format("<p class=\"warning\"><b>Warning:</b> {}</p>\n", escape(finding.message));
  }
  training::replace_file(path, page + curves(epochs) + class_table(best_.per_class) + panels_ +
                                   skipped_list(notes.skipped) + "</body></html>\n");
}

data::Image Report::thumbnail(std::int64_t index) {
  if (thumbnails_.contains(index)) return thumbnails_[index];
  if (thumbnails_.size() >= kThumbnailsKept) thumbnails_.clear();
  try {
    const data::Image image = data::thumbnail(validation_.image(index), 160);
    return thumbnails_[index] = image;
  } catch (const Error&) {
    // The file was scored from the cache, and has gone since. That is no reason to end a run.
    return {};
  }
}

}  // namespace linnet
