// Each Formula on vectors, with its gradient beside it. x is an input, y the output and g the
// output's gradient.
#if defined(LINNET_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_FORMULAS_INL_H
#undef LINNET_FORMULAS_INL_H
#else
#define LINNET_FORMULAS_INL_H
#endif

#include "ops/src/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename V>
struct Formulas {
  static HWY_INLINE V number(double value) { return splat(static_cast<Lane<V>>(value)); }

  static HWY_INLINE V add(V a, V b) { return a + b; }
  static HWY_INLINE V subtract(V a, V b) { return a - b; }
  static HWY_INLINE V multiply(V a, V b) { return a * b; }
  static HWY_INLINE V divide(V a, V b) { return a / b; }
  /// 0 where `a` is, even if `b` is not finite.
  static HWY_INLINE V multiply_unless_zero(V a, V b) {
    return hn::IfThenZeroElse(hn::Eq(a, number(0)), a * b);
  }
  static HWY_INLINE V triple_product(V a, V b, V c) { return a * b * c; }

  static HWY_INLINE V exponential(V x) { return exp(x); }
  static HWY_INLINE V logarithm(V x) { return log(x); }
  static HWY_INLINE V log_gradient(V x, V g) { return g / x; }
  static HWY_INLINE V sqrt(V x) { return hn::Sqrt(x); }
  static HWY_INLINE V sqrt_gradient(V y, V g) { return g / (y + y); }
  static HWY_INLINE V inverse_sqrt(V x) { return number(1) / hn::Sqrt(x); }
  static HWY_INLINE V inverse_square(V x) { return number(1) / (x * x); }

  static HWY_INLINE V power(V base, V exponent) { return pow(base, exponent); }
  static HWY_INLINE V pow_base_gradient(V base, V exponent, V g) {
    return g * multiply_unless_zero(exponent, pow(base, exponent - number(1)));
  }
  static HWY_INLINE V pow_exponent_gradient(V y, V base, V exponent, V g) {
    const auto flat = hn::And(hn::Eq(base, number(0)), hn::Ge(exponent, number(0)));
    return g * hn::IfThenZeroElse(flat, y * log(base));
  }

  static HWY_INLINE V abs(V x) { return hn::AndNot(number(-0.0), x); }
  static HWY_INLINE V abs_gradient(V x, V g) {
    return g * hn::IfThenElseZero(hn::Gt(abs(x), number(0)), hn::CopySign(number(1), x));
  }

  static HWY_INLINE V clamp(V x, V low, V high) { return smaller(larger(x, low), high); }
  static HWY_INLINE V clamp_gradient(V x, V low, V high, V g) {
    return hn::IfThenElseZero(hn::And(hn::Ge(x, low), hn::Le(x, high)), g);
  }

  static HWY_INLINE V maximum(V a, V b) { return larger(a, b); }
  static HWY_INLINE V minimum(V a, V b) { return smaller(a, b); }
  /// That of `a` in their maximum, which is also that of `b` in their minimum.
  static HWY_INLINE V maximum_gradient(V a, V b, V g) {
    return hn::IfThenZeroElse(hn::Lt(a, b), hn::IfThenElse(hn::Eq(a, b), g * number(0.5), g));
  }
  static HWY_INLINE V equal(V a, V b) { return hn::IfThenElseZero(hn::Eq(a, b), number(1)); }

  static HWY_INLINE V sigmoid(V x) { return number(1) / (number(1) + exp(hn::Neg(x))); }
  static HWY_INLINE V sigmoid_gradient(V y, V g) { return g * (number(1) - y) * y; }

  static HWY_INLINE V hyperbolic_tangent(V x) { return tanh(x); }
  static HWY_INLINE V tanh_gradient(V y, V g) { return g * hn::NegMulAdd(y, y, number(1)); }

  /// x * sigmoid(gate)
  static HWY_INLINE V gated(V x, V gate) { return x / (number(1) + exp(hn::Neg(gate))); }
  static HWY_INLINE V gated_slope(V x, V gate, V gate_slope) {
    const V open = sigmoid(gate);
    return hn::MulAdd(open * (number(1) - open) * x, gate_slope, open);
  }

  static HWY_INLINE V silu(V x) { return gated(x, x); }
  static HWY_INLINE V silu_gradient(V x, V g) { return g * gated_slope(x, x, number(1)); }

  static constexpr double kPeakDensity = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

  static HWY_INLINE V gelu(V x) { return x * normal_cdf(x); }
  static HWY_INLINE V gelu_gradient(V x, V g) {
    const V density = number(kPeakDensity) * exp(x * x * number(-0.5));
    return g * hn::MulAdd(x, density, normal_cdf(x));
  }

  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel where u is negative.
  static constexpr double kGateLinear = 4 * kPeakDensity;
  static constexpr double kGateCubic = 0.044715 * kGateLinear;

  static HWY_INLINE V gelu_gate(V x) {
    return x * hn::MulAdd(x * x, number(kGateCubic), number(kGateLinear));
  }
  static HWY_INLINE V tanh_gelu(V x) { return gated(x, gelu_gate(x)); }
  static HWY_INLINE V tanh_gelu_gradient(V x, V g) {
    const V gate_slope = hn::MulAdd(x * x, number(3 * kGateCubic), number(kGateLinear));
    return g * gated_slope(x, gelu_gate(x), gate_slope);
  }

  static HWY_INLINE V leaky_relu(V x, V slope) { return leaky_relu_gradient(x, slope, x); }
  static HWY_INLINE V leaky_relu_gradient(V x, V slope, V g) {
    return hn::IfThenElse(hn::Gt(x, number(0)), g, g * slope);
  }

  static HWY_INLINE V exp_of_difference(V a, V b) { return exp(a - b); }
  static HWY_INLINE V subtract_both(V a, V b, V c) { return a - b - c; }
  /// `total` is the sum of y * g along the axis.
  static HWY_INLINE V softmax_gradient(V y, V total, V g) { return y * (g - total); }
  /// `total` is the sum of g along the axis.
  static HWY_INLINE V log_softmax_gradient(V y, V total, V g) {
    return hn::NegMulAdd(exp(y), total, g);
  }

  /// log(1 + x) for x >= 0. The second term puts back what the sum rounded away.
  static HWY_INLINE V log1p(V x) {
    const V sum = number(1) + x;
    return log(sum) + (x - (sum - number(1))) / sum;
  }

  /// -pos_weight * target * log(sigmoid(x)) - (1 - target) * log(sigmoid(-x))
  static HWY_INLINE V logistic_loss(V x, V target, V pos_weight) {
    const V positive = pos_weight * target;
    const V negative = number(1) - target;
    const V linear = x * hn::IfThenElse(hn::Lt(x, number(0)), hn::Neg(positive), negative);
    return hn::MulAdd(positive + negative, log1p(exp(hn::Neg(abs(x)))), linear);
  }
  static HWY_INLINE V logistic_loss_gradient(V x, V target, V pos_weight, V g) {
    const V positive = pos_weight * target;
    return g * ((positive + (number(1) - target)) * sigmoid(x) - positive);
  }
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
