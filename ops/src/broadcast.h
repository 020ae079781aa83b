#pragma once

#include <linnet/arithmetic.h>

#include <string_view>

#include "core/src/strided_loop.h"

// Broadcasting and type promotion, for the elementwise functions.
namespace linnet {

/// Integers and bools become float32. Throws if the tensor is none.
Tensor as_floating(std::string_view op, const Tensor& tensor);

/// The dtype in which two operands meet. Throws if either is none.
DType common_dtype(std::string_view op, const Tensor& left, const Tensor& right);

/// `number` as a rank-0 tensor that `common_dtype` treats as PyTorch treats a Python number.
Tensor scalar_beside(std::string_view op, const Tensor& tensor, Scalar number);

/// Two operands spread over one shape.
class Broadcast {
 public:
  /// Throws if the shapes do not broadcast.
  Broadcast(std::string_view op, const Tensor& left, const Tensor& right);

  /// Uninitialised, in the memory order of the first operand that has every element.
  Tensor make_output(DType dtype) const;
  /// Operand 0 of a run is the output, with stride 1; then come left and right.
  void for_each(const std::function<void(const Run&)>& body) const;

 private:
  Shape shape_;
  std::vector<Shape> strides_;  // Output, left, right.
};

}  // namespace linnet
