#pragma once

#include <linnet/error.h>
#include <linnet/evaluation.h>
#include <linnet/loader.h>
#include <linnet/module.h>

#include <cstdint>
#include <memory>

// Training on several processes, or ranks, that mpirun started. docs/distributed.md is the guide.
namespace linnet::distributed {

// Under mpirun, the first use of anything here starts MPI, unless the program has, and waits for
// the other ranks. Elsewhere the process is rank 0 of 1, and MPI is never started.
int rank();
int world_size();

/// What the other ranks throw when the job fails as a whole. Rank 0 throws a plain Error, so a
/// program that keeps quiet about this one reports each cause once. If rank 0 has stopped
/// answering, the first rank that has not takes its part.
class SecondaryError : public Error {
 public:
  using Error::Error;
};

struct DataParallelOptions {
  bool sync_batch_norm = false;         ///< Normalise over the whole batch, not each rank's shard.
  std::int64_t bucket_bytes = 1 << 20;  ///< Gradients are sent once this many are ready.
};

class Replica;

/// Makes a training loop work on one shard of each batch, with the gradient of the whole:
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
  /// Gives the model the parameters and buffers that it has on rank 0.
  explicit DataParallel(nn::Module& model, const DataParallelOptions& options = {});
  DataParallel(DataParallel&&) noexcept;
  DataParallel& operator=(DataParallel&&) noexcept;
  ~DataParallel();

  /// Loads this rank's shard of each batch of `options.batch_size` images, with rank 0's seed.
  data::Loader loader(const data::Dataset& dataset, data::LoaderOptions options = {}) const;

  /// Runs the model on this rank's shard [n, ...]. Shards may differ in size, and may be empty.
  Tensor forward(const Tensor& shard);

  /// Takes the mean loss over the shard of the latest `forward`. Adds to each parameter the
  /// gradient of the mean over the whole batch, and returns that mean.
  double backward(const Tensor& loss);
  /// For a loss that was divided by something other than the shard's size, such as the sum of its
  /// samples' class weights.
  double backward(const Tensor& loss, double divisor);

  /// Gives the model rank 0's buffers and scores it, each rank on a part of the dataset. All get
  /// the whole result.
  TaskScores evaluate(const data::Dataset& dataset, const EvaluateOptions& options = {});

 private:
  std::unique_ptr<Replica> replica_;
};

}  // namespace linnet::distributed
