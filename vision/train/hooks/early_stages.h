#pragma once

#include <linnet/backbone.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "vision/train/hooks/feature_cache.h"

namespace linnet::training {

/// A backbone's stages before its last two strides. Their maps are the largest, so they take about
/// half of a step, and what they detect differs least from one set of images to the next.
class EarlyStages {
 public:
  /// None unless the network is a backbone with maps at three strides or more.
  static std::optional<EarlyStages> of(nn::Module& network);

  const std::vector<nn::Module*>& layers() const { return layers_; }
  /// Of their last map, in float32, for one image of this size.
  std::int64_t map_bytes(Size2d image) const;
  /// None if the network does more with these images than run them through those in turn.
  std::optional<Cut> cut(const Tensor& images) const;

 private:
  EarlyStages(nn::Backbone& backbone, nn::FeatureInfo map)
      : backbone_(&backbone), map_(map), layers_(backbone.stages_up_to(map.stride)) {}

  nn::Backbone* backbone_;
  nn::FeatureInfo map_;
  std::vector<nn::Module*> layers_;
};

}  // namespace linnet::training
