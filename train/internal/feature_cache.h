#pragma once

#include <linnet/layers.h>
#include <linnet/loader.h>

#include <cstdint>
#include <vector>

namespace linnet::training {

/// What a frozen backbone hands to its classifier for each image of a dataset, computed when first
/// asked for. That happens in fixed chunks, so the values do not depend on the order of asking.
class FeatureCache {
 public:
  /// Whether the network's output for these images is just its classifier's, of one row for each.
  static bool suits(nn::Module& network, const data::Dataset& dataset);

  /// The images are those of this epoch of a loader with these options, which must not shuffle.
  FeatureCache(nn::Module& network, const data::Dataset& dataset, data::LoaderOptions options,
               std::int64_t epoch);

  /// Its `images` are features. The next image stands in for one that cannot be read.
  data::Batch batch(std::vector<std::int64_t> indices);

  /// Those of one chunk that can be read.
  std::vector<std::int64_t> readable_in(std::int64_t chunk);
  std::int64_t chunks() const { return loader_.size(); }
  const std::vector<data::Skipped>& skipped() const { return loader_.skipped(); }

 private:
  enum class State : std::uint8_t { Unknown, Kept, Unreadable };

  bool is_readable(std::int64_t index);

  nn::Module& network_;
  data::Dataset dataset_;
  std::int64_t chunk_size_;
  data::Loader loader_;
  std::int64_t epoch_;
  Tensor features_;  // [images, features]
  std::vector<State> states_;
};

}  // namespace linnet::training
