#pragma once

#include <linnet/layers.h>
#include <linnet/loader.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace linnet::training {

/// A network in two parts, of which the first no longer trains.
struct Cut {
  nn::Module& network;
  std::function<Tensor(const Tensor& images)> features;  ///< [N, C, H, W] -> [N, ...]
  std::shared_ptr<nn::Module> rest;                      ///< Gives the network's output from them.
};

/// None unless the network's output for these images is just its classifier's, of one row for each.
std::optional<Cut> cut_at_classifier(const std::shared_ptr<nn::Module>& network,
                                     const data::Dataset& dataset);

/// The features at a cut for each image of a dataset, computed when first asked for. That happens
/// in fixed chunks, so the values do not depend on the order of asking.
class FeatureCache {
 public:
  /// The images are those of this epoch of a loader with these options, which must not shuffle.
  FeatureCache(Cut cut, const data::Dataset& dataset, data::LoaderOptions options = {},
               std::int64_t epoch = 0);

  nn::Module& rest() const { return *cut_.rest; }

  /// Its `images` are features. The next image stands in for one that cannot be read.
  data::Batch batch(std::vector<std::int64_t> indices);

  /// Those of one chunk that can be read.
  std::vector<std::int64_t> readable_in(std::int64_t chunk);
  std::int64_t chunks() const { return loader_.size(); }
  const std::vector<data::Skipped>& skipped() const { return loader_.skipped(); }

 private:
  bool is_readable(std::int64_t index);

  Cut cut_;
  data::Dataset dataset_;
  std::int64_t chunk_size_;
  data::Loader loader_;
  std::int64_t epoch_;
  // [1, ...] for each image that has been tried, and undefined if it cannot be read.
  std::vector<std::optional<Tensor>> features_;
};

}  // namespace linnet::training
