#pragma once

#include <linnet/loader.h>

#include "core/internal/function_ref.h"
#include "vision/image/internal/geometry.h"

namespace linnet::data::detail {

/// Takes a sample from the cache to its final pixels, through the list of transforms that a
/// loader's options stand for. Any thread may call it.
class Pipeline {
 public:
  /// `options.seed` must be set.
  Pipeline(Dataset dataset, const LoaderOptions& options);

  const Dataset& dataset() const { return dataset_; }
  /// Returns the least number of rows to which a batch's first target is padded.
  std::int64_t least_rows() const { return least_rows_; }
  /// Returns sample `index`, augmented as it is at this position of this epoch. It may throw
  /// `Unreadable`.
  Sample load(std::int64_t index, std::int64_t epoch, std::int64_t place) const;
  /// Calls `body`, and adds the sample's name to any Error but `Unreadable`.
  void naming(std::int64_t index, FunctionRef<void()> body) const;

 private:
  /// Copies the cached sample into `sample`, through the first step if that is a crop which can
  /// skip the copy. Returns the steps of `before_` that are left.
  std::span<const TransformStep> place_sample(const Sample& cached, std::int64_t epoch,
                                              Generator& generator, Sample& sample) const;

  Dataset dataset_;
  Geometry geometry_;
  std::uint64_t seed_;
  std::int64_t mosaic_epochs_ = 0;
  std::int64_t least_rows_;
  /// The mosaic, which replaces the first step of `before_` in half of the samples.
  Transform mosaic_;
  Transform before_;  ///< The crop of the `Augment`, and then the caller's transform.
  Transform alternating_flip_;
  Transform after_;  ///< The flips, turns, shifts and jitter of the `Augment`.
};

}  // namespace linnet::data::detail
