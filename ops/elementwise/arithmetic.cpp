#include <linnet/arithmetic.h>
#include <linnet/autograd.h>

#include <cmath>
#include <functional>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "ops/elementwise/elementwise.h"
#include "ops/fusion/fused_arithmetic.h"
#include "ops/internal/definitions.h"
#include "ops/kernels/packed/bytes.h"
#include "ops/reduction/sum_to.h"

namespace linnet {
namespace {

/// The operands have one dtype. Integers are combined unsigned, so that overflow wraps.
template <typename Operation>
Tensor combine(std::string_view op, Formula formula, const Tensor& left, const Tensor& right) {
  if (is_floating(left.dtype())) return evaluate(op, formula, {left, right});
  return map_integers(op, left, right,
                      [](std::uint64_t a, std::uint64_t b) { return Operation()(a, b); });
}

Tensor lerp_span(const Tensor& start, const Tensor& end) {
  check_floating("lerp", "start", start);
  check_floating("lerp", "end", end);
  return end - start;
}

bool both_follow_the_input(const NodeCall& call) {
  return !call.inputs[0].constant.defined() && !call.inputs[1].constant.defined() &&
         call.inputs[0].shape == call.shape;
}

const detail::SessionRules kAddRules = {
    .int8 =
        [](const NodeCall& call) {
          const bool fits = both_follow_the_input(call) && call.inputs[1].shape == call.shape &&
                            call.stage.activation.info().int8 != kernels::Int8Form::InFloat;
          return fits ? Int8Rule::NewQuant : Int8Rule::None;
        },
    .on_bytes =
        [](const NodeCall& call) {
          return kernels::add_bytes_kernel(element_count(call.shape), call.inputs[0].quant.value(),
                                           call.inputs[1].quant.value(), call.stage);
        },
    .dtypes = DTypeRule::Promoted};

// In int8, only squeeze-excite's product: an image times a gate for each channel.
const detail::SessionRules kMulRules = {
    .int8 =
        [](const NodeCall& call) {
          const bool fits = both_follow_the_input(call) && call.shape.size() == 4 &&
                            call.inputs[1].shape == Shape{call.shape[0], call.shape[1], 1, 1};
          return fits ? Int8Rule::NewQuant : Int8Rule::None;
        },
    .on_bytes =
        [](const NodeCall& call) {
          return kernels::gate_bytes_kernel(call.shape, call.inputs[0].quant.value(),
                                            call.inputs[1].quant.value(), call.stage.quant.value());
        },
    .dtypes = DTypeRule::Promoted};

// clang-format off
const OpDef kSubOp = {"sub", 2, of_two<operator- >, nullptr, as_onnx<"Sub">, &kPromotedDTypes};
const OpDef kDivOp = {"div", 2, of_two<operator/ >, nullptr, as_onnx<"Div">};
// clang-format on

}  // namespace

// clang-format off
const OpDef kAddOp = {"add", 2, of_two<operator+ >, nullptr, as_onnx<"Add">, &kAddRules};
const OpDef kMulOp = {"mul", 2, of_two<operator* >, nullptr, as_onnx<"Mul">, &kMulRules};
// clang-format on

Tensor operator+(const Tensor& left, const Tensor& right) {
  const DType dtype = common_dtype("add", left, right);
  if (!both_are(dtype, left, right)) return left.to(dtype) + right.to(dtype);
  if (Tensor fused = add_pending(left, right); fused.defined()) return fused;
  Op op(kAddOp, {left, right});
  return op.finish(combine<std::plus<>>("add", Formula::Add, left, right), {},
                   [a = left.shape(), b = right.shape()](const BackwardContext& context) {
                     std::vector<Tensor> grads(2);
                     if (context.needs_grad(0)) grads[0] = sum_to(a, context.grad());
                     if (context.needs_grad(1)) grads[1] = sum_to(b, context.grad());
                     return grads;
                   });
}

Tensor operator-(const Tensor& left, const Tensor& right) {
  const DType dtype = common_dtype("sub", left, right);
  if (dtype == DType::Bool) fail("sub: both operands are bool; use ne, or convert them first");
  if (!both_are(dtype, left, right)) return left.to(dtype) - right.to(dtype);
  Op op(kSubOp, {left, right});
  return op.finish(combine<std::minus<>>("sub", Formula::Subtract, left, right), {},
                   [a = left.shape(), b = right.shape()](const BackwardContext& context) {
                     std::vector<Tensor> grads(2);
                     if (context.needs_grad(0)) grads[0] = sum_to(a, context.grad());
                     if (context.needs_grad(1)) grads[1] = -sum_to(b, context.grad());
                     return grads;
                   });
}

Tensor operator*(const Tensor& left, const Tensor& right) {
  const DType dtype = common_dtype("mul", left, right);
  if (!both_are(dtype, left, right)) return left.to(dtype) * right.to(dtype);
  if (Tensor fused = multiply_pending(left, right); fused.defined()) return fused;
  Op op(kMulOp, {left, right});
  return op.finish(combine<std::multiplies<>>("mul", Formula::Multiply, left, right),
                   {op.needs_grad(1) ? left : Tensor(), op.needs_grad(0) ? right : Tensor()},
                   [a = left.shape(), b = right.shape()](const BackwardContext& context) {
                     const Tensor& grad = context.grad();
                     std::vector<Tensor> grads(2);
                     if (context.needs_grad(0))
                       grads[0] = sum_product_to(a, grad, context.saved(1));
                     if (context.needs_grad(1))
                       grads[1] = sum_product_to(b, grad, context.saved(0));
                     return grads;
                   });
}

Tensor operator/(const Tensor& left, const Tensor& right) {
  DType dtype = common_dtype("div", left, right);
  if (!is_floating(dtype)) dtype = DType::Float32;
  if (!both_are(dtype, left, right)) return left.to(dtype) / right.to(dtype);
  Op op(kDivOp, {left, right});
  return op.finish(
      evaluate("div", Formula::Divide, {left, right}), {op.needs_grad(1) ? left : Tensor(), right},
      [a = left.shape()](const BackwardContext& context) {
        const Tensor& divisor = context.saved(1);
        const Tensor scaled = context.grad() / divisor;
        std::vector<Tensor> grads(2);
        if (context.needs_grad(0)) grads[0] = sum_to(a, scaled);
        if (context.needs_grad(1)) {
          grads[1] = -sum_product_to(divisor.shape(), scaled, context.saved(0) / divisor);
        }
        return grads;
      });
}

Tensor operator-(const Tensor& input) {
  check_defined("neg", "input", input);
  if (input.dtype() == DType::Bool) fail("neg: input is bool; convert it first");
  Op op("neg", {input});
  return op.finish(input * -1, {},
                   [](const BackwardContext& context) { return std::vector{-context.grad()}; });
}

Tensor operator+(const Tensor& left, Scalar right) {
  return left + scalar_beside("add", left, right);
}
Tensor operator-(const Tensor& left, Scalar right) {
  return left - scalar_beside("sub", left, right);
}
Tensor operator*(const Tensor& left, Scalar right) {
  return left * scalar_beside("mul", left, right);
}
Tensor operator+(Scalar left, const Tensor& right) { return right + left; }
Tensor operator-(Scalar left, const Tensor& right) {
  return scalar_beside("sub", right, left) - right;
}
Tensor operator*(Scalar left, const Tensor& right) { return right * left; }

// The tensor is converted first, so that 1000 does not wrap around beside a uint8.
Tensor operator/(const Tensor& left, Scalar right) {
  const Tensor dividend = as_floating("div", left);
  return dividend / scalar_beside("div", dividend, right);
}

Tensor operator/(Scalar left, const Tensor& right) {
  const Tensor divisor = as_floating("div", right);
  return scalar_beside("div", divisor, left) / divisor;
}

// Each half of the way counts from its own end, so that both ends are exact.
Tensor lerp(const Tensor& start, const Tensor& end, const Tensor& weight) {
  check_floating("lerp", "weight", weight);
  const Tensor span = lerp_span(start, end);
  return where(abs(weight) < 0.5, start + weight * span, end - (1 - weight) * span);
}

Tensor lerp(const Tensor& start, const Tensor& end, double weight) {
  const Tensor span = lerp_span(start, end);
  return std::abs(weight) < 0.5 ? start + weight * span : end - (1 - weight) * span;
}

const OpList kArithmeticOps = {&kAddOp, &kSubOp, &kMulOp, &kDivOp};

}  // namespace linnet
