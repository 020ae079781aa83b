#include <linnet/tensor.h>

#include <ostream>
#include <string>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"

namespace linnet {
namespace {

constexpr std::int64_t kMostElementsInFull = 1000;
constexpr std::int64_t kElementsAtEachEnd = 3;

template <typename T>
void print_axis(std::ostream& stream, const Tensor& tensor, int axis, const T* data) {
  if (axis == tensor.dim()) {
    if constexpr (std::is_floating_point_v<T>) {
      stream << fmt::format("{:.5g}", *data);
    } else {
      stream << fmt::format("{}", *data);
    }
    return;
  }
  const std::int64_t size = tensor.size(axis);
  const bool elide = tensor.numel() > kMostElementsInFull && size > 2 * kElementsAtEachEnd;
  const std::string separator =
      axis + 1 == tensor.dim() ? ", " : ",\n" + std::string(axis + 1, ' ');
  stream << '[';
  for (std::int64_t i = 0; i < size; ++i) {
    if (i > 0) stream << separator;
    if (elide && i == kElementsAtEachEnd) {
      stream << "..." << separator;
      i = size - kElementsAtEachEnd;
    }
    print_axis(stream, tensor, axis + 1, data + i * tensor.strides()[axis]);
  }
  stream << ']';
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  if (!tensor.defined()) return stream << "none";
  if (tensor.numel() == 0) {
    stream << "[]";
  } else {
    with_element(tensor.dtype(),
                 [&]<typename T>() { print_axis(stream, tensor, 0, tensor.data<T>()); });
  }
  return stream << fmt::format(" {} {}", tensor.dtype(), tensor.shape());
}

std::ostream& detail::print_shape(std::ostream& stream, const Shape& shape) {
  return stream << fmt::format("{}", shape);
}

}  // namespace linnet
