#pragma once

#include <linnet/tensor.h>

namespace linnet::nn {

/// Which size of a weight [out, in, ...] Kaiming initialisation scales by.
enum class FanMode {
  In,   ///< The inputs of each output, which preserves the variance of the activations.
  Out,  ///< The outputs of each input, which preserves the variance of the gradients.
};

/// Options for `kaiming_normal_` and `kaiming_uniform_`.
struct KaimingOptions {
  FanMode mode = FanMode::In;  ///< Whether to scale by the fan-in or the fan-out.
  /// The negative slope of the activation that follows: 0 for a ReLU, and 1 for no activation.
  double negative_slope = 0;
};

/// Fills a weight [out, in, ...] in place from a normal distribution with a standard deviation of
/// sqrt(2 / ((1 + negative_slope^2) * fan)), after He et al. (2015).
void kaiming_normal_(const Tensor& weight, const KaimingOptions& options = {});
/// Fills a weight [out, in, ...] in place, uniformly within sqrt(6 / ((1 + negative_slope^2) *
/// fan)), after He et al. (2015).
void kaiming_uniform_(const Tensor& weight, const KaimingOptions& options = {});

}  // namespace linnet::nn
