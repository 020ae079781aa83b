// The compound assignments, such as +=.
#include <linnet/arithmetic.h>

#include "core/internal/check.h"
#include "core/internal/op_observer.h"
#include "core/internal/tensor_impl.h"

namespace linnet {
namespace {

const Tensor& assign(std::string_view op, const Tensor& left, const Tensor& result) {
  if (result.shape() != left.shape() || is_floating(result.dtype()) != is_floating(left.dtype()) ||
      (left.dtype() == DType::Bool && result.dtype() != DType::Bool)) {
    fail("{}: the result is {} {}, which does not fit the left side, {} {}", op, result.dtype(),
         result.shape(), left.dtype(), left.shape());
  }
  if (!result.requires_grad() && !OpObserver::is_watching()) return left.copy_(result);
  if (grad_enabled() && left.requires_grad() && left.is_leaf()) {
    fail("{}: the left side is a leaf that needs a gradient, so it can change only under NoGrad",
         op);
  }
  if (left.numel() * size_of(left.dtype()) != impl_of(left).storage->bytes()) {
    fail("{}: the left side {} is a view of other memory, and a write to it cannot be recorded", op,
         left.shape());
  }
  impl_of(left) = impl_of(result.to(left.dtype()));
  return left;
}

}  // namespace

const Tensor& operator+=(const Tensor& left, const Tensor& right) {
  return assign("+=", left, left + right);
}
const Tensor& operator-=(const Tensor& left, const Tensor& right) {
  return assign("-=", left, left - right);
}
const Tensor& operator*=(const Tensor& left, const Tensor& right) {
  return assign("*=", left, left * right);
}
const Tensor& operator/=(const Tensor& left, const Tensor& right) {
  return assign("/=", left, left / right);
}
const Tensor& operator%=(const Tensor& left, const Tensor& right) {
  return assign("%=", left, left % right);
}
const Tensor& operator+=(const Tensor& left, Scalar right) {
  return assign("+=", left, left + right);
}
const Tensor& operator-=(const Tensor& left, Scalar right) {
  return assign("-=", left, left - right);
}
const Tensor& operator*=(const Tensor& left, Scalar right) {
  return assign("*=", left, left * right);
}
const Tensor& operator/=(const Tensor& left, Scalar right) {
  return assign("/=", left, left / right);
}
const Tensor& operator%=(const Tensor& left, Scalar right) {
  return assign("%=", left, left % right);
}

}  // namespace linnet
