#pragma once

#include <cstdint>

namespace linnet::nn {

/// A linear warm-up to `lr`, then half a cosine down to zero at `steps`. It has no state, so a
/// resumed run needs only its step: `optimizer.set_lr(schedule(step))`.
struct CosineSchedule {
  double lr = 1e-3;
  std::int64_t steps = 1;
  /// Step s of the warm-up gets lr * (s + 1) / warmup_steps, so with a fraction the last of them
  /// exceeds `lr`: slightly in a long run, severalfold if this is well below 1.
  double warmup_steps = 0;

  /// The learning rate of a step, counting from 0.
  double operator()(std::int64_t step) const;
};

}  // namespace linnet::nn
