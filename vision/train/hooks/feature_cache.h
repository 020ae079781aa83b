#pragma once

#include <linnet/train_options.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace linnet::training {

/// Returns a [1, C, H, W] batch of zeros, on which to capture a network that takes this input.
inline Tensor blank_image(const data::Preprocessing& input) {
  return zeros({1, input.channels, input.size.height, input.size.width});
}

/// A network in two parts, of which the first no longer trains.
struct Cut {
  nn::Module& network;
  std::function<Tensor(const Tensor& images)> features;  ///< [N, C, H, W] -> [N, ...]
  std::shared_ptr<nn::Module> rest;                      ///< Gives the network's output from them.
};

/// The features at a cut for each image of a dataset, computed when first asked for. That happens
/// in fixed chunks, so the values do not depend on the order of asking.
class FeatureCache {
 public:
  /// The images are those of this epoch of a loader with these options, which must not shuffle.
  FeatureCache(Cut cut, const data::Dataset& dataset, data::LoaderOptions options = {},
               std::int64_t epoch = 0);

  /// Returns the cache of one of a recipe's views of the images. View 0 is not augmented, since
  /// that is how the model will meet them.
  static FeatureCache of_view(Cut cut, const data::Dataset& dataset, const Recipe& recipe,
                              std::int64_t view);

  const Cut& cut() const { return cut_; }
  std::int64_t size() const { return images_; }
  nn::Module& rest() const { return *cut_.rest; }

  /// Returns a batch of these images, whose `images` are features. The next image stands in for one
  /// that cannot be read.
  data::Batch batch(const std::vector<std::int64_t>& indices);
  /// Makes the plan score the rest of the network on these features.
  void score_in(EpochPlan& plan);

 private:
  /// Returns a batch of the loader, with features in place of its images.
  const data::Batch& chunk(std::int64_t number);

  Cut cut_;
  std::int64_t images_;
  std::int64_t chunk_size_;
  data::Loader loader_;
  std::int64_t epoch_;
  std::vector<std::optional<data::Batch>> chunks_;
};

}  // namespace linnet::training
