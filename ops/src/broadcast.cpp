#include "ops/src/broadcast.h"

#include <algorithm>
#include <tuple>

#include "core/src/check.h"
#include "core/src/strides.h"
#include "core/src/tensor_impl.h"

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

Broadcast::Broadcast(std::string_view op, const Tensor& left, const Tensor& right)
    : shape_(std::max(left.dim(), right.dim()), 1), strides_(1) {
  for (const Tensor* operand : {&left, &right}) {
    std::transform(operand->shape().rbegin(), operand->shape().rend(), shape_.rbegin(),
                   shape_.rbegin(), [](auto own, auto other) { return own == 1 ? other : own; });
  }
  for (const Tensor* operand : {&left, &right}) {
    std::optional<Shape> strides = broadcast_strides(*operand, shape_);
    if (!strides) fail("{}: shapes {} and {} do not broadcast", op, left.shape(), right.shape());
    strides_.push_back(std::move(*strides));
  }
  const auto whole = std::find_if(strides_.begin() + 1, strides_.end(), [&](const Shape& strides) {
    return !repeats_elements(shape_, strides);
  });
  strides_[0] = whole == strides_.end() ? strides_for(shape_, Layout::RowMajor)
                                        : dense_strides_like(shape_, *whole);
}

Tensor Broadcast::make_output(DType dtype) const {
  return empty_strided(shape_, strides_[0], dtype);
}

void Broadcast::for_each(const std::function<void(const Run&)>& body) const {
  for_each_run(shape_, strides_, body);
}

}  // namespace linnet
