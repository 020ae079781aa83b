#pragma once

#include "deploy/src/calibrate.h"

// Chooses the grids of activations, and rounds weights.
namespace linnet::deploy {

Grid grid_over(ValueRange range);

/// A grid that suits every channel, once each is multiplied by its factor.
struct StretchedGrid {
  Grid grid;
  Tensor factors;
};

/// The range of each channel runs from `lows`, which are at most 0, to `highs`.
StretchedGrid stretched_grid(const Tensor& lows, const Tensor& highs);

struct Int8Weights {
  Tensor weight;
  Tensor bias;
  Tensor scales;
};

/// The bias takes up the mean error that rounding the weights causes on inputs with these means.
Int8Weights round_weights(const Tensor& weight, const Tensor& bias, std::int64_t groups,
                          float input_scale, const Tensor& input_means);

}  // namespace linnet::deploy
