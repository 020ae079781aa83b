#pragma once

#include <linnet/autograd.h>

#include <functional>
#include <string_view>
#include <vector>

namespace linnet {

/// The forward function of a `custom_op`. It returns the op's output, and puts in `saved` the
/// tensors that the backward function needs.
using ForwardFunction = std::function<Tensor(std::vector<Tensor>& saved)>;

/// Calls an op whose gradient is written by hand, like a `torch.autograd.Function`. Neither
/// function is recorded for backward, so both may use other ops or raw pointers:
///
///     Tensor square(const Tensor& x) {
///       const auto forward = [&](std::vector<Tensor>& saved) {
///         saved = {x};
///         return x * x;
///       };
///       const auto backward = [](const BackwardContext& context) {
///         return std::vector{2 * context.saved(0) * context.grad()};
///       };
///       return custom_op("square", {x}, forward, backward);
///     }
///
/// `forward` runs at once. `backward` runs after the call has returned, so it captures by value.
Tensor custom_op(std::string_view name, std::vector<Tensor> inputs, const ForwardFunction& forward,
                 BackwardFunction backward);

}  // namespace linnet
