#include <limits>

#include "ops/kernels/conv/conv.h"

namespace linnet::kernels {

WorkSplit split_work(Partition most, std::int64_t rows, std::int64_t panels, std::int64_t width,
                     bool has_gradient) {
  // Costs are in multiply-adds, for each value along the product's depth. A worker loads the whole
  // of its rows, and fetches its part of the weight; its gradient has to be merged too.
  constexpr std::int64_t kLoadCost = 12;
  const std::int64_t weight_cost = has_gradient ? 32 : 8;
  constexpr std::int64_t kRowsPerWeightCost = 32;  // The rows that make another round worthwhile.
  const std::int64_t products = has_gradient ? 2 : 1;
  WorkSplit best;
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (int parts = 1; parts <= std::min<std::int64_t>(most.threads, panels); ++parts) {
    const WorkSplit split = {{most.threads / parts}, parts};
    const std::int64_t channels = ceil_div(panels, parts) * width;
    const std::int64_t cost =
        ceil_div(rows, split.rows.threads) * (products * channels + kLoadCost) +
        weight_cost * channels;
    if (cost < least) best = split;
    least = std::min(least, cost);
  }
  best.rows.rounds = std::min(
      most.rounds, affordable_rounds(static_cast<double>(rows) / best.rows.threads,
                                     static_cast<double>(kRowsPerWeightCost * weight_cost)));
  return best;
}

}  // namespace linnet::kernels
