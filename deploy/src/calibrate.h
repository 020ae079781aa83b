#pragma once

#include <linnet/quantize.h>

#include "deploy/src/node.h"

namespace linnet::deploy {

/// It always includes 0.
struct ValueRange {
  float low = 0;
  float high = 0;
};

/// What the result of a float graph's node was like on some samples.
struct Observation {
  ValueRange extremes;
  ValueRange percentiles;  // Unless the calibration is `MinMax`.
  // For each channel, of the inputs and results of layers.
  Tensor means;
  Tensor lows;
  Tensor highs;

  ValueRange range(Calibration calibration) const {
    return calibration == Calibration::MinMax ? extremes : percentiles;
  }
};

/// One for each node.
std::vector<Observation> observe(const Nodes& nodes, const Tensors& samples,
                                 const QuantizeOptions& options);

/// Returns the samples [begin, end) of each input's batch.
Tensors some_samples(Tensors samples, std::int64_t begin, std::int64_t end);

}  // namespace linnet::deploy
