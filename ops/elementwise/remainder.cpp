#include <linnet/arithmetic.h>
#include <linnet/autograd.h>

#include <cmath>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "ops/elementwise/elementwise.h"
#include "ops/internal/definitions.h"
#include "ops/reduction/sum_to.h"

namespace linnet {
namespace {

/// C++ gives the sign of the dividend, which this turns into that of the divisor.
template <typename T>
T floored_remainder(T dividend, T divisor) {
  T rest = 0;
  if constexpr (std::floating_point<T>) {
    rest = std::fmod(dividend, divisor);
  } else if (divisor == 0) {
    fail("remainder: an integer is divided by 0");
  } else if (divisor != -1) {  // The smallest integer would overflow.
    rest = dividend % divisor;
  }
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

template <typename T>
Tensor remainders(const Tensor& left, const Tensor& right) {
  return map_elements<T, T, T>("remainder", floored_remainder<T>, left, right);
}

std::string remainder_to_onnx(OnnxBuilder& onnx) {
  if (onnx.input_dtype(0) == DType::Int64) return onnx.op("Mod", onnx.inputs());
  const std::string rest = onnx.op("Mod", onnx.inputs(), {{"fmod", std::int64_t{1}}});
  const std::string signed_rest = onnx.op("Mul", {rest, onnx.op("Sign", {onnx.input(1)})});
  return onnx.op("Where", {onnx.op("Less", {signed_rest, onnx.scalar(0)}),
                           onnx.op("Add", {rest, onnx.input(1)}), rest});
}

// clang-format off
const OpDef kRemainderOp = {"remainder", 2, of_two<operator% >, nullptr, remainder_to_onnx,
                            &kPromotedDTypes};
// clang-format on

}  // namespace

Tensor operator%(const Tensor& left, const Tensor& right) {
  const DType dtype = common_dtype("remainder", left, right);
  if (dtype == DType::Bool) fail("remainder: both operands are bool; convert them first");
  if (!both_are(dtype, left, right)) return left.to(dtype) % right.to(dtype);
  Op op(kRemainderOp, {left, right});
  if (!is_floating(dtype)) {
    return op.finish(map_integers("remainder", left, right, floored_remainder<std::int64_t>));
  }
  const Tensor rest =
      with_floating(dtype, [&]<typename T>() { return remainders<T>(left, right); });
  return op.finish(rest, {op.needs_grad(1) ? round((rest - left) / right) : Tensor()},
                   [a = left.shape(), b = right.shape()](const BackwardContext& context) {
                     std::vector<Tensor> grads(2);
                     if (context.needs_grad(0)) grads[0] = sum_to(a, context.grad());
                     if (context.needs_grad(1))
                       grads[1] = sum_product_to(b, context.grad(), context.saved(0));
                     return grads;
                   });
}

Tensor operator%(const Tensor& left, Scalar right) {
  return left % exact_scalar_beside("remainder", left, right);
}

Tensor operator%(Scalar left, const Tensor& right) {
  return exact_scalar_beside("remainder", right, left) % right;
}

const OpList kRemainderOps = {&kRemainderOp};

}  // namespace linnet
