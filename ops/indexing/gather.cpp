#include "ops/indexing/gather.h"

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "core/internal/launch.h"
#include "core/internal/parallel.h"
#include "core/internal/tensor_impl.h"
#include "ops/fusion/layout.h"

namespace linnet {
namespace {

/// A tensor like `input`, with `entries` along the axis.
Tensor resized_along(const Tensor& input, int axis, std::int64_t entries) {
  Shape shape = input.shape();
  shape[axis] = entries;
  return empty(shape, input.dtype(), layout_of(input));
}

/// A dense target as memory of [blocks, entries, width].
struct EntryBlocks {
  EntryBlocks(const Tensor& target, int axis)
      : count(target.numel()), entries(target.size(axis)), width(target.strides()[axis]) {}

  /// Calls `body(block, some of its entries)` in parallel, so as to cover the target once.
  template <typename Body>
  void for_each(const Body& body) const {
    parallel_for(count / width, kElementGrain / width, [&](Range range) {
      for (std::int64_t block = range.begin / entries; block * entries < range.end; ++block) {
        const std::int64_t first = block * entries;
        body(block, Range{std::max<std::int64_t>(range.begin - first, 0),
                          std::min(range.end - first, entries)});
      }
    });
  }

  std::int64_t count;
  std::int64_t entries;
  std::int64_t width;
};

}  // namespace

Tensor gather_entries(std::string_view op, const Tensor& input, int axis, const Tensor& indices) {
  if (indices.dtype() != DType::Int64) {
    fail("{}: indices are {}, but must be int64", op, indices.dtype());
  }
  Tensor target = resized_along(input, axis, indices.numel());
  with_element(input.dtype(), [&]<typename T>() {
    launch({input.contiguous(layout_of(input)), indices.contiguous()}, target,
           [=, blocks = EntryBlocks(target, axis), shape = input.shape()](const KernelCall& call) {
             const auto* const picked = call.in<std::int64_t>(1);
             for (const std::int64_t index : std::span(picked, blocks.entries)) {
               if (index >= 0 && index < shape[axis]) continue;
               fail("{}: index {} is out of range for axis {} of {}", op, index, axis, shape);
             }
             blocks.for_each([&](std::int64_t block, Range entries) {
               const std::int64_t width = blocks.width;
               const T* const from = call.in<T>(0) + block * shape[axis] * width;
               T* const to = call.out<T>() + block * blocks.entries * width;
               for (std::int64_t k = entries.begin; k < entries.end; ++k) {
                 if (width == 1) {
                   to[k] = from[picked[k]];
                 } else {
                   std::copy_n(from + picked[k] * width, width, to + k * width);
                 }
               }
             });
           });
  });
  return target;
}

Tensor scatter_entries(const Tensor& entries, int axis, const Shape& indices, std::int64_t size) {
  const Tensor dense = entries.contiguous(layout_of(entries));
  Tensor totals = resized_along(entries, axis, size);
  const EntryBlocks blocks(totals, axis);
  with_floating(entries.dtype(), [&]<typename T>() {
    const T* const source = dense.data<T>();
    T* const target = write_pointer<T>(totals);
    // Each worker reads every index, and adds only to the entries that it owns.
    blocks.for_each([&](std::int64_t block, Range owned) {
      const std::int64_t width = blocks.width;
      const T* from = source + block * std::ssize(indices) * width;
      T* const to = target + block * size * width;
      std::fill(to + owned.begin * width, to + owned.end * width, T{0});
      for (const std::int64_t index : indices) {
        if (index >= owned.begin && index < owned.end) {
          for (std::int64_t i = 0; i < width; ++i) to[index * width + i] += from[i];
        }
        from += width;
      }
    });
  });
  return totals;
}

}  // namespace linnet
