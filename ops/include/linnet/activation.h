#pragma once

#include <linnet/arithmetic.h>
#include <linnet/tensor.h>

// `sigmoid` and `tanh` are in arithmetic.h, `softmax` and `log_softmax` in reduction.h.
namespace linnet {

Tensor relu(const Tensor& input);
Tensor relu6(const Tensor& input);
Tensor hardsigmoid(const Tensor& input);  ///< relu6(x + 3) / 6
Tensor hardswish(const Tensor& input);    ///< x * hardsigmoid(x)

Tensor leaky_relu(const Tensor& input, double negative_slope = 0.01);
Tensor silu(const Tensor& input);  ///< x * sigmoid(x)

enum class GeluApproximation { None, Tanh };

/// x times the chance that a standard normal variable is below x.
Tensor gelu(const Tensor& input, GeluApproximation approximation = GeluApproximation::None);

}  // namespace linnet
