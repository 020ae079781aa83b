#pragma once

#include <linnet/tensor.h>

#include <cstddef>
#include <string>
#include <vector>

namespace linnet::distributed {

/// The collective operations between the ranks. One that waits for a rank that has exited throws,
/// and so does one that waits longer than `rank_timeout()`.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Every rank's bytes, end to end. `sizes` has the length of each.
  virtual std::string all_gather(std::string mine, const std::vector<std::size_t>& sizes) = 0;
  /// Rank 0's bytes. The other ranks pass as many.
  virtual std::string broadcast(std::string bytes) = 0;

  // Sums of flat tensors run in the background. They need the same order on all ranks among
  // themselves, but not relative to the calls above.
  virtual void start_sum(const Tensor& values) = 0;
  /// Moves the sums along, which happens only during calls to the transport.
  virtual void advance_sums() = 0;
  /// The results of those started since the last call, in order.
  virtual std::vector<Tensor> finish_sums() = 0;
};

/// Joins the other ranks, or returns null if there are none. Call it once. The transport is never
/// destroyed, since it takes its leave while the process exits.
Transport* connect_ranks();

/// Throws for a failure of the whole job: an Error on rank 0, and a SecondaryError elsewhere.
[[noreturn]] void fail_job(int rank, const std::string& message);

}  // namespace linnet::distributed
