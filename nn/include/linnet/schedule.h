#pragma once

#include <cstdint>

// A schedule gives the learning rate of a step, counting from 0. It has no state, so a resumed run
// needs only its step: `optimizer.set_lr(schedule(step))`.
namespace linnet::nn {

/// A learning rate schedule: a linear warm-up to `lr`, then half a cosine down to zero at `steps`.
struct CosineSchedule {
  double lr = 1e-3;        ///< The peak learning rate.
  std::int64_t steps = 1;  ///< The total number of steps, warm-up included.
  /// The length of the warm-up, in which step s gets lr * (s + 1) / warmup_steps.
  std::int64_t warmup_steps = 0;

  /// Returns the learning rate of a step, counting from 0.
  double operator()(std::int64_t step) const;
};

/// A learning rate schedule that multiplies `lr` by `gamma` after every `step_size` steps. It is
/// PyTorch's StepLR.
struct StepSchedule {
  double lr = 1e-3;            ///< The initial learning rate.
  std::int64_t step_size = 1;  ///< The number of steps between two decays.
  double gamma = 0.1;          ///< The factor of each decay.

  /// Returns the learning rate of a step, counting from 0.
  double operator()(std::int64_t step) const;
};

/// A learning rate schedule: half a cosine up to `lr`, and another down to the final learning rate,
/// where it stays. It is PyTorch's OneCycleLR without the cycle of momentum.
struct OneCycleSchedule {
  double lr = 1e-3;               ///< The peak learning rate.
  std::int64_t steps = 1;         ///< The total number of steps.
  double warmup_fraction = 0.3;   ///< The share of the steps that rise: PyTorch's pct_start.
  double div_factor = 25;         ///< The initial learning rate is `lr` divided by this.
  double final_div_factor = 1e4;  ///< The final learning rate is the initial one over this.

  /// Returns the learning rate of a step, counting from 0.
  double operator()(std::int64_t step) const;
};

}  // namespace linnet::nn
