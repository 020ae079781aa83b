// Elementwise functions whose result is one of their operands.
#include <linnet/arithmetic.h>
#include <linnet/autograd.h>

#include <algorithm>
#include <limits>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "ops/elementwise/elementwise.h"
#include "ops/internal/definitions.h"
#include "ops/reduction/sum_to.h"

namespace linnet {
namespace {

Tensor extreme_of_two(const OpDef& def, Formula formula, const Tensor& left, const Tensor& right) {
  const std::string_view name = def.name;
  const DType dtype = common_dtype(name, left, right);
  if (!both_are(dtype, left, right))
    return extreme_of_two(def, formula, left.to(dtype), right.to(dtype));
  const bool largest = formula == Formula::Maximum;
  Op op(def, {left, right});
  if (!is_floating(dtype)) {
    return op.finish(map_integers(name, left, right, [largest](std::int64_t a, std::int64_t b) {
      return largest ? std::max(a, b) : std::min(a, b);
    }));
  }
  return op.finish(evaluate(name, formula, {left, right}), {left, right},
                   [name, largest](const BackwardContext& context) {
                     std::vector<Tensor> grads(2);
                     for (std::size_t i = 0; i < 2; ++i) {
                       if (!context.needs_grad(i)) continue;
                       const Tensor& own = context.saved(i);
                       const Tensor& other = context.saved(1 - i);
                       grads[i] =
                           sum_to(own.shape(), evaluate(name, Formula::MaximumGradient,
                                                        {largest ? own : other,
                                                         largest ? other : own, context.grad()}));
                     }
                     return grads;
                   });
}

void check_mask(std::string_view op, std::string_view role, const Tensor& mask) {
  check_defined(op, role, mask);
  if (mask.dtype() != DType::Bool) fail("{}: {} is {}, but must be bool", op, role, mask.dtype());
}

bool is_fraction(const std::optional<Scalar>& number) {
  return number && std::holds_alternative<double>(number->value);
}

/// Indexes the pair, since a branch on a mask is mispredicted half of the time.
template <typename T>
Tensor choose_elements(const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  const auto choose = [](T yes, T no, bool holds) { return std::array{no, yes}[holds]; };
  return map_elements<T, T, T, bool>("where", choose, if_true, if_false, condition);
}

const OpDef kMaximumOp = {"maximum", 2, of_two<maximum>, nullptr, as_onnx<"Max">, &kPromotedDTypes};
const OpDef kMinimumOp = {"minimum", 2, of_two<minimum>, nullptr, as_onnx<"Min">, &kPromotedDTypes};

const OpDef kWhereOp = {
    .name = "where",
    .input_count = 3,
    .forward = [](const Tensors& in, const Settings&) { return where(in[0], in[1], in[2]); },
    .to_onnx = as_onnx<"Where">,
    .session = &kAnyDTypes};

const OpDef kClampOp = {
    .name = "clamp",
    .input_count = 3,
    .forward = [](const Tensors& in,
                  const Settings&) { return evaluate("clamp", Formula::Clamp, in); },
    .to_onnx =
        [](OnnxBuilder& onnx) {
          return onnx.op("Min", {onnx.op("Max", {onnx.input(0), onnx.input(1)}), onnx.input(2)});
        }};

}  // namespace

Tensor maximum(const Tensor& left, const Tensor& right) {
  return extreme_of_two(kMaximumOp, Formula::Maximum, left, right);
}

Tensor minimum(const Tensor& left, const Tensor& right) {
  return extreme_of_two(kMinimumOp, Formula::Minimum, left, right);
}

Tensor clamp(const Tensor& input, std::optional<Scalar> low, std::optional<Scalar> high) {
  check_defined("clamp", "input", input);
  if (!low && !high) fail("clamp: both bounds are left out, but one is required");
  if (!is_floating(input.dtype()) && !is_fraction(low) && !is_fraction(high)) {
    const Tensor raised = low ? maximum(input, exact_scalar_beside("clamp", input, *low)) : input;
    return high ? minimum(raised, exact_scalar_beside("clamp", input, *high)) : raised;
  }
  constexpr double kNoBound = std::numeric_limits<double>::infinity();
  const Tensor x = as_floating("clamp", input);
  const std::vector operands = {x, scalar_beside("clamp", x, low.value_or(-kNoBound)),
                                scalar_beside("clamp", x, high.value_or(kNoBound))};
  Op op(kClampOp, operands);
  return op.finish(
      evaluate("clamp", Formula::Clamp, operands), operands, [](const BackwardContext& context) {
        const Tensor gradient =
            evaluate("clamp", Formula::ClampGradient,
                     {context.saved(0), context.saved(1), context.saved(2), context.grad()});
        return std::vector<Tensor>{gradient, {}, {}};
      });
}

Tensor where(const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  check_mask("where", "condition", condition);
  const DType dtype = common_dtype("where", if_true, if_false);
  if (!both_are(dtype, if_true, if_false))
    return where(condition, if_true.to(dtype), if_false.to(dtype));
  // ONNX Runtime's Where does not choose among bools.
  if (dtype == DType::Bool) return (condition & if_true) | (~condition & if_false);
  Op op(kWhereOp, {condition, if_true, if_false});
  const Tensor output = with_element(
      dtype, [&]<typename T>() { return choose_elements<T>(condition, if_true, if_false); });
  return op.finish(output, {condition},
                   [a = if_true.shape(), b = if_false.shape()](const BackwardContext& context) {
                     std::vector<Tensor> grads(3);
                     if (context.needs_grad(1))
                       grads[1] = sum_to(a, where(context.saved(0), context.grad(), 0));
                     if (context.needs_grad(2))
                       grads[2] = sum_to(b, where(context.saved(0), 0, context.grad()));
                     return grads;
                   });
}

Tensor where(const Tensor& condition, const Tensor& if_true, Scalar if_false) {
  return where(condition, if_true, exact_scalar_beside("where", if_true, if_false));
}

Tensor where(const Tensor& condition, Scalar if_true, const Tensor& if_false) {
  return where(condition, exact_scalar_beside("where", if_false, if_true), if_false);
}

Tensor where(const Tensor& condition, Scalar if_true, Scalar if_false) {
  return where(condition, scalar_beside("where", condition, if_true), if_false);
}

Tensor masked_fill(const Tensor& input, const Tensor& mask, Scalar value) {
  check_mask("masked_fill", "mask", mask);
  const Tensor given = exact_scalar_beside("masked_fill", input, value);
  const Tensor filling = given.to(input.dtype());
  if (given.dtype() != input.dtype() && (filling != given).item<bool>()) {
    fail("masked_fill: {} does not fit the tensor's dtype, {}", given.item<double>(),
         input.dtype());
  }
  return where(mask, filling, input);
}

const OpList kSelectionOps = {&kMaximumOp, &kMinimumOp, &kClampOp, &kWhereOp};

}  // namespace linnet
