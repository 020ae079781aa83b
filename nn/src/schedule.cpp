#include <linnet/schedule.h>

#include <cmath>
#include <numbers>

#include "core/internal/check.h"
#include "nn/src/setting.h"

namespace linnet::nn {
namespace {

void check_step(std::string_view op, std::int64_t step, std::string_view role,
                std::int64_t length) {
  if (step < 0 || length < 1) {
    fail("{}: step is {} and {} is {}, but they must be at least 0 and 1", op, step, role, length);
  }
}

/// Falls from 1 to 0 as `done` goes from 0 to `length`.
double half_cosine(double done, double length) {
  return done >= length ? 0 : (1 + std::cos(std::numbers::pi * done / length)) / 2;
}

}  // namespace

double CosineSchedule::operator()(std::int64_t step) const {
  check_step("CosineSchedule", step, "steps", steps);
  check_setting("CosineSchedule", "lr", lr);
  if (warmup_steps < 0 || warmup_steps > steps) {
    fail("CosineSchedule: warmup_steps is {}, but must be in [0, {}]", warmup_steps, steps);
  }
  const auto now = static_cast<double>(step);
  const auto warmup = static_cast<double>(warmup_steps);
  if (step < warmup_steps) return lr * ((now + 1) / warmup);
  return lr * half_cosine(now - warmup, static_cast<double>(steps) - warmup);
}

double StepSchedule::operator()(std::int64_t step) const {
  check_step("StepSchedule", step, "step_size", step_size);
  check_setting("StepSchedule", "lr", lr);
  check_setting("StepSchedule", "gamma", gamma);
  const std::int64_t decays = step / step_size;
  return lr * std::pow(gamma, decays);
}

double OneCycleSchedule::operator()(std::int64_t step) const {
  check_step("OneCycleSchedule", step, "steps", steps);
  check_setting("OneCycleSchedule", "lr", lr);
  check_fraction("OneCycleSchedule", "warmup_fraction", warmup_fraction);
  if (!(div_factor > 0 && final_div_factor > 0)) {
    fail("OneCycleSchedule: div_factor is {} and final_div_factor is {}, but both must be above 0",
         div_factor, final_div_factor);
  }
  const auto now = static_cast<double>(step);
  const double peak = warmup_fraction * static_cast<double>(steps) - 1;
  const double first = lr / div_factor;
  if (now <= peak) return lr + (first - lr) * half_cosine(now, peak);
  const double last = first / final_div_factor;
  return last + (lr - last) * half_cosine(now - peak, static_cast<double>(steps - 1) - peak);
}

}  // namespace linnet::nn
