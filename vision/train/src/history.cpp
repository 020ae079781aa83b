#include <linnet/history.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "vision/train/internal/network.h"
#include "vision/train/internal/output_folder.h"
#include "vision/train/internal/stored.h"
#include "vision/train/src/tensorboard.h"

namespace linnet {
namespace {

/// Higher is better.
std::pair<bool, double> merit(const EpochReport& report, bool lower_is_better) {
  const double value = report.metrics[0].value;
  if (std::isnan(value)) return {false, -report.validation_loss};
  return {true, lower_is_better ? -value : value};
}

}  // namespace

bool History::add(EpochReport report, const TaskScores& scores, const nn::Module& network) {
  report.epoch = std::ssize(epochs) + 1;
  report.validation_loss = scores.loss;
  training::set_metrics(report, scores.metrics);
  if (start_time == 0) start_time = static_cast<double>(std::time(nullptr)) - report.seconds;
  // Of equally good epochs, the later one has had more training.
  const bool is_best =
      best_epoch == 0 || std::isnan(scores.loss) ||
      merit(report, lower_is_better) >= merit(epochs.at(best_epoch - 1), lower_is_better);
  if (is_best) {
    best_epoch = report.epoch;
    best_state = training::snapshot(network);
  }
  epochs.push_back(std::move(report));
  return is_best;
}

std::int64_t History::epochs_without_progress() const {
  if (epochs.empty()) return 0;
  const auto best = std::ranges::max_element(
      epochs, {}, [this](const EpochReport& each) { return merit(each, lower_is_better); });
  return epochs.end() - best - 1;
}

void History::save_metrics(const std::filesystem::path& path) const {
  training::replace_file(path, training::metrics_lines(epochs));
}

void History::save_events(const std::filesystem::path& path) const {
  training::extend_file(path, training::tensorboard_events(epochs, start_time));
}

}  // namespace linnet
