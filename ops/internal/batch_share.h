#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ops/kernels/tile/tile.h"

// What dropout and batch norm have to know when a batch is spread over several processes.
namespace linnet {

/// Trades this rank's sums for those of every rank, in order.
using GatherRanks = std::function<std::vector<kernels::ChannelSums>(const kernels::ChannelSums&)>;

/// This process's part of a batch. The default stands for all of it.
struct BatchShare {
  std::int64_t first = 0;         ///< The place of its first sample.
  std::int64_t samples = 0;       ///< The number of samples that this process has.
  std::int64_t total = 0;         ///< The number of samples on all ranks.
  GatherRanks gather_ranks = {};  ///< Set if batch norm is synchronised.

  /// How many rows the earlier ranks have of a tensor that has `rows` here, such as [N * T, C].
  std::int64_t rows_before(std::int64_t rows) const {
    return samples == 0 ? 0 : first * rows / samples;
  }
};

/// The share that ops on this thread work on.
const BatchShare& batch_share();

/// Sets it for as long as it lives.
class ScopedBatchShare {
 public:
  explicit ScopedBatchShare(BatchShare share);
  ~ScopedBatchShare();
  ScopedBatchShare(const ScopedBatchShare&) = delete;
  ScopedBatchShare& operator=(const ScopedBatchShare&) = delete;

 private:
  BatchShare outer_;
};

}  // namespace linnet
