#pragma once

#include <linnet/tensor.h>

namespace linnet {

/// Zeroes each element with the given probability, and divides the others by 1 - probability.
/// Without `training`, it changes nothing.
Tensor dropout(const Tensor& input, double probability = 0.5, bool training = true);

}  // namespace linnet
