#include "ops/src/gather.h"

#include <algorithm>

#include "core/src/dispatch.h"
#include "core/src/parallel.h"
#include "core/src/tensor_impl.h"
#include "ops/src/layout.h"

namespace linnet {
namespace {

/// A source and a target that differ along one axis, as memory of [blocks, entries, width].
struct EntryBlocks {
  EntryBlocks(const Tensor& input, int axis, std::int64_t target_entries) {
    const Layout layout = layout_of(input);
    Shape shape = input.shape();
    shape[axis] = target_entries;
    source = input.contiguous(layout);
    target = empty(shape, input.dtype(), layout);
    width = target.strides()[axis];
    entries = target_entries;
  }

  /// Calls `body(block, some of its entries)` in parallel, so as to cover the target once.
  template <typename Body>
  void for_each(const Body& body) const {
    parallel_for(target.numel() / width, kElementGrain / width, [&](Range range) {
      for (std::int64_t block = range.begin / entries; block * entries < range.end; ++block) {
        const std::int64_t first = block * entries;
        body(block, Range{std::max<std::int64_t>(range.begin - first, 0),
                          std::min(range.end - first, entries)});
      }
    });
  }

  Tensor source;
  Tensor target;
  std::int64_t width;
  std::int64_t entries;
};

}  // namespace

Tensor gather_entries(const Tensor& input, int axis, const Shape& indices) {
  const EntryBlocks blocks(input, axis, std::ssize(indices));
  const std::int64_t size = input.size(axis);
  with_element(input.dtype(), [&]<typename T>() {
    const T* const source = blocks.source.data<T>();
    T* const target = write_pointer<T>(blocks.target);
    blocks.for_each([&](std::int64_t block, Range entries) {
      const std::int64_t width = blocks.width;
      const T* const from = source + block * size * width;
      T* const to = target + block * blocks.entries * width;
      for (std::int64_t k = entries.begin; k < entries.end; ++k) {
        if (width == 1) {
          to[k] = from[indices[k]];
        } else {
          std::copy_n(from + indices[k] * width, width, to + k * width);
        }
      }
    });
  });
  return blocks.target;
}

Tensor scatter_entries(const Tensor& entries, int axis, const Shape& indices, std::int64_t size) {
  const EntryBlocks blocks(entries, axis, size);
  with_floating(entries.dtype(), [&]<typename T>() {
    const T* const source = blocks.source.data<T>();
    T* const target = write_pointer<T>(blocks.target);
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
  return blocks.target;
}

}  // namespace linnet
