#include "ops/src/kernels/batched_product.h"

#include "core/src/dispatch.h"
#include "core/src/pool.h"
#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/kernels/batched_product.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/kernels/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Copies the right matrix at `from` into panels [depth, width].
template <typename T>
void pack_right(const BatchedProduct& product, const T* from, std::int64_t width, T* to) {
  const std::int64_t step = product.right.column_step;
  for (std::int64_t first = 0; first < product.columns; first += width) {
    const std::int64_t count = std::min(width, product.columns - first);
    for (std::int64_t k = 0; k < product.depth; ++k, to += width) {
      const T* const row = from + k * product.right.row_step + first * step;
      if (step == 1) {
        for (std::int64_t i = 0; i < count; i += kLanes<T>) {
          store(FirstLanes<T>(count - i).load(row + i), to + i);
        }
      } else {
        for (std::int64_t i = 0; i < count; ++i) to[i] = row[i * step];
      }
    }
  }
}

/// `share` counts the output rows of all matrices.
template <typename T>
void multiply_share(const BatchedProduct& product, Range share) {
  // Keeps a tile of the left matrix in cache while the panels pass by.
  constexpr std::int64_t kTileRows = 96;
  const MatrixBatch& left = product.left;
  const MatrixBatch& right = product.right;
  const std::int64_t width = panel_width<T>(product.columns);
  const std::int64_t packed_size = product.depth * round_up(product.columns, width);
  const Scratch<T> packed(packed_size);
  std::fill_n(packed.data(), packed_size, T{0});
  std::int64_t packed_offset = -1;
  Prefetcher idle;
  for (std::int64_t at = share.begin; at < share.end;) {
    const std::int64_t matrix = at / product.rows;
    const std::int64_t row = at % product.rows;
    const std::int64_t rows = std::min({kTileRows, product.rows - row, share.end - at});
    if (packed_offset != right.offsets[matrix]) {
      packed_offset = right.offsets[matrix];
      pack_right(product, static_cast<const T*>(right.values) + packed_offset, width,
                 packed.data());
    }
    gemm<T>({rows, product.columns, product.depth},
            {static_cast<const T*>(left.values) + left.offsets[matrix] + row * left.row_step,
             left.row_step, left.column_step},
            {packed.data(), width, product.depth * width},
            {static_cast<T*>(product.output) + at * product.columns, product.columns, width}, false,
            idle);
    at += rows;
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void multiply_batches(const BatchedProduct& product) {
  with_floating(product.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(multiply_share<T>);
    parallel_for(product.count * product.rows,
                 4 * kElementGrain / (product.columns * product.depth),
                 [&](Range share) { run(product, share); });
  });
}

}  // namespace linnet::kernels
#endif
