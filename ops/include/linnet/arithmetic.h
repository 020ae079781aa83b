#pragma once

#include <linnet/tensor.h>

// Elementwise functions, with PyTorch's broadcasting and type promotion.
namespace linnet {

Tensor operator+(const Tensor& left, const Tensor& right);
Tensor operator-(const Tensor& left, const Tensor& right);
Tensor operator*(const Tensor& left, const Tensor& right);
Tensor operator/(const Tensor& left, const Tensor& right);
Tensor operator-(const Tensor& input);

Tensor exp(const Tensor& input);
Tensor log(const Tensor& input);
Tensor sqrt(const Tensor& input);

Tensor eq(const Tensor& left, const Tensor& right);

}  // namespace linnet
