#pragma once

#include <linnet/distributed.h>

#include <cstdint>
#include <optional>

#include "ops/internal/batch_share.h"
#include "vision/train/internal/distributed/process_group.h"

namespace linnet::distributed {

/// One rank's copy of a model, kept equal to the others. Every call is collective. In a group of
/// one, each does just what a loop without it would.
class Replica {
 public:
  /// Takes rank 0's parameters and buffers.
  Replica(ProcessGroup group, nn::Module& model, const DataParallelOptions& options);

  const ProcessGroup& group() const { return group_; }
  nn::Module& model() const { return model_; }

  /// Begins a batch of which this rank has `samples`. Run the model under a ScopedBatchShare of it.
  BatchShare begin_batch(std::int64_t samples, bool force_sync = false);
  /// See DataParallel::backward.
  double backward(const Tensor& loss, std::optional<double> divisor = {});
  void take_buffers_of_rank_0() const;

 private:
  double weight_of(std::optional<double> divisor) const;

  ProcessGroup group_;
  nn::Module& model_;
  DataParallelOptions options_;
  std::optional<double> share_of_batch_;
};

}  // namespace linnet::distributed
