// Elementary functions on vectors, good to a few ulp. Unlike Highway's, they treat NaN, infinities,
// signed zeros and denormals as the C library does.
#if defined(LINNET_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_MATH_INL_H
#undef LINNET_MATH_INL_H
#else
#define LINNET_MATH_INL_H
#endif

#include <cmath>
#include <limits>
#include <numbers>

#include "ops/kernels/vector/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <typename T>
inline constexpr T kNan = std::numeric_limits<T>::quiet_NaN();

template <typename V>
using Lane = hn::TFromD<hn::DFromV<V>>;

// NaN wins, and `a` wins a tie. In both cases x86 gives its second operand.
inline constexpr bool kHasX86Extremes = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

template <typename V>
HWY_INLINE V larger(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(b), b,
                        kHasX86Extremes ? hn::Max(b, a) : hn::IfThenElse(hn::Lt(a, b), b, a));
}

template <typename V>
HWY_INLINE V smaller(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(b), b,
                        kHasX86Extremes ? hn::Min(b, a) : hn::IfThenElse(hn::Lt(b, a), b, a));
}

/// It keeps NaN.
template <typename V>
HWY_INLINE V clamp(V x, V low, V high) {
  if constexpr (kHasX86Extremes) return hn::Min(high, hn::Max(low, x));
  return hn::IfThenElse(hn::Lt(x, low), low, hn::IfThenElse(hn::Gt(x, high), high, x));
}

// The C library serves float64, and float32 where there is no fused multiply-add.

template <typename V>
HWY_INLINE V each_lane(Lane<V> (*function)(Lane<V>), V x) {
  Lane<V> lanes[kLanes<Lane<V>>];
  store(x, lanes);
  for (Lane<V>& lane : lanes) lane = function(lane);
  return load(lanes);
}

template <typename V>
HWY_INLINE V exp(V x) {
  return each_lane(std::exp, x);
}

template <typename V>
HWY_INLINE V log(V x) {
  return each_lane(std::log, x);
}

template <typename V>
HWY_INLINE V tanh(V x) {
  return each_lane(std::tanh, x);
}

template <typename V>
HWY_INLINE V pow(V x, V y) {
  constexpr std::int64_t kCount = kLanes<Lane<V>>;
  Lane<V> bases[kCount];
  Lane<V> exponents[kCount];
  store(x, bases);
  store(y, exponents);
  for (std::int64_t i = 0; i < kCount; ++i) bases[i] = std::pow(bases[i], exponents[i]);
  return load(bases);
}

/// 1 + exp(-x)
template <typename V>
HWY_INLINE V inverse_sigmoid(V x) {
  return splat<Lane<V>>(1) + exp(hn::Neg(x));
}

template <typename T>
T scalar_normal_cdf(T x) {
  return static_cast<T>(std::erfc(-x / std::numbers::sqrt2) / 2);
}

/// factor * exp(-x^2 / 2)
template <typename V>
HWY_INLINE V bell(V x, V factor) {
  return factor * exp(x * x * splat<Lane<V>>(-0.5));
}

/// The chance that a standard normal variable is below x.
template <typename V>
HWY_INLINE V normal_cdf(V x) {
  return each_lane(scalar_normal_cdf, x);
}

template <typename V>
HWY_INLINE V gelu(V x) {
  return x * normal_cdf(x);
}

#if HWY_NATIVE_FMA

using Floats = Vec<float>;
using Ints = Vec<std::int32_t>;

// ln 2 in two parts. The first is so short that its product with an exponent is exact.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;

HWY_INLINE Ints bits_of(Floats x) { return hn::BitCast(Tag<std::int32_t>(), x); }
HWY_INLINE Floats from_bits(Ints bits) { return hn::BitCast(Tag<float>(), bits); }
HWY_INLINE Floats power_of_two(Ints n) { return from_bits(hn::ShiftLeft<23>(n + splat(127))); }

/// The coefficient of the highest power comes first.
template <typename... Rest>
HWY_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
  Floats sum = splat(first);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

/// exp(x + low) = 2^exponent * (1 + fraction), where `low` is what rounding took from x.
struct ExpParts {
  HWY_INLINE ExpParts(Floats x, Floats low) {
    const Floats rounder = splat(0x1.8p23F);  // Adding it leaves a whole number in the low bits.
    const Floats rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), rounder);
    const Floats n = rounded - rounder;
    const Floats r = hn::NegMulAdd(n, splat(kLn2High), x) + hn::NegMulAdd(n, splat(kLn2Low), low);
    exponent = bits_of(rounded) - bits_of(rounder);
    // A minimax fit for |r| <= ln(2) / 2.
    fraction = hn::MulAdd(
        r * r, polynomial(r, 0.0013882504F, 0.008366558F, 0.0416672F, 0.16666543F, 0.49999997F), r);
  }

  Ints exponent;
  Floats fraction;
};

HWY_INLINE Floats exp(Floats x, Floats low = splat(0.0F)) {
  const ExpParts parts(clamp(x, splat(-105.0F), splat(89.0F)), low);
  // Scaling in two steps reaches the denormals and infinity.
  const Ints half = hn::ShiftRight<1>(parts.exponent);
  const Floats scale = power_of_two(half);
  return hn::MulAdd(parts.fraction, scale, scale) * power_of_two(parts.exponent - half);
}

/// 2^lift * exp(-x) = scale * exp(-remainder). It takes fewer steps than `exp`, but the scale
/// cannot be denormal.
struct DecayParts {
  HWY_INLINE explicit DecayParts(Floats x, float lift = 0) {
    const Floats rounder = splat(0x1.8p23F + 127 + lift);  // It leaves the exponent's bits lowest.
    const Floats rounded = hn::NegMulAdd(x, splat(std::numbers::log2e_v<float>), rounder);
    const Floats n = rounded - rounder;
    scale = from_bits(hn::ShiftLeft<23>(bits_of(rounded)));
    remainder = hn::MulAdd(n, splat(kLn2Low), hn::MulAdd(n, splat(kLn2High), x));
  }

  Floats scale;
  Floats remainder;
};

/// A minimax fit of exp(-r), for |r| <= ln(2) / 2.
HWY_INLINE Floats small_decay(Floats r) {
  return polynomial(r, -0.008297655F, 0.041915382F, -0.16667575F, 0.49998895F, -0.9999997F, 1.0F);
}

HWY_INLINE Floats inverse_sigmoid(Floats x) {
  const DecayParts parts(clamp(x, splat(-89.0F), splat(87.0F)));  // Beside 1 a denormal is lost.
  return hn::MulAdd(parts.scale, small_decay(parts.remainder), splat(1.0F));
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats one = splat(1.0F);
  const ExpParts parts(clamp(hn::Abs(x + x), splat(0.0F), splat(40.0F)), splat(0.0F));
  const Floats scale = power_of_two(parts.exponent);
  const Floats expm1 = hn::MulAdd(parts.fraction, scale, scale - one);
  return hn::CopySign(expm1 / (expm1 + splat(2.0F)), x);
}

/// For a positive, finite x = 2^exponent * (1 + fraction):
/// log(1 + fraction) = 2 atanh(s) = s * (2 + series), with s = fraction / (2 + fraction).
struct LogParts {
  HWY_INLINE explicit LogParts(Floats x) {
    const auto denormal = hn::Lt(x, splat(std::numeric_limits<float>::min()));
    const Ints bits = bits_of(hn::IfThenElse(denormal, x * splat(0x1p23F), x));
    const Ints n = hn::ShiftRight<23>(bits - bits_of(splat(std::numbers::sqrt2_v<float> / 2)));
    exponent = hn::ConvertTo(Tag<float>(), n) - hn::IfThenElseZero(denormal, splat(23.0F));
    fraction = from_bits(bits - hn::ShiftLeft<23>(n)) - splat(1.0F);
    s = fraction / (fraction + splat(2.0F));
    series = s * s * polynomial(s * s, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3);
  }

  Floats exponent;
  Floats fraction;
  Floats s;
  Floats series;
};

/// Corrects the logarithm of an x that is 0, infinity or NaN.
HWY_INLINE Floats with_log_limits(Floats x, Floats logarithm) {
  return hn::IfThenElse(hn::Eq(x, splat(0.0F)), splat(-kInfinity<float>),
                        hn::IfThenElse(hn::Lt(x, splat(kInfinity<float>)), logarithm, x));
}

HWY_INLINE Floats log(Floats x) {
  const LogParts parts(hn::Abs(x));
  // 2s = fraction - s * fraction, so the rounding of s only touches a small term.
  const Floats small =
      hn::MulAdd(parts.s, parts.series - parts.fraction, parts.exponent * splat(kLn2Low));
  const Floats logarithm = hn::MulAdd(parts.exponent, splat(kLn2High), parts.fraction + small);
  return hn::IfThenElse(hn::Lt(x, splat(0.0F)), splat(kNan<float>), with_log_limits(x, logarithm));
}

/// exp(y log x) for x >= 0. The exponential magnifies errors, so each step carries its rounding.
HWY_INLINE Floats pow_of_magnitude(Floats x, Floats y) {
  const LogParts parts(x);
  const Floats twice = parts.s + parts.s;
  const Floats remainder = hn::NegMulAdd(parts.s, parts.fraction, parts.fraction - twice);
  // What s lacks is remainder / (2 + fraction), and the slope of 2 atanh(s) is 2 / (1 - s^2).
  const Floats correction = remainder / (splat(1.0F) + parts.s);
  const Floats whole = parts.exponent * splat(kLn2High);
  const Floats head = whole + twice;
  const Floats tail =
      hn::MulAdd(parts.s, parts.series,
                 hn::MulAdd(parts.exponent, splat(kLn2Low), (whole - head) + twice + correction));
  const Floats high = with_log_limits(x, head + tail);
  const Floats low = (head - high) + tail;

  const Floats product = y * high;
  const Floats lost = hn::MulAdd(y, low, hn::MulSub(y, high, product));
  const Floats power =
      exp(product, hn::IfThenElseZero(hn::Lt(hn::Abs(product), splat(105.0F)), lost));
  return hn::IfThenElse(hn::Or(hn::Eq(y, splat(0.0F)), hn::Eq(x, splat(1.0F))), splat(1.0F), power);
}

HWY_INLINE Floats pow(Floats x, Floats y) {
  const Floats magnitude = pow_of_magnitude(hn::Abs(x), y);
  const Floats half = y * splat(0.5F);
  const auto whole = hn::Eq(hn::Floor(y), y);
  const auto odd = hn::AndNot(hn::Eq(hn::Floor(half), half), whole);
  const auto negative = hn::And(hn::Lt(x, splat(0.0F)), hn::Gt(x, splat(-kInfinity<float>)));
  return hn::IfThenElse(hn::AndNot(whole, negative), splat(kNan<float>),
                        hn::IfThenElse(odd, hn::CopySign(magnitude, x), magnitude));
}

/// |x|, up to where the bell is 0.
HWY_INLINE Floats bell_distance(Floats x) { return clamp(hn::Abs(x), splat(0.0F), splat(14.5F)); }

/// The factor joins in before the result can be denormal.
HWY_INLINE Floats bell(Floats x, Floats factor) {
  const Floats distance = bell_distance(x);
  const Floats half = distance * splat(0.5F);
  const Floats exponent = half * distance;
  const DecayParts parts(exponent, 64);
  const Floats lost = hn::MulSub(half, distance, exponent);
  return factor * (parts.scale * small_decay(parts.remainder + lost)) * splat(0x1p-64F);
}

/// A minimax fit of the tail's area over the bell, so the tail keeps its relative accuracy.
HWY_INLINE Floats tail_over_bell(Floats distance) {
  return polynomial(distance, 0.3989469F, 3.9381201F, 17.758928F, 42.47905F, 48.459473F) /
         polynomial(distance, 1.0F, 9.872028F, 45.500526F, 116.54523F, 162.28827F, 96.918945F);
}

HWY_INLINE Floats normal_cdf(Floats x) {
  const Floats tail = bell(x, tail_over_bell(bell_distance(x)));
  return hn::IfThenElse(hn::Lt(x, splat(0.0F)), tail, splat(1.0F) - tail);
}

HWY_INLINE Floats gelu(Floats x) {
  const Floats distance = bell_distance(x);
  const Floats step = hn::IfThenZeroElse(hn::Lt(x, splat(0.0F)), splat(1.0F));
  return hn::MulSub(x, step, bell(x, distance * tail_over_bell(distance)));
}

#endif

template <typename V>
HWY_INLINE V sigmoid(V x) {
  return splat<Lane<V>>(1) / inverse_sigmoid(x);
}

/// log(1 + x) for x >= 0. The second term puts back what the sum rounded away.
template <typename V>
HWY_INLINE V log1p(V x) {
  const V one = splat<Lane<V>>(1);
  const V sum = one + x;
  return log(sum) + (x - (sum - one)) / sum;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
