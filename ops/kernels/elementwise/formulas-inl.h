// Each Formula on vectors, with its gradient beside it. x is an input, y the output and g the
// output's gradient.
#if defined(LINNET_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_FORMULAS_INL_H
#undef LINNET_FORMULAS_INL_H
#else
#define LINNET_FORMULAS_INL_H
#endif

#include "ops/kernels/vector/math-inl.h"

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
  /// The gradient of `a` in max(a, b), which is also the gradient of `b` in min(a, b).
  static HWY_INLINE V maximum_gradient(V a, V b, V g) {
    return hn::IfThenZeroElse(hn::Lt(a, b), hn::IfThenElse(hn::Eq(a, b), g * number(0.5), g));
  }
  static HWY_INLINE V equal(V a, V b) { return hn::IfThenElseZero(hn::Eq(a, b), number(1)); }

  static HWY_INLINE V sigmoid_gradient(V y, V g) { return g * (number(1) - y) * y; }
  static HWY_INLINE V hyperbolic_tangent(V x) { return tanh(x); }
  static HWY_INLINE V tanh_gradient(V y, V g) { return g * hn::NegMulAdd(y, y, number(1)); }

  static HWY_INLINE V sine(V x) { return each_lane(std::sin, x); }
  static HWY_INLINE V cosine(V x) { return each_lane(std::cos, x); }
  static HWY_INLINE V arccosine(V x) { return each_lane(std::acos, x); }
  static HWY_INLINE V arctangent(V x) { return each_lane(std::atan, x); }
  static HWY_INLINE V sine_gradient(V x, V g) { return g * cosine(x); }
  static HWY_INLINE V cosine_gradient(V x, V g) { return hn::Neg(g * sine(x)); }
  static HWY_INLINE V arccosine_gradient(V x, V g) {
    return hn::Neg(g) / hn::Sqrt((number(1) - x) * (number(1) + x));
  }
  static HWY_INLINE V arctangent_gradient(V x, V g) { return g / hn::MulAdd(x, x, number(1)); }

  static HWY_INLINE V floor(V x) { return hn::Floor(x); }
  static HWY_INLINE V round(V x) { return hn::Round(x); }
  static HWY_INLINE V sign(V x) { return abs_gradient(x, number(1)); }

  static HWY_INLINE V exp_of_difference(V a, V b) { return exp(a - b); }
  static HWY_INLINE V subtract_both(V a, V b, V c) { return a - b - c; }
  /// `total` is the sum of y * g along the axis.
  static HWY_INLINE V softmax_gradient(V y, V total, V g) { return y * (g - total); }
  /// `total` is the sum of g along the axis.
  static HWY_INLINE V log_softmax_gradient(V y, V total, V g) {
    return hn::NegMulAdd(exp(y), total, g);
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

  /// A negative target is ignored.
  static HWY_INLINE V quality_focal_loss(V x, V target) {
    const V error = sigmoid(x) - target;
    return hn::IfThenZeroElse(hn::Lt(target, number(0)),
                              error * error * logistic_loss(x, target, number(1)));
  }
  static HWY_INLINE V quality_focal_loss_gradient(V x, V target, V g) {
    const V y = sigmoid(x);
    const V error = y - target;
    const V through_error = sigmoid_gradient(y, number(2) * logistic_loss(x, target, number(1)));
    return hn::IfThenZeroElse(hn::Lt(target, number(0)),
                              g * error * hn::MulAdd(error, error, through_error));
  }
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
