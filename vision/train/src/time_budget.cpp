#include "vision/train/src/time_budget.h"

#include <cmath>

namespace linnet::training {

TimePlan plan_for(double seconds, const TimeCosts& costs, std::int64_t pass_steps) {
  constexpr double kMostShareOfScoring = 0.1;
  const double left = seconds - costs.run_end;
  const double pass = static_cast<double>(pass_steps) * costs.step + costs.epoch_end;
  const double epochs =
      std::max(1.0, std::round(left / std::max(pass, costs.epoch_end / kMostShareOfScoring)));
  const double steps = std::max(1.0, std::floor((left / epochs - costs.epoch_end) / costs.step));
  return {static_cast<std::int64_t>(epochs), static_cast<std::int64_t>(steps)};
}

}  // namespace linnet::training
