// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), as in Lavin and Gray (2015). Each is
// given along one axis. The weight's gradient takes the transposes of `weight` and `product`.
#if defined(LINNET_WINOGRAD_TRANSFORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_WINOGRAD_TRANSFORMS_INL_H
#undef LINNET_WINOGRAD_TRANSFORMS_INL_H
#else
#define LINNET_WINOGRAD_TRANSFORMS_INL_H
#endif

#include <array>

#include "ops/kernels/vector/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename T, int kBlock>
struct Transforms;

/// 16 products for 4 outputs, not 36. Its constants are 1 and 1/2, so it rounds as little as a
/// direct sum.
template <typename T>
struct Transforms<T, 2> {
  using V = Vec<T>;

  static HWY_INLINE std::array<V, 4> window(const std::array<V, 4>& d) {
    return {hn::Sub(d[0], d[2]), hn::Add(d[1], d[2]), hn::Sub(d[2], d[1]), hn::Sub(d[3], d[1])};
  }
  static HWY_INLINE std::array<V, 4> weight(const std::array<V, 3>& g) {
    const V ends = hn::Add(g[0], g[2]);
    return {g[0], half(hn::Add(ends, g[1])), half(hn::Sub(ends, g[1])), g[2]};
  }
  static HWY_INLINE std::array<V, 2> product(const std::array<V, 4>& m) {
    return {hn::Add(m[0], hn::Add(m[1], m[2])), hn::Add(hn::Sub(m[1], m[2]), m[3])};
  }
  static HWY_INLINE std::array<V, 3> weight_transposed(const std::array<V, 4>& u) {
    const V middle = half(hn::Add(u[1], u[2]));
    return {hn::Add(u[0], middle), half(hn::Sub(u[1], u[2])), hn::Add(u[3], middle)};
  }
  static HWY_INLINE std::array<V, 4> product_transposed(const std::array<V, 2>& q) {
    return {q[0], hn::Add(q[0], q[1]), hn::Sub(q[0], q[1]), q[1]};
  }
  static HWY_INLINE V half(V value) { return hn::Mul(value, splat<T>(0.5)); }
};

/// 36 products for 16 outputs, not 144. The polynomials are evaluated at 0, infinity, and plus and
/// minus a and b. With a * b near 1 the constants stay small, and round several times less than
/// with 1 and 2.
template <typename T>
struct Transforms<T, 4> {
  using V = Vec<T>;
  static constexpr double kA = 0.625;
  static constexpr double kB = 1.5;
  static constexpr double kA2 = kA * kA;
  static constexpr double kB2 = kB * kB;
  // The denominators of Lagrange's polynomials.
  static constexpr double kAtZero = 1 / (kA2 * kB2);
  static constexpr double kAtA = 1 / (2 * kA2 * (kA2 - kB2));
  static constexpr double kAtB = 1 / (2 * kB2 * (kB2 - kA2));

  static HWY_INLINE std::array<V, 6> window(const std::array<V, 6>& d) {
    const V even_a = add(d[4], -kB2, d[2]);
    const V odd_a = add(d[3], -kB2, d[1]);
    const V even_b = add(d[4], -kA2, d[2]);
    const V odd_b = add(d[3], -kA2, d[1]);
    return {add(even_a, -kA2, add(d[2], -kB2, d[0])),
            add(even_a, kA, odd_a),
            subtract(even_a, kA, odd_a),
            add(even_b, kB, odd_b),
            subtract(even_b, kB, odd_b),
            add(add(d[5], -kB2, d[3]), -kA2, odd_a)};
  }
  static HWY_INLINE std::array<V, 6> weight(const std::array<V, 3>& g) {
    const V even_a = times(kAtA, add(g[0], kA2, g[2]));
    const V even_b = times(kAtB, add(g[0], kB2, g[2]));
    return {times(kAtZero, g[0]),
            add(even_a, kAtA * kA, g[1]),
            subtract(even_a, kAtA * kA, g[1]),
            add(even_b, kAtB * kB, g[1]),
            subtract(even_b, kAtB * kB, g[1]),
            g[2]};
  }
  static HWY_INLINE std::array<V, 4> product(const std::array<V, 6>& m) {
    const V even_a = hn::Add(m[1], m[2]);
    const V odd_a = times(kA, hn::Sub(m[1], m[2]));
    const V even_b = hn::Add(m[3], m[4]);
    const V odd_b = times(kB, hn::Sub(m[3], m[4]));
    return {hn::Add(hn::Add(even_a, even_b), m[0]), hn::Add(odd_a, odd_b),
            add(times(kA2, even_a), kB2, even_b), add(add(m[5], kA2, odd_a), kB2, odd_b)};
  }
  static HWY_INLINE std::array<V, 3> weight_transposed(const std::array<V, 6>& u) {
    const V even_a = times(kAtA, hn::Add(u[1], u[2]));
    const V even_b = times(kAtB, hn::Add(u[3], u[4]));
    return {add(hn::Add(even_a, even_b), kAtZero, u[0]),
            add(times(kAtA * kA, hn::Sub(u[1], u[2])), kAtB * kB, hn::Sub(u[3], u[4])),
            add(add(u[5], kA2, even_a), kB2, even_b)};
  }
  static HWY_INLINE std::array<V, 6> product_transposed(const std::array<V, 4>& q) {
    const V even_a = add(q[0], kA2, q[2]);
    const V odd_a = add(q[1], kA2, q[3]);
    const V even_b = add(q[0], kB2, q[2]);
    const V odd_b = add(q[1], kB2, q[3]);
    return {q[0],
            add(even_a, kA, odd_a),
            subtract(even_a, kA, odd_a),
            add(even_b, kB, odd_b),
            subtract(even_b, kB, odd_b),
            q[3]};
  }

  static HWY_INLINE V times(double factor, V value) {
    return hn::Mul(splat(static_cast<T>(factor)), value);
  }
  static HWY_INLINE V add(V to, double factor, V value) {
    return hn::MulAdd(splat(static_cast<T>(factor)), value, to);
  }
  static HWY_INLINE V subtract(V from, double factor, V value) {
    return hn::NegMulAdd(splat(static_cast<T>(factor)), value, from);
  }
};

/// A small square of vectors.
template <typename T>
struct Square {
  T* data;
  std::int64_t y_step;
  std::int64_t x_step;
};

/// Applies a transform along both axes, to each vector of `count` adjacent values.
template <int kIn, int kOut, auto kTransform, typename T>
HWY_FLATTEN void transform_squares(Square<const T> from, Square<T> to, std::int64_t count) {
  for (std::int64_t c = 0; c < count; c += kLanes<T>) {
    // Without `= {}`, GCC for NEON calls an array constructor that is built for another target.
    std::array<Vec<T>, kIn> columns[kOut] = {};
    LINNET_UNROLL for (int y = 0; y < kIn; ++y) {
      std::array<Vec<T>, kIn> line = {};
      LINNET_UNROLL for (int x = 0; x < kIn; ++x) {
        line[x] = load(from.data + y * from.y_step + x * from.x_step + c);
      }
      const auto result = kTransform(line);
      LINNET_UNROLL for (int x = 0; x < kOut; ++x) columns[x][y] = result[x];
    }
    LINNET_UNROLL for (int x = 0; x < kOut; ++x) {
      const auto result = kTransform(columns[x]);
      LINNET_UNROLL for (int y = 0; y < kOut; ++y) {
        store(result[y], to.data + y * to.y_step + x * to.x_step + c);
      }
    }
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
