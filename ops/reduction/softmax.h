#pragma once

#include <linnet/tensor.h>

namespace linnet {

/// The gradient of the input of `log_softmax`, from its output and that output's gradient.
Tensor log_softmax_gradient(const Tensor& output, const Tensor& grad, int axis);

}  // namespace linnet
