#include "tasks/src/common.h"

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

TaskRecipe table_recipe(const data::Dataset& train) {
  if (train.size() >= 1000) return {.pretrained_lr = 0.01};
  return {.epochs = std::clamp<std::int64_t>(2800 / train.size(), 10, 30),
          .batch_size = 8,
          .pretrained_lr = 0.025};
}

nn::Module* find_decoder(nn::Module& network) {
  for (const auto& [name, layer] : network.named_modules()) {
    if (name == "decoder") return layer;
  }
  return nullptr;
}

}  // namespace linnet
