#pragma once

#include <array>
#include <atomic>
#include <exception>
#include <mutex>

#include "vision/data/src/pipeline.h"
#include "vision/image/internal/collate.h"
#include "vision/image/internal/input.h"

namespace linnet::data::detail {

/// The loading of one batch. Any threads may claim its samples, one at a time. Each is read,
/// transformed and written in one go, while its pixels are in that core's cache.
class BatchJob {
 public:
  struct Slot {
    std::int64_t index = 0;
    std::optional<std::string> unreadable = {};  ///< The cause, if the sample cannot be read.
    std::exception_ptr failure = {};
    std::array<std::int64_t, 3> shape = {};  ///< The input's channels, height and width.
    std::vector<FieldTensor> inputs = {};
    std::vector<FieldTensor> targets = {};
  };

  /// Makes a job for the samples `indices`, which start at position `first` of the epoch.
  BatchJob(std::shared_ptr<const Pipeline> pipeline, std::int64_t epoch, std::int64_t first,
           std::span<const std::int64_t> indices);

  std::int64_t epoch() const { return epoch_; }
  std::int64_t first() const { return first_; }
  std::int64_t size() const { return std::ssize(slots_); }

  /// Loads samples until all have been claimed. It keeps any exception for `stack`.
  void work();
  /// Lets no further sample be claimed. The job cannot be completed after that.
  void cancel() { next_ = size(); }
  /// Loads the remaining samples on the caller's thread team, and waits for those that other
  /// threads have claimed.
  void complete();

  // Only the thread that has completed the job may call the next three.
  const Slot& slot(std::int64_t i) const { return slots_[i]; }
  /// Loads the dataset's sample `index` into slot `i`, in place of the one there.
  void replace(std::int64_t i, std::int64_t index);
  /// Returns the readable samples as a batch, or rethrows the exception of the first sample that
  /// failed.
  Batch stack() const;

 private:
  void load_slot(std::int64_t i);
  void write(std::int64_t i, const Sample& sample);

  std::shared_ptr<const Pipeline> pipeline_;
  std::int64_t epoch_;
  std::int64_t first_;
  std::vector<Slot> slots_;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<int> unfinished_;

  // The first sample to be ready sets the shape of the images.
  std::mutex mutex_;
  std::array<std::int64_t, 3> shape_ = {};
  std::optional<Normalisation> normalisation_;
  Tensor images_;
  std::atomic<float*> pixels_ = nullptr;
};

}  // namespace linnet::data::detail
