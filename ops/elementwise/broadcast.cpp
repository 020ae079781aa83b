#include "ops/elementwise/broadcast.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"

namespace linnet {
namespace {

int dtype_category(DType dtype) {
  if (is_floating(dtype)) return 2;
  return dtype == DType::Bool ? 0 : 1;
}

bool repeats_elements(const Shape& shape, const Shape& strides) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return true;
  }
  return false;
}

[[noreturn]] void fail_to_broadcast(std::string_view op, const std::vector<Tensor>& operands) {
  std::vector<Shape> shapes(operands.size());
  std::transform(operands.begin(), operands.end(), shapes.begin(), std::mem_fn(&Tensor::shape));
  fail("{}: shapes {} do not broadcast", op, fmt::join(shapes, " and "));
}

}  // namespace

Tensor as_floating(std::string_view op, const Tensor& tensor) {
  check_defined(op, "input", tensor);
  return is_floating(tensor.dtype()) ? tensor : tensor.to(DType::Float32);
}

DType common_dtype(std::string_view op, const Tensor& left, const Tensor& right) {
  check_defined(op, "the left operand", left);
  check_defined(op, "the right operand", right);
  // Within a category, a rank-0 tensor gives way to one with axes.
  const auto claim = [](const Tensor& tensor) {
    return std::tuple(dtype_category(tensor.dtype()), tensor.dim() > 0, size_of(tensor.dtype()));
  };
  return claim(left) < claim(right) ? right.dtype() : left.dtype();
}

Tensor scalar_beside(std::string_view op, const Tensor& tensor, Scalar number) {
  check_defined(op, "input", tensor);
  return std::visit(
      [&]<typename T>(T value) {
        const DType own = std::same_as<T, double> ? DType::Float32 : DType::Int64;
        const bool fits = dtype_category(own) <= dtype_category(tensor.dtype());
        return from_vector<T>({value}, {}).to(fits ? tensor.dtype() : own);
      },
      number.value);
}

Tensor exact_scalar_beside(std::string_view op, const Tensor& tensor, Scalar number) {
  Tensor scalar = scalar_beside(op, tensor, number);
  const auto* whole = std::get_if<std::int64_t>(&number.value);
  if (scalar.dtype() == DType::UInt8 && (*whole < 0 || *whole > 255)) {
    fail("{}: {} does not fit the tensor's dtype, uint8", op, *whole);
  }
  return scalar;
}

Broadcast::Broadcast(std::string_view op, const std::vector<Tensor>& operands, DType output_dtype)
    : strides(1) {
  Shape shape;
  for (const Tensor& operand : operands) {
    if (operand.dim() > std::ssize(shape))
      shape.insert(shape.begin(), operand.dim() - shape.size(), 1);
    std::transform(operand.shape().rbegin(), operand.shape().rend(), shape.rbegin(), shape.rbegin(),
                   [](auto own, auto other) { return own == 1 ? other : own; });
  }
  for (const Tensor& operand : operands) {
    std::optional<Shape> spread = broadcast_strides(operand, shape);
    if (!spread) fail_to_broadcast(op, operands);
    strides.push_back(std::move(*spread));
  }
  const auto whole = std::find_if(strides.begin() + 1, strides.end(),
                                  [&](const Shape& own) { return !repeats_elements(shape, own); });
  strides[0] = whole == strides.end() ? strides_for(shape, Layout::RowMajor)
                                      : dense_strides_like(shape, *whole);
  output = empty_strided(shape, strides[0], output_dtype);
}

}  // namespace linnet
