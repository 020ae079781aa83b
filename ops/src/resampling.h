#pragma once

#include <linnet/autograd.h>
#include <linnet/window.h>

#include <functional>
#include <string_view>
#include <vector>

// Linear maps that resize an image one axis at a time: upsampling and adaptive pooling.
namespace linnet {

struct WeightedPosition {
  std::int64_t position;
  double weight;
};

/// The input positions that one output position sums.
using Blend = std::vector<WeightedPosition>;
/// Gives the blend of position `at`, on an axis that goes from `inputs` to `outputs` positions.
using BlendRule = std::function<Blend(std::int64_t at, std::int64_t inputs, std::int64_t outputs)>;

/// Checks, computes and records the op `name`: [N, C, H, W] -> [N, C, size.height, size.width].
Tensor resample_op(std::string_view name, const Tensor& input, Size2d size, const BlendRule& rule,
                   std::vector<Attribute> attributes = {});

}  // namespace linnet
