#pragma once

#include <linnet/tensor.h>

namespace linnet {

Tensor relu(const Tensor& input);
Tensor relu6(const Tensor& input);
Tensor hardsigmoid(const Tensor& input);  ///< relu6(x + 3) / 6
Tensor hardswish(const Tensor& input);    ///< x * hardsigmoid(x)

Tensor tanh(const Tensor& input);

}  // namespace linnet
