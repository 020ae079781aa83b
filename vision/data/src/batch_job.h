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

  /// `indices` are the samples from place `first` of the epoch on.
  BatchJob(std::shared_ptr<const Pipeline> pipeline, std::int64_t epoch, std::int64_t first,
           std::span<const std::int64_t> indices);

  std::int64_t epoch() const { return epoch_; }
  std::int64_t first() const { return first_; }
  std::int64_t size() const { return std::ssize(slots_); }

  /// Loads samples until all have been claimed. It keeps any exception for `stack`.
  void work();
  /// Lets no further sample be claimed. The job cannot be completed after that.
  void cancel() { next_ = size(); }
  /// Has the caller's team load what is left, and waits for the samples that others have claimed.
  void complete();

  // These are for the thread that has completed the job.
  const Slot& slot(std::int64_t i) const { return slots_[i]; }
  /// Loads another sample at this place.
  void replace(std::int64_t i, std::int64_t index);
  /// Gives the readable samples as a batch, or throws what the first that failed threw.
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
