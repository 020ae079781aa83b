#include <linnet/arithmetic.h>
#include <linnet/autograd.h>

#include "core/internal/check.h"
#include "ops/elementwise/elementwise.h"
#include "ops/internal/definitions.h"
#include "ops/reduction/sum_to.h"

namespace linnet {
namespace {

/// Unsigned, so that overflow wraps.
std::uint64_t integer_power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  std::uint64_t power = 1;
  std::uint64_t square = base;
  for (std::uint64_t bits = exponent; bits != 0; bits >>= 1U, square *= square) {
    if ((bits & 1U) != 0) power *= square;
  }
  return power;
}

/// The common exponents need no logarithm. For 1, this is `base` itself.
Tensor fixed_power(const Tensor& base, double exponent) {
  if (exponent == 1) return base;
  if (exponent == 2) return base * base;
  if (exponent == 3) return evaluate("pow", Formula::TripleProduct, {base, base, base});
  if (exponent == 0.5) return sqrt(base);
  if (exponent == 0) return ones_like(base);
  if (exponent == -0.5) return evaluate("pow", Formula::InverseSqrt, {base});
  if (exponent == -1) return 1 / base;
  if (exponent == -2) return evaluate("pow", Formula::InverseSquare, {base});
  return evaluate("pow", Formula::Pow, {base, full({}, exponent, base.dtype())});
}

const OpDef kPowOp = {"pow", 2, of_two<pow>, nullptr, as_onnx<"Pow">, &kPromotedDTypes};

const OpDef kFixedPowOp = {
    .name = "fixed_pow",
    .forward = [](const Tensors& in,
                  const Settings& settings) { return pow(in[0], settings.real("exponent")); },
    .to_onnx =
        [](OnnxBuilder& onnx) {
          return onnx.op("Pow", {onnx.input(0), onnx.scalar(onnx.settings().real("exponent"))});
        }};

}  // namespace

Tensor pow(const Tensor& base, const Tensor& exponent) {
  const DType dtype = common_dtype("pow", base, exponent);
  if (dtype == DType::Bool) fail("pow: both operands are bool; convert them first");
  if (!both_are(dtype, base, exponent)) return pow(base.to(dtype), exponent.to(dtype));
  Op op(kPowOp, {base, exponent});
  if (!is_floating(dtype)) return op.finish(map_integers("pow", base, exponent, integer_power));
  const Tensor power = evaluate("pow", Formula::Pow, {base, exponent});
  return op.finish(
      power, {base, exponent, op.needs_grad(1) ? power : Tensor()},
      [](const BackwardContext& context) {
        const Tensor& x = context.saved(0);
        const Tensor& y = context.saved(1);
        std::vector<Tensor> grads(2);
        if (context.needs_grad(0)) {
          grads[0] =
              sum_to(x.shape(), evaluate("pow", Formula::PowBaseGradient, {x, y, context.grad()}));
        }
        if (context.needs_grad(1)) {
          grads[1] = sum_to(y.shape(), evaluate("pow", Formula::PowExponentGradient,
                                                {context.saved(2), x, y, context.grad()}));
        }
        return grads;
      });
}

Tensor pow(const Tensor& base, Scalar exponent) {
  check_defined("pow", "base", base);
  const double value =
      std::visit([](auto number) { return static_cast<double>(number); }, exponent.value);
  if (!is_floating(base.dtype()) && std::holds_alternative<std::int64_t>(exponent.value)) {
    if (value < 0)
      fail("pow: base is {}, which cannot take the negative exponent {}", base.dtype(), value);
    return pow(base, exact_scalar_beside("pow", base, exponent));
  }
  const Tensor x = as_floating("pow", base);
  Op op("pow", kFixedPowOp, {x}, {{"exponent", value}});
  return op.finish(
      value == 1 ? x.clone() : fixed_power(x, value), {x}, [value](const BackwardContext& context) {
        const Tensor& saved = context.saved(0);
        if (value == 0) return std::vector{zeros_like(saved)};
        return std::vector{evaluate(
            "pow", Formula::TripleProduct,
            {fixed_power(saved, value - 1), full({}, value, saved.dtype()), context.grad()})};
      });
}

Tensor pow(Scalar base, const Tensor& exponent) {
  return pow(exact_scalar_beside("pow", exponent, base), exponent);
}

Tensor rsqrt(const Tensor& input) { return pow(as_floating("rsqrt", input), -0.5); }

const OpList kPowOps = {&kPowOp, &kFixedPowOp};

}  // namespace linnet
