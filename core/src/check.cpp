#include "core/internal/check.h"

namespace linnet {

std::string fmt::format_arguments(string_view text, format_args arguments) {
  return vformat(text, arguments);
}

void check_defined(std::string_view op, std::string_view role, const Tensor& tensor) {
  if (!tensor.defined()) fail("{}: {} is an empty Tensor, but one is required", op, role);
}

void check_floating(std::string_view op, std::string_view role, const Tensor& tensor) {
  check_defined(op, role, tensor);
  if (!is_floating(tensor.dtype())) {
    fail("{}: {} is {}, but must be float32 or float64", op, role, tensor.dtype());
  }
}

void check_rank(std::string_view op, std::string_view role, const Tensor& tensor, int rank) {
  check_defined(op, role, tensor);
  if (tensor.dim() != rank) {
    fail("{}: {} {} has {} axes, but must have {}", op, role, tensor.shape(), tensor.dim(), rank);
  }
}

void check_optional(std::string_view op, std::string_view role, const Tensor& tensor,
                    const Shape& shape, DType dtype) {
  if (tensor.defined() && (tensor.shape() != shape || tensor.dtype() != dtype)) {
    fail("{}: {} is {} {}, but must be {} {}", op, role, tensor.dtype(), tensor.shape(), dtype,
         shape);
  }
}

int wrap_axis(std::string_view op, int axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail("{}: axis {} is out of range for a tensor with {} axes", op, axis, rank);
  }
  return axis < 0 ? axis + rank : axis;
}

}  // namespace linnet
