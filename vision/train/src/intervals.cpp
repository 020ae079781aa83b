#include "vision/train/internal/intervals.h"

#include <algorithm>
#include <cmath>

#include "vision/tasks/registry.h"

namespace linnet {
namespace {

constexpr double kDeviationsFor95 = 1.96;
// So many draws give a standard deviation to within about a tenth.
constexpr int kBootstrapDraws = 50;

}  // namespace

ScoreInterval wilson_interval(double successes, double trials) {
  const double z2 = kDeviationsFor95 * kDeviationsFor95;
  const double centre = (successes + z2 / 2) / (trials + z2);
  const double half = kDeviationsFor95 *
                      std::sqrt(successes * (trials - successes) / trials + z2 / 4) / (trials + z2);
  return {std::max(0.0, centre - half), std::min(1.0, centre + half)};
}

void add_bootstrap_interval(TaskScores& scores, const Task& task, const data::Dataset& dataset,
                            ModelInfo info) {
  const auto has_interval = [](const TaskMetric& metric) { return metric.interval.has_value(); };
  if (!is_built_in(task.name()) || scores.images.size() < 2 ||
      std::ranges::any_of(scores.metrics, has_interval))
    return;
  info.thresholds = scores.thresholds;
  Generator generator(0);
  std::string name;
  double count = 0, total = 0, squares = 0;
  for (int draw = 0; draw < kBootstrapDraws; ++draw) {
    TaskScores drawn;
    while (drawn.images.size() < scores.images.size())
      drawn.images.push_back(scores.images[generator.below(std::ssize(scores.images))]);
    task.summarise(drawn, dataset, info);
    name = drawn.metrics[0].name;
    if (const double value = drawn.metrics[0].value; std::isfinite(value)) {
      count += 1;
      total += value;
      squares += value * value;
    }
  }
  // A program's own metric may come before the task's.
  TaskMetric& metric = *std::ranges::find(scores.metrics, name, &TaskMetric::name);
  if (count < 2 || std::isnan(metric.value)) return;
  const double half =
      kDeviationsFor95 * std::sqrt(std::max(0.0, squares - total * total / count) / (count - 1));
  metric.interval = {metric.is_share ? std::max(0.0, metric.value - half) : metric.value - half,
                     std::min(1.0, metric.value + half)};
}

}  // namespace linnet
