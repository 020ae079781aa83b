#pragma once

#include <cstdint>

namespace linnet::training {

/// How a run's epochs are cut from the loader's shuffled passes over the training images.
struct EpochLength {
  /// A batch of the loader, whose own "epochs" are the passes.
  struct Place {
    std::int64_t pass;
    std::int64_t batch;
  };

  std::int64_t pass_steps = 1;  ///< The batches in one pass.
  std::int64_t steps = 1;       ///< The batches in one epoch.

  /// Returns where a step of an epoch lies. Both count from 0.
  Place place(std::int64_t epoch, std::int64_t step) const {
    const std::int64_t before = epoch * steps + step;
    return {before / pass_steps, before % pass_steps};
  }
};

}  // namespace linnet::training
