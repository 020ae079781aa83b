#include "vision/tasks/common.h"

#include <algorithm>
#include <cmath>

namespace linnet {

TaskMetric mean_over_classes(const TaskScores& scores, const std::string& name,
                             const std::string& as) {
  TaskMetric mean{as.empty() ? name : as};
  double count = 0;
  for (const ClassScores& each : scores.per_class) {
    const TaskMetric& own = *std::ranges::find(each.metrics, name, &TaskMetric::name);
    mean.is_share = own.is_share;
    mean.value += std::isnan(own.value) ? 0 : own.value;
    count += std::isnan(own.value) ? 0 : 1;
  }
  mean.value /= count;
  return mean;
}

double sign_test(std::int64_t worse, std::int64_t better) {
  const auto tosses = static_cast<double>(worse + better);
  // The terms are kept as logarithms, since 2 to the power of many tosses overflows.
  double log_term = -tosses * std::log(2.0);
  double chance = 0;
  for (std::int64_t tails = 0; tails <= better; ++tails) {
    chance += std::exp(log_term);
    log_term += std::log((tosses - static_cast<double>(tails)) / static_cast<double>(tails + 1));
  }
  return chance;
}

TaskRecipe table_recipe(const data::Dataset& train) {
  // The values for small datasets were chosen on tags of flowers and counts of blood cells. This
  // one has not been tuned.
  if (train.size() >= 1000) return {.pretrained_lr = 0.01};
  return {.epochs = std::clamp<std::int64_t>(2800 / train.size(), 10, 30),
          .batch_size = 8,
          .pretrained_lr = 0.025};
}

std::string percent(double share) { return TaskMetric{"", share, true}.text(); }

std::vector<std::string> label_columns(const Prediction& prediction, const ModelInfo& info) {
  std::vector<std::string> columns;
  for (const std::int64_t index : prediction.labels)
    columns.insert(columns.end(), {info.label(index), percent(prediction.probabilities[index])});
  return columns;
}

nn::Module* find_decoder(nn::Module& network) {
  for (const auto& [name, layer] : network.named_modules()) {
    if (name == "decoder") return layer;
  }
  return nullptr;
}

}  // namespace linnet
