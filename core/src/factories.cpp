#include <linnet/tensor.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"

namespace linnet {
namespace {

constexpr std::int64_t kMaxElements = std::int64_t{1} << 48;

void check_shape(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) fail("shape {} has a negative size", shape);
    if (size > kMaxElements / count) fail("shape {} has more than 2^48 elements", shape);
    count *= std::max<std::int64_t>(size, 1);
  }
}

}  // namespace

Tensor empty_strided(const Shape& shape, Shape strides, DType dtype) {
  check_shape(shape);
  auto storage = std::make_shared<Storage>(element_count(shape) * size_of(dtype));
  return detail::TensorAccess::wrap(
      {std::move(storage), dtype, shape, std::move(strides), 0, false, nullptr});
}

Tensor empty(const Shape& shape, DType dtype, Layout layout) {
  check_shape(shape);
  return empty_strided(shape, strides_for(shape, layout), dtype);
}

Tensor full(const Shape& shape, double value, DType dtype) {
  return empty(shape, dtype).fill_(value);
}

Tensor zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }
Tensor ones(const Shape& shape, DType dtype) { return full(shape, 1, dtype); }

Tensor arange(std::int64_t count, DType dtype) {
  const Tensor values = empty({count}, DType::Int64);
  auto* data = write_pointer<std::int64_t>(values);
  std::iota(data, data + count, std::int64_t{0});
  return values.to(dtype);
}

Tensor linspace(double start, double end, std::int64_t steps, DType dtype) {
  const Tensor values = empty({steps}, DType::Float64);
  auto* const data = write_pointer<double>(values);
  const double step = (end - start) / static_cast<double>(std::max<std::int64_t>(steps - 1, 1));
  // Each half counts from its own end, so that both ends are exact.
  for (std::int64_t i = 0; i < steps; ++i) {
    data[i] = i < (steps + 1) / 2 ? start + step * static_cast<double>(i)
                                  : end - step * static_cast<double>(steps - 1 - i);
  }
  return values.to(dtype);
}

Tensor eye(std::int64_t size, DType dtype) {
  Tensor matrix = zeros({size, size}, dtype);
  strided_view(matrix, {size}, {size + 1}).fill_(1);
  return matrix;
}

Tensor empty_like(const Tensor& other, std::optional<DType> dtype) {
  return empty_strided(other.shape(), dense_strides_like(other.shape(), other.strides()),
                       dtype.value_or(other.dtype()));
}

Tensor full_like(const Tensor& other, double value, std::optional<DType> dtype) {
  return empty_like(other, dtype).fill_(value);
}

Tensor zeros_like(const Tensor& other, std::optional<DType> dtype) {
  return full_like(other, 0, dtype);
}

Tensor ones_like(const Tensor& other, std::optional<DType> dtype) {
  return full_like(other, 1, dtype);
}

Tensor from_memory(void* data, const Shape& shape, DType dtype, const Shape& strides) {
  return from_shared_memory({std::shared_ptr<void>(), data}, shape, dtype, strides);
}

Tensor from_shared_memory(std::shared_ptr<void> data, const Shape& shape, DType dtype,
                          const Shape& strides) {
  check_shape(shape);
  if (!strides.empty() &&
      (strides.size() != shape.size() || *std::min_element(strides.begin(), strides.end()) < 0)) {
    fail("from_memory: strides {} must give each axis of {} a step of 0 or more", strides, shape);
  }
  if ((data == nullptr && element_count(shape) > 0) ||
      reinterpret_cast<std::uintptr_t>(data.get()) % size_of(dtype) != 0) {
    fail("from_memory: the pointer {} is null or not aligned for {}", data.get(), dtype);
  }
  return detail::TensorAccess::wrap(
      {std::make_shared<Storage>(std::move(data)), dtype, shape,
       strides.empty() ? strides_for(shape, Layout::RowMajor) : strides, 0, false, nullptr});
}

Tensor detail::copy_of(const void* values, std::size_t count, const Shape& shape, DType dtype) {
  check_shape(shape);
  if (static_cast<std::int64_t>(count) != element_count(shape)) {
    fail("from_vector: {} values came, but shape {} holds {}", count, shape, element_count(shape));
  }
  Tensor tensor = empty(shape, dtype);
  std::copy_n(static_cast<const std::byte*>(values), count * size_of(dtype),
              impl_of(tensor).storage->write());
  return tensor;
}

}  // namespace linnet
