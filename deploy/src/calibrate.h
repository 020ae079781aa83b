#pragma once

#include <linnet/quantize.h>

#include "deploy/src/node.h"

namespace linnet::deploy {

/// It always includes 0.
struct ValueRange {
  float low = 0;
  float high = 0;
};

/// What the results of a float graph's nodes were like on some samples. Indexed by node.
struct Observations {
  std::vector<ValueRange> extremes;
  std::vector<ValueRange> percentiles;  // Empty for `Calibration::MinMax`.
  std::vector<Tensor> channel_means;    // Of the inputs of layers.
};

Observations observe(const Nodes& nodes, const Tensor& samples, const QuantizeOptions& options);

}  // namespace linnet::deploy
