#pragma once

#include <linnet/tensor.h>

#include <vector>

namespace linnet {

/// No axes means all of them. Integers and bools sum to int64.
Tensor sum(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
Tensor mean(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);

struct VarOptions {
  double correction = 1;  ///< The sum of squares is divided by the count less this.
  bool keepdim = false;
};

Tensor var(const Tensor& input, const std::vector<int>& axes = {}, const VarOptions& options = {});

// PyTorch's amax and amin: values without indices. NaN wins, and ties share the gradient equally.
Tensor max(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
Tensor min(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);

/// log(sum(exp(input))), without overflow.
Tensor logsumexp(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);

// Each also takes one axis, as in `sum(x, 1)`. These are templates, so that `{}` still means all
// axes and not axis 0.
template <std::same_as<int> Axis>
Tensor sum(const Tensor& input, Axis axis, bool keepdim = false) {
  return sum(input, std::vector{axis}, keepdim);
}
template <std::same_as<int> Axis>
Tensor mean(const Tensor& input, Axis axis, bool keepdim = false) {
  return mean(input, std::vector{axis}, keepdim);
}
template <std::same_as<int> Axis>
Tensor max(const Tensor& input, Axis axis, bool keepdim = false) {
  return max(input, std::vector{axis}, keepdim);
}
template <std::same_as<int> Axis>
Tensor min(const Tensor& input, Axis axis, bool keepdim = false) {
  return min(input, std::vector{axis}, keepdim);
}
template <std::same_as<int> Axis>
Tensor logsumexp(const Tensor& input, Axis axis, bool keepdim = false) {
  return logsumexp(input, std::vector{axis}, keepdim);
}
template <std::same_as<int> Axis>
Tensor var(const Tensor& input, Axis axis, const VarOptions& options = {}) {
  return var(input, std::vector{axis}, options);
}

// The int64 index of the first extreme, or of the first NaN. Without an axis, it counts all the
// elements in row-major order.
Tensor argmax(const Tensor& input);
Tensor argmax(const Tensor& input, int axis, bool keepdim = false);
Tensor argmin(const Tensor& input);
Tensor argmin(const Tensor& input, int axis, bool keepdim = false);

Tensor softmax(const Tensor& input, int axis);
Tensor log_softmax(const Tensor& input, int axis);

/// Running sums along the axis. Integers and bools sum to int64.
Tensor cumsum(const Tensor& input, int axis);

struct Sorted {
  Tensor values;   ///< Differentiable.
  Tensor indices;  ///< Int64: where along the axis each value came from.
};

// Equal values keep their order, and NaN counts as the largest.
Sorted sort(const Tensor& input, int axis = -1, bool descending = false);
Tensor argsort(const Tensor& input, int axis = -1, bool descending = false);
/// The first `k` of a descending sort, or without `largest` of an ascending one.
Sorted topk(const Tensor& input, std::int64_t k, int axis = -1, bool largest = true);

}  // namespace linnet
