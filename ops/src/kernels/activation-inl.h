// Each activation and its gradient, on vectors. All of them keep NaN.
#if defined(LINNET_ACTIVATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_ACTIVATION_INL_H
#undef LINNET_ACTIVATION_INL_H
#else
#define LINNET_ACTIVATION_INL_H
#endif

#include <limits>

#include "ops/src/kernels/tile.h"
#include "ops/src/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename V>
HWY_INLINE V clamp(V x, V low, V high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::Min(high, hn::Max(low, x));  // x86 gives the second operand when either is NaN.
#else
  return hn::IfThenElse(hn::Lt(x, low), low, hn::IfThenElse(hn::Gt(x, high), high, x));
#endif
}

/// None, ReLU and ReLU6.
template <typename T>
class Clamp {
 public:
  HWY_INLINE explicit Clamp(Activation activation)
      : low_(splat<T>(activation == Activation::None ? -kInfinity : 0)),
        high_(splat<T>(activation == Activation::Relu6 ? 6 : kInfinity)),
        flat_below_(splat<T>(activation == Activation::None ? kNever : 0)),
        flat_above_(splat<T>(activation == Activation::Relu6 ? 6 : kNever)) {}

  HWY_INLINE Vec<T> value(Vec<T> x) const { return clamp(x, low_, high_); }
  HWY_INLINE Vec<T> gradient(Vec<T> x, Vec<T> g) const {
    return hn::IfThenZeroElse(hn::Or(hn::Le(x, flat_below_), hn::Ge(x, flat_above_)), g);
  }

 private:
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kNever = std::numeric_limits<T>::quiet_NaN();  // No comparison with it holds.

  Vec<T> low_;
  Vec<T> high_;
  Vec<T> flat_below_;
  Vec<T> flat_above_;
};

template <typename T>
struct Hardsigmoid {
  HWY_INLINE explicit Hardsigmoid(Activation /*unused*/ = {}) {}

  HWY_INLINE Vec<T> value(Vec<T> x) const {
    return hn::Mul(clamp(hn::Add(x, splat<T>(3)), splat<T>(0), splat<T>(6)), splat(T{1} / 6));
  }
  // PyTorch rounds this slope to float32 in float64 too, and whole networks are compared with it.
  HWY_INLINE Vec<T> gradient(Vec<T> x, Vec<T> g) const {
    return hn::IfThenElseZero(hn::Lt(hn::Abs(x), splat<T>(3)), hn::Mul(g, splat<T>(1.0F / 6)));
  }
};

template <typename T>
struct Hardswish {
  HWY_INLINE explicit Hardswish(Activation /*unused*/ = {}) {}

  HWY_INLINE Vec<T> value(Vec<T> x) const { return hn::Mul(x, Hardsigmoid<T>().value(x)); }
  HWY_INLINE Vec<T> gradient(Vec<T> x, Vec<T> g) const {
    const Vec<T> curved = hn::Mul(g, hn::MulAdd(x, splat(T{1} / 3), splat<T>(0.5)));
    return hn::IfThenZeroElse(hn::Le(x, splat<T>(-3)),
                              hn::IfThenElse(hn::Lt(x, splat<T>(3)), curved, g));
  }
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
