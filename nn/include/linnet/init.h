#pragma once

#include <linnet/tensor.h>

namespace linnet::nn {

enum class FanMode { In, Out };

struct KaimingOptions {
  FanMode mode = FanMode::In;  ///< Keeps the variance of the outputs, or that of the gradients.
  double negative_slope = 0;   ///< Of the activation that follows: 0 for a ReLU, 1 for none.
};

// He et al. (2015). Each fills a weight [out, in, ...] in place, even one that needs a gradient.
void kaiming_normal_(const Tensor& weight, const KaimingOptions& options = {});
void kaiming_uniform_(const Tensor& weight, const KaimingOptions& options = {});

}  // namespace linnet::nn
