#pragma once

#include <cstdint>

// A schedule gives the learning rate of a step, counting from 0. It has no state, so a resumed run
// needs only its step: `optimizer.set_lr(schedule(step))`.
namespace linnet::nn {

/// A linear warm-up to `lr`, then half a cosine down to zero at `steps`.
struct CosineSchedule {
  double lr = 1e-3;
  std::int64_t steps = 1;
  std::int64_t warmup_steps = 0;  ///< Step s of them gets lr * (s + 1) / warmup_steps.

  double operator()(std::int64_t step) const;
};

/// PyTorch's StepLR: `lr`, multiplied by `gamma` after every `step_size` steps.
struct StepSchedule {
  double lr = 1e-3;
  std::int64_t step_size = 1;
  double gamma = 0.1;

  double operator()(std::int64_t step) const;
};

/// PyTorch's OneCycleLR without its cycle of momentum: half a cosine up to `lr`, and another down
/// to the rate of the last step, where it stays.
struct OneCycleSchedule {
  double lr = 1e-3;
  std::int64_t steps = 1;
  double warmup_fraction = 0.3;   ///< Of the steps; PyTorch's pct_start.
  double div_factor = 25;         ///< `lr` over the first rate.
  double final_div_factor = 1e4;  ///< The first rate over the last.

  double operator()(std::int64_t step) const;
};

}  // namespace linnet::nn
