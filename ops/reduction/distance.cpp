// Roots of sums of powers: norms, distances and the standard deviation. All are made of other ops.
#include <linnet/arithmetic.h>
#include <linnet/distance.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <cmath>

#include "core/internal/check.h"
#include "core/internal/precision.h"

namespace linnet {
namespace {

/// A power of values that are not negative. Below an exponent of 1 the slope at 0 is infinite, and
/// would spread NaN, so the gradient there is 0 as in PyTorch.
Tensor power_flat_at_zero(const Tensor& values, double exponent) {
  if (exponent >= 1) return exponent == 1 ? values : pow(values, exponent);
  const Tensor is_zero = values == 0;
  return masked_fill(pow(masked_fill(values, is_zero, 1), exponent), is_zero,
                     exponent > 0 ? 0 : HUGE_VAL);
}

void check_floating_axes(std::string_view op, const Tensor& input, const std::vector<int>& axes) {
  check_floating(op, "input", input);
  for (const int axis : axes) wrap_axis(op, axis, input.dim());
}

}  // namespace

Tensor std(const Tensor& input, const std::vector<int>& axes, const VarOptions& options) {
  check_floating_axes("std", input, axes);
  return power_flat_at_zero(var(input, axes, options), 0.5);
}

Tensor norm(const Tensor& input, double p, const std::vector<int>& axes, bool keepdim) {
  check_floating_axes("norm", input, axes);
  if (std::isnan(p)) fail("norm: p is NaN");
  if (p == 0) return sum((input != 0).to(input.dtype()), axes, keepdim);
  if (std::isinf(p)) return p > 0 ? max(abs(input), axes, keepdim) : min(abs(input), axes, keepdim);
  const Tensor powers = p == 2 ? pow(input, 2) : power_flat_at_zero(abs(input), p);
  return power_flat_at_zero(sum(powers, axes, keepdim), 1 / p);
}

Tensor cdist(const Tensor& first, const Tensor& second, double p) {
  check_floating("cdist", "first", first);
  check_floating("cdist", "second", second);
  if (first.dim() < 2 || second.dim() < 2 || first.size(-1) != second.size(-1) ||
      first.dtype() != second.dtype()) {
    fail(
        "cdist: the inputs are {} {} and {} {}, but must be [..., P, D] and [..., R, D] of one "
        "dtype",
        first.dtype(), first.shape(), second.dtype(), second.shape());
  }
  if (!(p >= 0)) fail("cdist: p is {}, but must be 0 or more", p);
  constexpr std::int64_t kMostDirectRows = 25;  // PyTorch's limit.
  if (p != 2 || std::max(first.size(-2), second.size(-2)) <= kMostDirectRows) {
    return norm(unsqueeze(first, -2) - unsqueeze(second, -3), p, -1);
  }
  // The terms cancel, which would leave a rounded product no digits.
  const PrecisionOfForward exact(Precision::Float32);
  const Tensor columns = transpose(second, -1, -2);
  const Tensor squares =
      sum(pow(first, 2), -1, true) + sum(pow(columns, 2), -2, true) - 2 * matmul(first, columns);
  return power_flat_at_zero(clamp(squares, 0), 0.5);
}

Tensor cosine_similarity(const Tensor& first, const Tensor& second, int axis, double eps) {
  check_floating("cosine_similarity", "first", first);
  check_floating("cosine_similarity", "second", second);
  if (!(eps >= 0)) fail("cosine_similarity: eps is {}, but must be 0 or more", eps);
  const Tensor products = first * second;
  // Counted from the end, it is the same axis of both operands.
  axis = wrap_axis("cosine_similarity", axis, products.dim()) - products.dim();
  const auto length = [&](const Tensor& x) {
    const bool has_axis = x.dim() >= -axis && x.size(axis) == products.size(axis);
    return clamp(norm(has_axis ? x : expand(x, products.shape()), 2, axis), eps);
  };
  return sum(products, axis) / length(first) / length(second);
}

}  // namespace linnet
