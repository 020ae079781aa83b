#pragma once

#include <linnet/tensor.h>

#include <initializer_list>
#include <vector>

// The overloads for one axis are templates, so that `{}` still means all axes and not axis 0.
namespace linnet {

///@{
/// Sums over one axis, a list of axes, or by default all. The reduced axes are dropped, or with
/// `keepdim` have size 1. Integers and bools sum to int64.
Tensor sum(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
template <std::same_as<int> Axis>
Tensor sum(const Tensor& input, Axis axis, bool keepdim = false) {
  return sum(input, std::vector{axis}, keepdim);
}
///@}

///@{
/// Averages a floating-point tensor over one axis, a list of axes, or by default all. The reduced
/// axes are dropped, or with `keepdim` have size 1.
Tensor mean(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
template <std::same_as<int> Axis>
Tensor mean(const Tensor& input, Axis axis, bool keepdim = false) {
  return mean(input, std::vector{axis}, keepdim);
}
///@}

/// The options of `var` and `linnet::std`.
struct VarOptions {
  /// The sum of squares is divided by the count minus this. 1 is Bessel's correction, and 0 is
  /// PyTorch's `unbiased=False`.
  double correction = 1;
  bool keepdim = false;  ///< Keeps the reduced axes, with size 1.
};

///@{
/// Returns the variance of a floating-point tensor over one axis, a list of axes, or by default
/// all.
Tensor var(const Tensor& input, const std::vector<int>& axes = {}, const VarOptions& options = {});
template <std::same_as<int> Axis>
Tensor var(const Tensor& input, Axis axis, const VarOptions& options = {}) {
  return var(input, std::vector{axis}, options);
}
///@}

///@{
/// Returns the standard deviation of a floating-point tensor over one axis, a list of axes, or by
/// default all. Call it as `linnet::std(x)`, since the plain name is also the standard library's.
/// Where the result is 0, so is the gradient.
Tensor std(const Tensor& input, const std::vector<int>& axes = {}, const VarOptions& options = {});
template <std::same_as<int> Axis>
Tensor std(const Tensor& input, Axis axis, const VarOptions& options = {}) {
  return linnet::std(input, std::vector{axis}, options);
}
///@}

///@{
/// Returns the largest values over one axis, a list of axes, or by default all, like `torch.amax`.
/// The reduced axes are dropped, or with `keepdim` have size 1. NaN propagates, and ties share the
/// gradient equally. For the indices, see `argmax`.
Tensor max(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
template <std::same_as<int> Axis>
Tensor max(const Tensor& input, Axis axis, bool keepdim = false) {
  return max(input, std::vector{axis}, keepdim);
}
///@}

///@{
/// Returns the smallest values over one axis, a list of axes, or by default all, like `torch.amin`.
/// The reduced axes are dropped, or with `keepdim` have size 1. NaN propagates, and ties share the
/// gradient equally. For the indices, see `argmin`.
Tensor min(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
template <std::same_as<int> Axis>
Tensor min(const Tensor& input, Axis axis, bool keepdim = false) {
  return min(input, std::vector{axis}, keepdim);
}
///@}

///@{
/// Returns log(sum(exp(input))) without overflow, over one axis, a list of axes, or by default all.
/// The reduced axes are dropped, or with `keepdim` have size 1.
Tensor logsumexp(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
template <std::same_as<int> Axis>
Tensor logsumexp(const Tensor& input, Axis axis, bool keepdim = false) {
  return logsumexp(input, std::vector{axis}, keepdim);
}
///@}

///@{
/// Returns a bool tensor that says whether any element is true or not 0, over one axis, a list of
/// axes, or by default all. The reduced axes are dropped, or with `keepdim` have size 1. No
/// elements give false.
Tensor any(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
template <std::same_as<int> Axis>
Tensor any(const Tensor& input, Axis axis, bool keepdim = false) {
  return any(input, std::vector{axis}, keepdim);
}
///@}

///@{
/// Returns a bool tensor that says whether every element is true or not 0, over one axis, a list of
/// axes, or by default all. The reduced axes are dropped, or with `keepdim` have size 1. No
/// elements give true.
Tensor all(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
template <std::same_as<int> Axis>
Tensor all(const Tensor& input, Axis axis, bool keepdim = false) {
  return all(input, std::vector{axis}, keepdim);
}
///@}

///@{
/// Returns the p-norm sum(|x|^p)^(1/p) of a floating-point tensor over one axis, a list of axes, or
/// by default all, like `torch.linalg.vector_norm`. The reduced axes are dropped, or with `keepdim`
/// have size 1. An infinite `p` gives the largest |x|, or if negative the smallest, and 0 counts
/// the elements that are not 0. The gradient at 0 is 0.
Tensor norm(const Tensor& input, double p = 2, const std::vector<int>& axes = {},
            bool keepdim = false);
template <std::same_as<int> Axis>
Tensor norm(const Tensor& input, double p, Axis axis, bool keepdim = false) {
  return norm(input, p, std::vector{axis}, keepdim);
}
///@}
void norm(const Tensor&, std::initializer_list<int>,
          bool = false) = delete;  // p comes before axes.

/// Returns the int64 index of the first largest element, or of the first NaN, among all the
/// elements in row-major order.
Tensor argmax(const Tensor& input);
/// Returns the int64 index of the first largest element, or of the first NaN, along an axis. That
/// axis is dropped, or with `keepdim` has size 1: [N, classes] -> [N] for axis 1.
Tensor argmax(const Tensor& input, int axis, bool keepdim = false);
/// Returns the int64 index of the first smallest element, or of the first NaN, among all the
/// elements in row-major order.
Tensor argmin(const Tensor& input);
/// Returns the int64 index of the first smallest element, or of the first NaN, along an axis. That
/// axis is dropped, or with `keepdim` has size 1: [N, classes] -> [N] for axis 1.
Tensor argmin(const Tensor& input, int axis, bool keepdim = false);

/// Returns exp(x) / sum(exp(x)) along an axis, without overflow. The result has the input's shape.
Tensor softmax(const Tensor& input, int axis);
/// Returns log(softmax(x)) along an axis, more accurately than the two functions in turn.
Tensor log_softmax(const Tensor& input, int axis);

/// Returns the cumulative sums along an axis, in the input's shape. Integers and bools sum to
/// int64.
Tensor cumsum(const Tensor& input, int axis);

/// The result of `sort` and `topk`.
struct Sorted {
  Tensor values;   ///< The sorted values, which are differentiable.
  Tensor indices;  ///< The int64 position along the axis that each value came from.
};

/// Sorts along an axis. Equal values keep their order, and NaN counts as the largest.
Sorted sort(const Tensor& input, int axis = -1, bool descending = false);
/// Returns the int64 indices that sort the input along an axis, in the input's shape. Equal values
/// keep their order, and NaN counts as the largest.
Tensor argsort(const Tensor& input, int axis = -1, bool descending = false);
/// Returns the `k` largest values along an axis, the largest first, or without `largest` the `k`
/// smallest, the smallest first: [N, classes] -> [N, k].
Sorted topk(const Tensor& input, std::int64_t k, int axis = -1, bool largest = true);

}  // namespace linnet
