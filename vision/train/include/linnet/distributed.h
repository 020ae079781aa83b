#pragma once

#include <linnet/error.h>
#include <linnet/evaluation.h>
#include <linnet/loader.h>
#include <linnet/module.h>

#include <cstdint>
#include <memory>

// Training on several processes, or ranks, that mpirun started. docs/distributed.md is the guide.
namespace linnet::distributed {

/// Returns this process's rank, from 0. Under mpirun, the first use of anything in this namespace
/// starts MPI, unless the program has, and waits for the other ranks. Elsewhere the rank is 0, and
/// MPI is never started.
int rank();
/// Returns the number of ranks that mpirun started, or 1 without mpirun.
int world_size();

/// The exception that every rank but one throws when the whole job fails. Rank 0 throws a plain
/// Error, so a program that prints nothing for a SecondaryError reports each failure once. If rank
/// 0 has stopped answering, the first rank that still answers throws the plain Error.
class SecondaryError : public Error {
 public:
  using Error::Error;
};

/// The options of `DataParallel`.
struct DataParallelOptions {
  /// Whether batch norm takes its statistics over the whole batch, like PyTorch's `SyncBatchNorm`,
  /// and not over each rank's shard.
  bool sync_batch_norm = false;
  /// The size of a bucket of gradients in bytes. A bucket is sent to the other ranks as soon as it
  /// is full, while backward goes on.
  std::int64_t bucket_bytes = 1 << 20;
};

class Replica;

/// Data-parallel training for your own loop, like PyTorch's `DistributedDataParallel`. Each rank
/// works on one shard of each batch, and gets the gradient of the whole batch:
///
///     distributed::DataParallel parallel(model);
///     data::Loader loader = parallel.loader(dataset, {.batch_size = 128, .shuffle = true});
///     for (const auto& [images, labels] : loader) {
///       optimizer.zero_grad();
///       parallel.backward(cross_entropy(parallel.forward(images), labels));
///       optimizer.step();
///     }
///
/// Every rank has to make the same calls in the same order. The model must outlive this.
class DataParallel {
 public:
  /// Copies rank 0's parameters and buffers into `model` on every rank.
  explicit DataParallel(nn::Module& model, const DataParallelOptions& options = {});
  ///@{
  /// Moves the wrapper, which goes on referring to the same model.
  DataParallel(DataParallel&&) noexcept;
  DataParallel& operator=(DataParallel&&) noexcept;
  ///@}
  /// Ends data-parallel training. The model keeps its weights.
  ~DataParallel();

  /// Returns a loader of this rank's shard of each batch. `options.batch_size` counts the images of
  /// all ranks together, and all ranks use rank 0's seed.
  data::Loader loader(const data::Dataset& dataset, data::LoaderOptions options = {}) const;

  /// Runs the model on this rank's shard [n, ...], and returns its output. Shards may differ in
  /// size, and may be empty.
  Tensor forward(const Tensor& shard);

  /// Backpropagates `loss`, which is the mean over the shard of the latest `forward`. It adds to
  /// each parameter the gradient of the mean loss over the whole batch, and returns that mean.
  double backward(const Tensor& loss);
  /// Backpropagates a loss that is a sum over the shard divided by `divisor`, such as the sum of
  /// its samples' class weights, and not by the shard's size. It returns the loss of the whole
  /// batch.
  double backward(const Tensor& loss, double divisor);

  /// Scores a classifier on a dataset, with each rank taking a share of the images. It first copies
  /// rank 0's buffers to every rank, and all ranks get the whole result.
  TaskScores evaluate(const data::Dataset& dataset, const EvaluateOptions& options = {});

 private:
  std::unique_ptr<Replica> replica_;
};

}  // namespace linnet::distributed
