#pragma once

#include <linnet/tensor.h>

#include <cstdint>
#include <vector>

#include "vision/train/internal/distributed/transport.h"

namespace linnet::distributed {

/// Sums the gradients of one backward over the ranks, while it runs. The parameters are packed into
/// buckets, last first. A bucket is sent once it and all before it are complete, so every rank
/// sends them in the same order, whatever order its gradients come in.
class GradientSum {
 public:
  /// Hooks the parameters, and sets aside the gradients that they have from earlier backwards.
  GradientSum(Transport& transport, const std::vector<Tensor>& parameters,
              std::int64_t bucket_bytes);
  /// Removes those hooks, and leaves the user's.
  ~GradientSum();
  GradientSum(const GradientSum&) = delete;
  GradientSum& operator=(const GradientSum&) = delete;

  /// After backward: sends the buckets that wait for a gradient which never came.
  void send_rest();
  /// Adds the sums to the earlier gradients. A parameter that no rank reached is left as it was.
  void finish();

 private:
  struct Entry {
    Tensor parameter;
    std::int64_t offset;  // In its bucket.
    Tensor earlier_gradient;
    HookHandle hook = {};
  };

  /// Sent as the entries' gradients, and then a 1 or 0 for each: whether this rank has one.
  struct Bucket {
    DType dtype;
    std::vector<Entry> entries = {};
    std::int64_t elements = 0;
    std::size_t ready = 0;
  };

  void send(const Bucket& bucket);

  Transport& transport_;
  std::vector<Bucket> buckets_;
  std::size_t sent_ = 0;
};

}  // namespace linnet::distributed
