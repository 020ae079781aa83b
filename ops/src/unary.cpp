// Functions of one tensor that take one pass forward and one backward.
#include <linnet/activation.h>
#include <linnet/arithmetic.h>
#include <linnet/autograd.h>

#include "core/src/check.h"
#include "ops/src/elementwise.h"

namespace linnet {
namespace {

/// What the formula of a gradient takes beside the output's gradient.
enum class Reads { Input, Output };

Tensor unary_op(const char* name, const Tensor& input, Formula value, Formula gradient,
                Reads reads) {
  check_floating(name, "input", input);
  Op op(name, {input});
  const Tensor output = evaluate(name, value, {input});
  return op.finish(
      output, {reads == Reads::Input ? input : output},
      [name, gradient](const BackwardContext& context) {
        return std::vector{evaluate(name, gradient, {context.saved(0), context.grad()})};
      });
}

}  // namespace

Tensor exp(const Tensor& input) {
  return unary_op("exp", as_floating("exp", input), Formula::Exp, Formula::Multiply, Reads::Output);
}

Tensor log(const Tensor& input) {
  return unary_op("log", as_floating("log", input), Formula::Log, Formula::LogGradient,
                  Reads::Input);
}

Tensor sqrt(const Tensor& input) {
  return unary_op("sqrt", as_floating("sqrt", input), Formula::Sqrt, Formula::SqrtGradient,
                  Reads::Output);
}

Tensor sigmoid(const Tensor& input) {
  return unary_op("sigmoid", as_floating("sigmoid", input), Formula::Sigmoid,
                  Formula::SigmoidGradient, Reads::Output);
}

Tensor tanh(const Tensor& input) {
  return unary_op("tanh", as_floating("tanh", input), Formula::Tanh, Formula::TanhGradient,
                  Reads::Output);
}

Tensor abs(const Tensor& input) {
  check_defined("abs", "input", input);
  if (input.dtype() == DType::Bool) fail("abs: input is bool; convert it first");
  if (is_floating(input.dtype()))
    return unary_op("abs", input, Formula::Abs, Formula::AbsGradient, Reads::Input);
  Op op("abs", {input});
  return op.finish(input.dtype() == DType::UInt8 ? input.clone() : maximum(input, -input));
}

Tensor silu(const Tensor& input) {
  return unary_op("silu", input, Formula::Silu, Formula::SiluGradient, Reads::Input);
}

Tensor gelu(const Tensor& input, GeluApproximation approximation) {
  if (approximation == GeluApproximation::Tanh) {
    return unary_op("gelu_tanh", input, Formula::TanhGelu, Formula::TanhGeluGradient, Reads::Input);
  }
  return unary_op("gelu", input, Formula::Gelu, Formula::GeluGradient, Reads::Input);
}

Tensor leaky_relu(const Tensor& input, double negative_slope) {
  check_floating("leaky_relu", "input", input);
  Op op("leaky_relu", {input}, {{"negative_slope", negative_slope}});
  const Tensor slope = full({}, negative_slope, input.dtype());
  return op.finish(
      evaluate("leaky_relu", Formula::LeakyRelu, {input, slope}), {input, slope},
      [](const BackwardContext& context) {
        return std::vector{evaluate("leaky_relu", Formula::LeakyReluGradient,
                                    {context.saved(0), context.saved(1), context.grad()})};
      });
}

}  // namespace linnet
