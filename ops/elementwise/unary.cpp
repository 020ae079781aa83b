// Functions of one tensor.
#include <linnet/activation.h>
#include <linnet/arithmetic.h>

#include "core/internal/check.h"
#include "ops/elementwise/elementwise.h"
#include "ops/fusion/fusion.h"
#include "ops/internal/definitions.h"

namespace linnet {
namespace {

template <Formula kValue>
Tensor by_formula(const Tensors& in, const Settings& /*settings*/) {
  return evaluate({}, kValue, in);
}

// A gradient is a formula of the output's gradient and of the one tensor that was saved.
template <Formula kGradient>
Tensors gradient_by(const BackwardContext& context, const Settings& /*settings*/) {
  return {evaluate({}, kGradient, {context.saved(0), context.grad()})};
}

Tensors no_slope(const BackwardContext& context, const Settings& /*settings*/) {
  return {zeros_like(context.grad())};
}

enum class Saves { Input, Output, Nothing };

/// As `apply_op`, but it saves only what the gradient reads.
Tensor unary_op(const OpDef& def, Saves saves, const Tensor& input) {
  const Tensor x = as_floating(def.name, input);
  Op op(def, {x});
  const Tensor output = def.forward({x}, {});
  return op.finish(output,
                   {saves == Saves::Input    ? x
                    : saves == Saves::Output ? output
                                             : Tensor()},
                   [&def](const BackwardContext& context) { return def.backward(context, {}); });
}

/// Whole numbers stay as they are.
Tensor rounding_op(const OpDef& def, const Tensor& input) {
  check_defined(def.name, "input", input);
  return is_floating(input.dtype()) ? unary_op(def, Saves::Nothing, input) : input.clone();
}

const OpDef kExpOp = {"exp", 1, by_formula<Formula::Exp>, gradient_by<Formula::Multiply>,
                      as_onnx<"Exp">};
const OpDef kLogOp = {"log", 1, by_formula<Formula::Log>, gradient_by<Formula::LogGradient>,
                      as_onnx<"Log">};
const OpDef kSqrtOp = {"sqrt", 1, by_formula<Formula::Sqrt>, gradient_by<Formula::SqrtGradient>,
                       as_onnx<"Sqrt">};
const OpDef kTanhOp = {"tanh", 1, by_formula<Formula::Tanh>, gradient_by<Formula::TanhGradient>,
                       as_onnx<"Tanh">};
const OpDef kAbsOp = {"abs", 1, by_formula<Formula::Abs>, gradient_by<Formula::AbsGradient>,
                      as_onnx<"Abs">};
const OpDef kSinOp = {"sin", 1, by_formula<Formula::Sin>, gradient_by<Formula::SinGradient>,
                      as_onnx<"Sin">};
const OpDef kCosOp = {"cos", 1, by_formula<Formula::Cos>, gradient_by<Formula::CosGradient>,
                      as_onnx<"Cos">};
const OpDef kAcosOp = {"acos", 1, by_formula<Formula::Acos>, gradient_by<Formula::AcosGradient>,
                       as_onnx<"Acos">};
const OpDef kAtanOp = {"atan", 1, by_formula<Formula::Atan>, gradient_by<Formula::AtanGradient>,
                       as_onnx<"Atan">};
const OpDef kFloorOp = {"floor", 1, by_formula<Formula::Floor>, no_slope, as_onnx<"Floor">};
const OpDef kRoundOp = {"round", 1, by_formula<Formula::Round>, no_slope, as_onnx<"Round">};
const OpDef kSignOp = {"sign", 1, by_formula<Formula::Sign>, no_slope, as_onnx<"Sign">};

DType cast_target(const Settings& settings) {
  const std::int64_t to = settings.number("to");
  if (to < 0 || to >= std::ssize(kGraphDTypes)) fail("there is no dtype {}", to);
  return kGraphDTypes[to];
}

}  // namespace

const OpDef kCastOp = {
    .name = "cast",
    .forward = [](const Tensors& in,
                  const Settings& settings) { return in[0].to(cast_target(settings)); },
    .to_onnx =
        [](OnnxBuilder& onnx) { return onnx.cast(onnx.input(0), cast_target(onnx.settings())); },
    .session = &kAnyDTypes};

Tensor exp(const Tensor& input) { return unary_op(kExpOp, Saves::Output, input); }
Tensor log(const Tensor& input) { return unary_op(kLogOp, Saves::Input, input); }
Tensor sqrt(const Tensor& input) { return unary_op(kSqrtOp, Saves::Output, input); }
Tensor tanh(const Tensor& input) { return unary_op(kTanhOp, Saves::Output, input); }
Tensor sin(const Tensor& input) { return unary_op(kSinOp, Saves::Input, input); }
Tensor cos(const Tensor& input) { return unary_op(kCosOp, Saves::Input, input); }
Tensor acos(const Tensor& input) { return unary_op(kAcosOp, Saves::Input, input); }
Tensor atan(const Tensor& input) { return unary_op(kAtanOp, Saves::Input, input); }
Tensor floor(const Tensor& input) { return rounding_op(kFloorOp, input); }
Tensor round(const Tensor& input) { return rounding_op(kRoundOp, input); }

Tensor sigmoid(const Tensor& input) {
  const Tensor x = as_floating("sigmoid", input);
  if (pending_affine(x)) return detail::activate("sigmoid", x);
  // With nothing to fuse into it saves its output, as PyTorch does, and leaves the input free to
  // change.
  Op op("sigmoid", kIdentityOp, {x});
  const Tensor y = activate_now(kernels::Activation::named("sigmoid").value(), x);
  return op.finish(y, {y}, [](const BackwardContext& context) {
    return std::vector{
        evaluate("sigmoid", Formula::SigmoidGradient, {context.saved(0), context.grad()})};
  });
}

Tensor sign(const Tensor& input) {
  return unary_op(kSignOp, Saves::Nothing, input).to(input.dtype());
}

Tensor abs(const Tensor& input) {
  check_defined("abs", "input", input);
  if (input.dtype() == DType::Bool) fail("abs: input is bool; convert it first");
  if (is_floating(input.dtype())) return unary_op(kAbsOp, Saves::Input, input);
  Op op("abs", {input});
  return op.finish(input.dtype() == DType::UInt8 ? input.clone() : maximum(input, -input));
}

const OpList kUnaryOps = {&kExpOp,  &kLogOp,  &kSqrtOp,  &kTanhOp,  &kAbsOp,  &kSinOp, &kCosOp,
                          &kAcosOp, &kAtanOp, &kFloorOp, &kRoundOp, &kSignOp, &kCastOp};

}  // namespace linnet
