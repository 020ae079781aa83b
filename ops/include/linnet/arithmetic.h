#pragma once

#include <linnet/tensor.h>

#include <concepts>
#include <cstdint>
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

// Division and the four functions after it compute integers and bools in float32.
Tensor operator/(const Tensor& left, const Tensor& right);
Tensor operator/(const Tensor& left, Scalar right);
Tensor operator/(Scalar left, const Tensor& right);

Tensor exp(const Tensor& input);
Tensor log(const Tensor& input);
Tensor sqrt(const Tensor& input);
Tensor sigmoid(const Tensor& input);

// ==, !=, <, <=, > and >=, giving bools.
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

}  // namespace linnet
