#include <linnet/schedule.h>

#include <cmath>
#include <numbers>

#include "core/src/check.h"

namespace linnet::nn {

double CosineSchedule::operator()(std::int64_t step) const {
  if (step < 0 || steps < 1) {
    fail("CosineSchedule: step is {} and steps is {}, but they must be at least 0 and 1", step,
         steps);
  }
  const auto now = static_cast<double>(step);
  const auto end = static_cast<double>(steps);
  if (!(warmup_steps >= 0 && warmup_steps <= end)) {
    fail("CosineSchedule: warmup_steps is {}, but must be in [0, {}]", warmup_steps, steps);
  }
  if (step >= steps) return 0;
  if (now < warmup_steps) return lr * ((now + 1) / warmup_steps);
  return lr * ((1 + std::cos(std::numbers::pi * (now - warmup_steps) / (end - warmup_steps))) / 2);
}

}  // namespace linnet::nn
