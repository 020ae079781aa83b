#pragma once

#include <linnet/arithmetic.h>
#include <linnet/reduction.h>
#include <linnet/tensor.h>

#include <string_view>

// These fuse into the batch norm before them and the layer after them, as does `sigmoid`. That and
// `tanh` are in arithmetic.h, `softmax` and `log_softmax` in reduction.h.
namespace linnet {

namespace detail {
/// A row of the table in ops/kernels/elementwise/activation-inl.h.
Tensor activate(std::string_view name, const Tensor& input, double parameter = 0);
}  // namespace detail

/// Returns max(x, 0) for each element.
inline Tensor relu(const Tensor& input) { return detail::activate("relu", input); }
/// Returns min(max(x, 0), 6) for each element.
inline Tensor relu6(const Tensor& input) { return detail::activate("relu6", input); }
/// Returns x for each positive element, and negative_slope * x for the others.
inline Tensor leaky_relu(const Tensor& input, double negative_slope = 0.01) {
  return detail::activate("leaky_relu", input, negative_slope);
}

/// Returns relu6(x + 3) / 6 for each element.
inline Tensor hardsigmoid(const Tensor& input) { return detail::activate("hardsigmoid", input); }
/// Returns x * hardsigmoid(x) for each element.
inline Tensor hardswish(const Tensor& input) { return detail::activate("hardswish", input); }
/// Returns x * sigmoid(x) for each element, which is also known as swish.
inline Tensor silu(const Tensor& input) { return detail::activate("silu", input); }

/// Returns log(1 + exp(beta * x)) / beta for each element.
inline Tensor softplus(const Tensor& input, double beta = 1) {
  return detail::activate("softplus", input, beta);
}

/// Keeps the positive elements, and turns the others into alpha * (exp(x) - 1). It does not fuse.
Tensor elu(const Tensor& input, double alpha = 1);

/// Keeps the positive elements of input [N, C, ...], and multiplies the others by `weight`, which
/// holds one slope, [1], or one for each channel, [C]. It does not fuse.
Tensor prelu(const Tensor& input, const Tensor& weight);

/// The formula that `gelu` uses, like PyTorch's `approximate`.
enum class GeluApproximation {
  None,  ///< Uses the exact formula, with the error function.
  Tanh,  ///< Uses the approximation with tanh.
};

/// Returns x times the standard normal distribution function at x, for each element.
inline Tensor gelu(const Tensor& input, GeluApproximation approximation = GeluApproximation::None) {
  return detail::activate(approximation == GeluApproximation::Tanh ? "gelu_tanh" : "gelu", input);
}

}  // namespace linnet
