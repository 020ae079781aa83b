#pragma once

#include <linnet/tensor.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <variant>

// Elementwise functions, with PyTorch's broadcasting and type promotion.
namespace linnet {

/// A number that is an operand beside a tensor, as in `2 * x`. It takes the tensor's dtype, except
/// that a floating-point number makes integers float32, and an integer makes bools int64.
struct Scalar {
  /// Holds an integer or a bool as int64.
  constexpr Scalar(std::integral auto number) : value(static_cast<std::int64_t>(number)) {}
  /// Holds a floating-point number as a double.
  constexpr Scalar(std::floating_point auto number) : value(static_cast<double>(number)) {}

  std::variant<std::int64_t, double> value;  ///< The number, as an integer or as a double.
};

///@{
/// Adds element by element, with broadcasting.
Tensor operator+(const Tensor& left, const Tensor& right);
Tensor operator+(const Tensor& left, Scalar right);
Tensor operator+(Scalar left, const Tensor& right);
///@}

///@{
/// Subtracts element by element, with broadcasting.
Tensor operator-(const Tensor& left, const Tensor& right);
Tensor operator-(const Tensor& left, Scalar right);
Tensor operator-(Scalar left, const Tensor& right);
///@}

/// Negates each element.
Tensor operator-(const Tensor& input);

///@{
/// Multiplies element by element, with broadcasting. For a matrix product, see `matmul`.
Tensor operator*(const Tensor& left, const Tensor& right);
Tensor operator*(const Tensor& left, Scalar right);
Tensor operator*(Scalar left, const Tensor& right);
///@}

///@{
/// Divides element by element, with broadcasting. Integers and bools are divided in float32.
Tensor operator/(const Tensor& left, const Tensor& right);
Tensor operator/(const Tensor& left, Scalar right);
Tensor operator/(Scalar left, const Tensor& right);
///@}

///@{
/// Returns the remainder of each division, with broadcasting, like `torch.remainder`. It has the
/// sign of the divisor, as in Python and unlike C++: -1 % 3 is 2. A divisor of 0 gives NaN, or for
/// integers throws.
Tensor operator%(const Tensor& left, const Tensor& right);
Tensor operator%(const Tensor& left, Scalar right);
Tensor operator%(Scalar left, const Tensor& right);
///@}

/// Returns e to the power of each element. Integers and bools give float32.
Tensor exp(const Tensor& input);
/// Returns the natural logarithm of each element. Integers and bools give float32.
Tensor log(const Tensor& input);
/// Returns the square root of each element. Integers and bools give float32.
Tensor sqrt(const Tensor& input);
/// Returns 1 / sqrt(x) for each element. Integers and bools give float32.
Tensor rsqrt(const Tensor& input);
/// Returns 1 / (1 + exp(-x)) for each element. Integers and bools give float32.
Tensor sigmoid(const Tensor& input);
/// Returns the hyperbolic tangent of each element. Integers and bools give float32.
Tensor tanh(const Tensor& input);
/// Returns the sine of each element, which is in radians. Integers and bools give float32.
Tensor sin(const Tensor& input);
/// Returns the cosine of each element, which is in radians. Integers and bools give float32.
Tensor cos(const Tensor& input);
/// Returns the inverse cosine of each element, in radians. It is NaN outside [-1, 1], and its
/// gradient is infinite at both ends, so clamp a cosine to just inside them first.
Tensor acos(const Tensor& input);
/// Returns the inverse tangent of each element, in radians. Integers and bools give float32.
Tensor atan(const Tensor& input);

/// Rounds each element down, and keeps the dtype. The gradient is 0.
Tensor floor(const Tensor& input);
/// Rounds each element to the nearest integer, and halves to the even one. The gradient is 0.
Tensor round(const Tensor& input);
/// Returns -1, 0 or 1 for each element, and 0 for NaN. The gradient is 0.
Tensor sign(const Tensor& input);

///@{
/// Updates `left` with the result of the operator, which has to fit its shape and dtype. As in
/// PyTorch, every handle of `left` sees the result. Where a gradient is recorded the result gets
/// memory of its own, so `left` cannot be a leaf that requires a gradient or a part of another
/// tensor, and views taken from it earlier keep their values.
const Tensor& operator+=(const Tensor& left, const Tensor& right);
const Tensor& operator-=(const Tensor& left, const Tensor& right);
const Tensor& operator*=(const Tensor& left, const Tensor& right);
const Tensor& operator/=(const Tensor& left, const Tensor& right);
const Tensor& operator%=(const Tensor& left, const Tensor& right);
const Tensor& operator+=(const Tensor& left, Scalar right);
const Tensor& operator-=(const Tensor& left, Scalar right);
const Tensor& operator*=(const Tensor& left, Scalar right);
const Tensor& operator/=(const Tensor& left, Scalar right);
const Tensor& operator%=(const Tensor& left, Scalar right);
///@}

///@{
/// Raises each element to a power, with broadcasting. Integers stay integers: a negative integer as
/// `exponent` throws, and a negative element of an exponent rounds the result towards zero.
Tensor pow(const Tensor& base, const Tensor& exponent);
Tensor pow(const Tensor& base, Scalar exponent);
Tensor pow(Scalar base, const Tensor& exponent);
///@}

///@{
/// Interpolates linearly, as start + weight * (end - start), with broadcasting. The tensors are
/// floating-point, and a weight of 0 or 1 gives exactly `start` or `end`.
Tensor lerp(const Tensor& start, const Tensor& end, const Tensor& weight);
Tensor lerp(const Tensor& start, const Tensor& end, double weight);
///@}

/// Returns the absolute value of each element. The gradient at 0 is 0.
Tensor abs(const Tensor& input);

/// Limits each element to [low, high]. One bound may be left out: `clamp(x, 0)`, `clamp(x, {}, 6)`.
/// If the bounds cross, `high` wins. An element that equals a bound gets its gradient.
Tensor clamp(const Tensor& input, std::optional<Scalar> low, std::optional<Scalar> high = {});

/// Returns the larger of each pair of elements, with broadcasting. NaN propagates, and equal
/// elements get half the gradient each.
Tensor maximum(const Tensor& left, const Tensor& right);
/// Returns the smaller of each pair of elements, with broadcasting. NaN propagates, and equal
/// elements get half the gradient each.
Tensor minimum(const Tensor& left, const Tensor& right);

///@{
/// Takes each element from `if_true` where the bool `condition` is true and from `if_false`
/// elsewhere, with broadcasting. Two numbers give int64 if both are integers, and otherwise
/// float32.
Tensor where(const Tensor& condition, const Tensor& if_true, const Tensor& if_false);
Tensor where(const Tensor& condition, const Tensor& if_true, Scalar if_false);
Tensor where(const Tensor& condition, Scalar if_true, const Tensor& if_false);
Tensor where(const Tensor& condition, Scalar if_true, Scalar if_false);
///@}

/// Returns a copy of the input with `value` wherever the bool mask is true, with broadcasting. The
/// value may be infinite, as before a softmax, and must be one that the input's dtype can hold.
/// Filled elements get no gradient.
Tensor masked_fill(const Tensor& input, const Tensor& mask, Scalar value);

///@{
/// Returns a bool tensor that is true where `left` equals `right`, with broadcasting.
Tensor eq(const Tensor& left, const Tensor& right);
Tensor eq(const Tensor& left, Scalar right);
inline Tensor operator==(const Tensor& left, const Tensor& right) { return eq(left, right); }
inline Tensor operator==(const Tensor& left, Scalar right) { return eq(left, right); }
///@}

///@{
/// Returns a bool tensor that is true where `left` differs from `right`, with broadcasting.
Tensor ne(const Tensor& left, const Tensor& right);
Tensor ne(const Tensor& left, Scalar right);
inline Tensor operator!=(const Tensor& left, const Tensor& right) { return ne(left, right); }
inline Tensor operator!=(const Tensor& left, Scalar right) { return ne(left, right); }
///@}

///@{
/// Returns a bool tensor that is true where `left` is less than `right`, with broadcasting.
Tensor lt(const Tensor& left, const Tensor& right);
Tensor lt(const Tensor& left, Scalar right);
inline Tensor operator<(const Tensor& left, const Tensor& right) { return lt(left, right); }
inline Tensor operator<(const Tensor& left, Scalar right) { return lt(left, right); }
///@}

///@{
/// Returns a bool tensor that is true where `left` is at most `right`, with broadcasting.
Tensor le(const Tensor& left, const Tensor& right);
Tensor le(const Tensor& left, Scalar right);
inline Tensor operator<=(const Tensor& left, const Tensor& right) { return le(left, right); }
inline Tensor operator<=(const Tensor& left, Scalar right) { return le(left, right); }
///@}

///@{
/// Returns a bool tensor that is true where `left` is greater than `right`, with broadcasting.
Tensor gt(const Tensor& left, const Tensor& right);
Tensor gt(const Tensor& left, Scalar right);
inline Tensor operator>(const Tensor& left, const Tensor& right) { return gt(left, right); }
inline Tensor operator>(const Tensor& left, Scalar right) { return gt(left, right); }
///@}

///@{
/// Returns a bool tensor that is true where `left` is at least `right`, with broadcasting.
Tensor ge(const Tensor& left, const Tensor& right);
Tensor ge(const Tensor& left, Scalar right);
inline Tensor operator>=(const Tensor& left, const Tensor& right) { return ge(left, right); }
inline Tensor operator>=(const Tensor& left, Scalar right) { return ge(left, right); }
///@}

///@{
/// Compares a number with each element of a tensor, and returns a bool tensor of that shape.
inline Tensor operator==(Scalar left, const Tensor& right) { return eq(right, left); }
inline Tensor operator!=(Scalar left, const Tensor& right) { return ne(right, left); }
inline Tensor operator<(Scalar left, const Tensor& right) { return gt(right, left); }
inline Tensor operator<=(Scalar left, const Tensor& right) { return ge(right, left); }
inline Tensor operator>(Scalar left, const Tensor& right) { return lt(right, left); }
inline Tensor operator>=(Scalar left, const Tensor& right) { return le(right, left); }
///@}

/// Returns the logical AND of bools, or the bitwise AND of integers, with broadcasting.
Tensor operator&(const Tensor& left, const Tensor& right);
/// Returns the logical OR of bools, or the bitwise OR of integers, with broadcasting.
Tensor operator|(const Tensor& left, const Tensor& right);
/// Returns the logical XOR of bools, or the bitwise XOR of integers, with broadcasting.
Tensor operator^(const Tensor& left, const Tensor& right);
/// Returns the logical NOT of bools, or the bitwise NOT of integers.
Tensor operator~(const Tensor& input);
/// Returns a bool tensor that is true where the input is false or 0, like `torch.logical_not`.
Tensor operator!(const Tensor& input);

/// Returns a bool tensor that is true where the input is NaN.
Tensor isnan(const Tensor& input);

/// The options of `allclose`.
struct AllcloseOptions {
  double rtol = 1e-5;      ///< The relative tolerance, as a share of |other|.
  double atol = 1e-8;      ///< The absolute tolerance.
  bool equal_nan = false;  ///< Whether NaN counts as equal to NaN.
};

/// Returns whether |input - other| <= atol + rtol * |other| for every element, with broadcasting.
bool allclose(const Tensor& input, const Tensor& other, const AllcloseOptions& options = {});

}  // namespace linnet
