#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/optimizer.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"

namespace linnet::nn {
namespace {

std::vector<Tensor> gradients_to_clip(std::string_view op, const std::vector<Tensor>& parameters,
                                      double limit) {
  if (!(limit >= 0)) fail("{}: the limit is {}, but must be at least 0", op, limit);
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters) {
    check_defined(op, "a parameter", parameter);
    if (parameter.grad().defined()) gradients.push_back(parameter.grad());
  }
  return gradients;
}

/// Returns the joint 2-norm of the gradients, even where their squares overflow or underflow.
double norm_of(const std::vector<Tensor>& gradients) {
  double squares = 0;
  for (const Tensor& gradient : gradients) squares += sum(gradient * gradient).item<double>();
  // Above this sum, the squares that underflowed in float32 are too small to matter.
  constexpr double kLeastExact = 1e-24;
  if (std::isnan(squares) || (squares >= kLeastExact && std::isfinite(squares))) {
    return std::sqrt(squares);
  }
  double norm = 0;
  for (const Tensor& gradient : gradients) {
    const double unit = gradient.numel() > 0 ? max(abs(gradient)).item<double>() : 0;
    if (std::isinf(unit)) return unit;
    if (unit == 0) continue;
    const Tensor scaled = gradient.to(DType::Float64) / unit;
    norm = std::hypot(norm, unit * std::sqrt(sum(scaled * scaled).item<double>()));
  }
  return norm;
}

}  // namespace

double clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm) {
  const std::vector<Tensor> gradients = gradients_to_clip("clip_grad_norm", parameters, max_norm);
  const Op profiled("clip_grad_norm", {});
  const double norm = norm_of(gradients);
  const double scale = max_norm / (norm + 1e-6);
  if (scale >= 1) return norm;
  for (const Tensor& gradient : gradients) {
    if (scale < std::numeric_limits<float>::min()) {
      // A factor this small would lose its precision as a single float32.
      gradient.mul_(std::sqrt(scale)).mul_(std::sqrt(scale));
    } else {
      gradient.mul_(scale);
    }
  }
  return norm;
}

void clip_grad_value(const std::vector<Tensor>& parameters, double max_value) {
  const std::vector<Tensor> gradients = gradients_to_clip("clip_grad_value", parameters, max_value);
  const Op profiled("clip_grad_value", {});
  for (const Tensor& gradient : gradients) {
    with_floating(gradient.dtype(), [&]<typename T>() {
      const auto limit = static_cast<T>(max_value);
      // A leaf's gradient is dense, so its elements can be visited in memory order.
      for (T& value : std::span(gradient.mutable_data<T>(), gradient.numel())) {
        value = std::clamp(value, -limit, limit);
      }
    });
  }
}

}  // namespace linnet::nn
