#pragma once

#include <linnet/tensor.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <variant>

// Elementwise functions, with PyTorch's broadcasting and type promotion.
namespace linnet {

/// A number beside a tensor. It takes the tensor's dtype, except that a fraction makes integers
/// float32, and a whole number makes bools int64.
struct Scalar {
  constexpr Scalar(std::integral auto number) : value(static_cast<std::int64_t>(number)) {}
  constexpr Scalar(std::floating_point auto number) : value(static_cast<double>(number)) {}

  std::variant<std::int64_t, double> value;
};

Tensor operator+(const Tensor& left, const Tensor& right);
Tensor operator+(const Tensor& left, Scalar right);
Tensor operator+(Scalar left, const Tensor& right);

Tensor operator-(const Tensor& left, const Tensor& right);
Tensor operator-(const Tensor& left, Scalar right);
Tensor operator-(Scalar left, const Tensor& right);
Tensor operator-(const Tensor& input);

Tensor operator*(const Tensor& left, const Tensor& right);
Tensor operator*(const Tensor& left, Scalar right);
Tensor operator*(Scalar left, const Tensor& right);

// Division and the functions after it compute integers and bools in float32.
Tensor operator/(const Tensor& left, const Tensor& right);
Tensor operator/(const Tensor& left, Scalar right);
Tensor operator/(Scalar left, const Tensor& right);

Tensor exp(const Tensor& input);
Tensor log(const Tensor& input);
Tensor sqrt(const Tensor& input);
Tensor sigmoid(const Tensor& input);
Tensor tanh(const Tensor& input);
Tensor sin(const Tensor& input);
Tensor cos(const Tensor& input);
Tensor atan(const Tensor& input);

// Their gradient is 0.
Tensor floor(const Tensor& input);
Tensor round(const Tensor& input);  ///< Halves go to the even neighbour.
Tensor sign(const Tensor& input);   ///< -1, 0 or 1. That of NaN is 0.

// As in PyTorch, every handle of `left` sees the result, which has to fit its shape and dtype.
// Where a gradient is recorded the result gets memory of its own, so `left` cannot be a leaf that
// needs a gradient or a part of another tensor, and views taken from it earlier keep their values.
const Tensor& operator+=(const Tensor& left, const Tensor& right);
const Tensor& operator-=(const Tensor& left, const Tensor& right);
const Tensor& operator*=(const Tensor& left, const Tensor& right);
const Tensor& operator/=(const Tensor& left, const Tensor& right);
const Tensor& operator+=(const Tensor& left, Scalar right);
const Tensor& operator-=(const Tensor& left, Scalar right);
const Tensor& operator*=(const Tensor& left, Scalar right);
const Tensor& operator/=(const Tensor& left, Scalar right);

/// Integers stay integers. They take no negative whole number as `exponent`, and a negative
/// element of an exponent rounds the result towards zero.
Tensor pow(const Tensor& base, const Tensor& exponent);
Tensor pow(const Tensor& base, Scalar exponent);
Tensor pow(Scalar base, const Tensor& exponent);

Tensor abs(const Tensor& input);

/// One bound may be left out: `clamp(x, 0)`, `clamp(x, {}, 6)`. If they cross, `high` wins.
/// An element that equals a bound gets its gradient.
Tensor clamp(const Tensor& input, std::optional<Scalar> low, std::optional<Scalar> high = {});

// NaN wins. Equal operands get half the gradient each.
Tensor maximum(const Tensor& left, const Tensor& right);
Tensor minimum(const Tensor& left, const Tensor& right);

/// `condition` is bool. Two numbers give int64 if both are whole, and otherwise float32.
Tensor where(const Tensor& condition, const Tensor& if_true, const Tensor& if_false);
Tensor where(const Tensor& condition, const Tensor& if_true, Scalar if_false);
Tensor where(const Tensor& condition, Scalar if_true, const Tensor& if_false);
Tensor where(const Tensor& condition, Scalar if_true, Scalar if_false);

// Comparisons, giving bools. A number goes on the right.
Tensor eq(const Tensor& left, const Tensor& right);
Tensor ne(const Tensor& left, const Tensor& right);
Tensor lt(const Tensor& left, const Tensor& right);
Tensor le(const Tensor& left, const Tensor& right);
Tensor gt(const Tensor& left, const Tensor& right);
Tensor ge(const Tensor& left, const Tensor& right);

Tensor eq(const Tensor& left, Scalar right);
Tensor ne(const Tensor& left, Scalar right);
Tensor lt(const Tensor& left, Scalar right);
Tensor le(const Tensor& left, Scalar right);
Tensor gt(const Tensor& left, Scalar right);
Tensor ge(const Tensor& left, Scalar right);

inline Tensor operator==(const Tensor& left, const Tensor& right) { return eq(left, right); }
inline Tensor operator!=(const Tensor& left, const Tensor& right) { return ne(left, right); }
inline Tensor operator<(const Tensor& left, const Tensor& right) { return lt(left, right); }
inline Tensor operator<=(const Tensor& left, const Tensor& right) { return le(left, right); }
inline Tensor operator>(const Tensor& left, const Tensor& right) { return gt(left, right); }
inline Tensor operator>=(const Tensor& left, const Tensor& right) { return ge(left, right); }

inline Tensor operator==(const Tensor& left, Scalar right) { return eq(left, right); }
inline Tensor operator!=(const Tensor& left, Scalar right) { return ne(left, right); }
inline Tensor operator<(const Tensor& left, Scalar right) { return lt(left, right); }
inline Tensor operator<=(const Tensor& left, Scalar right) { return le(left, right); }
inline Tensor operator>(const Tensor& left, Scalar right) { return gt(left, right); }
inline Tensor operator>=(const Tensor& left, Scalar right) { return ge(left, right); }

// Logic on bools, and bit by bit on integers.
Tensor operator&(const Tensor& left, const Tensor& right);
Tensor operator|(const Tensor& left, const Tensor& right);
Tensor operator^(const Tensor& left, const Tensor& right);
Tensor operator~(const Tensor& input);

Tensor isnan(const Tensor& input);

struct AllcloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

/// Whether |input - other| <= atol + rtol * |other| everywhere.
bool allclose(const Tensor& input, const Tensor& other, const AllcloseOptions& options = {});

}  // namespace linnet
