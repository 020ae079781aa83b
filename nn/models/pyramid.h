#pragma once

#include <linnet/upsample.h>

#include <span>

#include "nn/models/mobilenet_blocks.h"

namespace linnet::nn {

/// A feature pyramid: each map is projected, added to the enlarged result of the coarser ones, and
/// mixed.
struct Pyramid : Module {
  Pyramid(std::span<const FeatureInfo> maps, std::int64_t width, std::int64_t kernel)
      : lateral(child("lateral", Sequential())), mix(child("mix", Sequential())) {
    for (const FeatureInfo& map : maps) {
      lateral.add(mobilenet::ConvNorm(padded_conv(map.channels, width, 1), "bn", nullptr));
      mix.add(block(width, kernel));
    }
  }

  static mobilenet::DepthwiseSeparable block(std::int64_t width, std::int64_t kernel) {
    return {{.hidden = width, .out = width, .kernel = kernel, .activation = relu},
            /*ends_linear=*/false};
  }

  /// Merges the last of `maps`, one for each level of the pyramid, and returns a map for each
  /// level. Both lists start with the finest map.
  std::vector<Tensor> merge(std::vector<Tensor> maps) {
    std::vector<Tensor> merged(lateral.size());
    for (std::size_t level = merged.size(); level-- > 0; maps.pop_back()) {
      Tensor x = lateral[level](maps.back());
      if (level + 1 < merged.size()) {
        x = x + upsample(merged[level + 1], {.size = {x.size(2), x.size(3)}});
      }
      merged[level] = mix[level](x);
    }
    return merged;
  }

  Sequential& lateral;
  Sequential& mix;
};

}  // namespace linnet::nn
