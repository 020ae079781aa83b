#include "core/internal/strides.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/internal/check.h"

namespace linnet {
namespace {

using Axes = std::vector<std::size_t>;

Axes all_axes(const Shape& shape) {
  Axes axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Shape strides_in_order(const Shape& shape, const Axes& outermost_first) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile std::views::reverse.
  for (auto axis = outermost_first.rbegin(); axis != outermost_first.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= std::max<std::int64_t>(shape[*axis], 1);
  }
  return strides;
}

/// Calls `visit(axis, its stride in this layout)`.
template <typename Visit>
void for_each_stride(const Shape& shape, Layout layout, const Visit& visit) {
  std::int64_t stride = 1;
  const auto take = [&](std::size_t axis) {
    visit(axis, stride);
    stride *= std::max<std::int64_t>(shape[axis], 1);
  };
  const bool is_moved = layout == Layout::ChannelsLast && shape.size() > 2;
  if (is_moved) take(1);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (axis != 1 || !is_moved) take(axis);
  }
}

}  // namespace

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

Shape strides_for(const Shape& shape, Layout layout) {
  Shape strides(shape.size());
  for_each_stride(shape, layout,
                  [&](std::size_t axis, std::int64_t stride) { strides[axis] = stride; });
  return strides;
}

bool has_layout(const Shape& shape, const Shape& strides, Layout layout) {
  bool same = true;
  for_each_stride(shape, layout, [&](std::size_t axis, std::int64_t stride) {
    same = same && (shape[axis] == 1 || strides[axis] == stride);
  });
  return same || element_count(shape) == 0;
}

Shape dense_strides_like(const Shape& shape, const Shape& strides) {
  // Broadcast axes and axes of size 1 say nothing about the order, so they stay where they are.
  const auto telling = [&](std::size_t axis) { return shape[axis] > 1 && strides[axis] != 0; };
  Axes order = all_axes(shape);
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (std::size_t j = i + 1; j < order.size(); ++j) {
      if (telling(order[i]) && telling(order[j]) && strides[order[i]] < strides[order[j]]) {
        std::swap(order[i], order[j]);
      }
    }
  }
  return strides_in_order(shape, order);
}

bool same_strides(const Shape& shape, const Shape& first, const Shape& second) {
  if (element_count(shape) == 0) return true;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && first[axis] != second[axis]) return false;
  }
  return true;
}

void check_not_broadcast(std::string_view op, const Tensor& tensor) {
  for (int axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.shape()[axis] > 1 && tensor.strides()[axis] == 0) {
      fail("{}: the tensor {} is broadcast along axis {}, so its elements share memory", op,
           tensor.shape(), axis);
    }
  }
}

bool is_dense(const Tensor& tensor) {
  if (tensor.is_contiguous() || tensor.is_contiguous(Layout::ChannelsLast)) return true;
  const Shape& shape = tensor.shape();
  return same_strides(shape, tensor.strides(), dense_strides_like(shape, tensor.strides()));
}

std::optional<Shape> broadcast_strides(const Tensor& tensor, const Shape& shape) {
  const Shape& own = tensor.shape();
  if (own.size() > shape.size()) return std::nullopt;
  const std::size_t added = shape.size() - own.size();
  Shape strides(shape.size(), 0);
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] == shape[added + axis]) {
      strides[added + axis] = tensor.strides()[axis];
    } else if (own[axis] != 1) {
      return std::nullopt;
    }
  }
  return strides;
}

}  // namespace linnet
