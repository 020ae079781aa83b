#include <linnet/task_scores.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"

namespace linnet {
namespace {

double value_among(const std::vector<TaskMetric>& metrics, std::string_view name) {
  const auto found = std::ranges::find(metrics, name, &TaskMetric::name);
  if (found == metrics.end()) fail("TaskScores: there is no metric named {}", name);
  return found->value;
}

void check_class(std::size_t label, std::size_t classes) {
  if (label >= classes) fail("TaskScores: there is no class {} among {}", label, classes);
}

}  // namespace

std::string TaskMetric::text() const {
  if (std::isnan(value)) return "-";
  return is_share ? fmt::format("{:.2f}%", 100 * value) : fmt::format("{:.4g}", value);
}

std::string TaskMetric::interval_text() const {
  if (!interval) return "";
  return TaskMetric{name, interval->low, is_share}.text() + " to " +
         TaskMetric{name, interval->high, is_share}.text();
}

std::int64_t ConfusionRow::operator[](std::size_t predicted) const {
  check_class(predicted, classes);
  const auto found = counts.find(predicted);
  return found == counts.end() ? 0 : found->second;
}

ConfusionRow::operator std::vector<std::int64_t>() const {
  std::vector<std::int64_t> row(classes);
  for (const auto& [predicted, count] : counts) row[predicted] = count;
  return row;
}

double TaskScores::metric(std::string_view name) const { return value_among(metrics, name); }

double TaskScores::metric(std::string_view name, std::size_t label) const {
  check_class(label, per_class.size());
  return value_among(per_class[label].metrics, name);
}

std::int64_t TaskScores::count(std::size_t label, std::size_t predicted) const {
  check_class(label, confusion.size());
  return confusion[label][predicted];
}

std::vector<std::size_t> TaskScores::worst_classes() const {
  std::vector<std::size_t> labels(per_class.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::ranges::stable_sort(labels, {}, [&](std::size_t label) {
    const std::vector<TaskMetric>& own = per_class[label].metrics;
    // Of two classes with one score, the one with more images has more mistakes.
    return std::pair(own.empty() || std::isnan(own[0].value) ? HUGE_VAL : own[0].value,
                     -per_class[label].images);
  });
  return labels;
}

std::vector<ImageScore> TaskScores::mistakes() const {
  std::vector<ImageScore> wrong;
  std::ranges::copy_if(images, std::back_inserter(wrong),
                       [](auto& each) { return each.error > 0; });
  std::ranges::stable_sort(wrong, std::greater(), &ImageScore::error);
  return wrong;
}

}  // namespace linnet
