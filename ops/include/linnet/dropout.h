#pragma once

#include <linnet/tensor.h>

namespace linnet {

/// In training, zeroes each element with the given probability and scales up the rest.
Tensor dropout(const Tensor& input, double probability = 0.5, bool training = true);

}  // namespace linnet
