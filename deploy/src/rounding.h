#pragma once

#include "deploy/src/calibrate.h"

// Chooses the quantisation parameters of activations, and rounds weights.
namespace linnet::deploy {

QuantParams quant_over(ValueRange range);

/// Quantisation parameters that suit every channel, once each is multiplied by its factor.
struct StretchedParams {
  QuantParams quant;
  Tensor factors;
};

/// The range of each channel runs from `lows`, which are at most 0, to `highs`.
StretchedParams stretched_quant(const Tensor& lows, const Tensor& highs);

struct Int8Weights {
  Tensor weight;
  Tensor bias;
  Tensor scales;
};

/// The result never `can_saturate`. The bias takes up the mean error that rounding the weights
/// causes on inputs with these means.
Int8Weights round_weights(const Tensor& weight, const Tensor& bias, std::int64_t groups,
                          float input_scale, const Tensor& input_means);

/// Whether other runtimes could get a layer with these weight bytes wrong. Without VNNI, x86 adds
/// byte products in pairs, in 16 bits (vpmaddubsw), which hold 255 * 128 but not 255 * 129.
bool can_saturate(const Tensor& weight, std::int64_t groups);

}  // namespace linnet::deploy
