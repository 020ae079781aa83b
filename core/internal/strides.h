#pragma once

#include <linnet/tensor.h>

#include <optional>
#include <string_view>

// Arithmetic on shapes and strides.
namespace linnet {

std::int64_t element_count(const Shape& shape);

Shape strides_for(const Shape& shape, Layout layout);
/// Whether `strides` are those of `strides_for`, without allocating them.
bool has_layout(const Shape& shape, const Shape& strides, Layout layout);

/// Throws if elements of the tensor share memory, so that it cannot be written.
void check_not_broadcast(std::string_view op, const Tensor& tensor);

/// Gapless strides for `shape` that order its axes in memory as `strides` does.
Shape dense_strides_like(const Shape& shape, const Shape& strides);

/// Whether both address `shape` alike; the stride of an axis of size 1 is free.
bool same_strides(const Shape& shape, const Shape& first, const Shape& second);

/// Whether the elements fill one block of memory, once each, in any order.
bool is_dense(const Tensor& tensor);

/// The strides that show `tensor` broadcast to `shape`, if it can be.
std::optional<Shape> broadcast_strides(const Tensor& tensor, const Shape& shape);

}  // namespace linnet
