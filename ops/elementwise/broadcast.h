#pragma once

#include <linnet/arithmetic.h>

#include <string_view>
#include <vector>

// Broadcasting and type promotion, for the elementwise functions.
namespace linnet {

/// Integers and bools become float32. Throws if the tensor is none.
Tensor as_floating(std::string_view op, const Tensor& tensor);

/// The dtype in which two operands meet. Throws if either is none.
DType common_dtype(std::string_view op, const Tensor& left, const Tensor& right);

/// `number` as a rank-0 tensor that `common_dtype` treats as PyTorch treats a Python number.
Tensor scalar_beside(std::string_view op, const Tensor& tensor, Scalar number);

/// As `scalar_beside`, but throws where the number would wrap around beside a uint8.
Tensor exact_scalar_beside(std::string_view op, const Tensor& tensor, Scalar number);

inline bool both_are(DType dtype, const Tensor& left, const Tensor& right) {
  return left.dtype() == dtype && right.dtype() == dtype;
}

/// Operands spread over one shape, with an output to fill.
struct Broadcast {
  /// Throws if the shapes do not broadcast.
  Broadcast(std::string_view op, const std::vector<Tensor>& operands, DType output_dtype);

  /// Uninitialised, in the memory order of the first operand that has every element.
  Tensor output;
  std::vector<Shape> strides;  ///< The output's, then each operand's.
};

}  // namespace linnet
