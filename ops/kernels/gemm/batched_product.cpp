#include "ops/kernels/gemm/batched_product.h"

#include "core/internal/dispatch.h"
#include "core/internal/pool.h"
#include "ops/kernels/gemm/int16_rule.h"
#include "ops/kernels/link/int16_only.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/gemm/batched_product.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/gemm/right_matrix-inl.h"
#include "ops/kernels/vector/bfloat16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Lines of `depth` values as a product takes them: where they lie, if Operand is T, and otherwise
/// copied into pairs of bfloat16.
template <typename T, typename Operand>
class OperandLines {
 public:
  static constexpr bool kPairs = !std::is_same_v<T, Operand>;

  OperandLines(std::int64_t most_lines, std::int64_t depth)
      : depth_(depth), pairs_(kPairs ? most_lines * lanes() : 0), line_(kPairs ? 2 * lanes() : 0) {}

  std::int64_t lanes() const { return kPairs ? ceil_div(depth_, 2) : depth_; }

  Strided<Operand> view(Strided<T> from, std::int64_t lines) const {
    if constexpr (!kPairs) {
      return from;
    } else {
      T* const line = line_.data();
      line[2 * lanes() - 1] = 0;
      for (std::int64_t i = 0; i < lines; ++i) {
        const T* const values = from.data + i * from.row_step;
        for (std::int64_t k = 0; k < depth_; ++k) line[k] = values[k * from.column_step];
        auto* const to = reinterpret_cast<BFloat16*>(pairs_.data() + i * lanes());
        for (std::int64_t k = 0; k < 2 * lanes(); k += kLanes<T>) {
          const std::int64_t count = 2 * lanes() - k;
          StoredLanes<T, BFloat16>(count).store(FirstLanes<T>(count).load(line + k), to + k);
        }
      }
      return {pairs_.data(), lanes(), 1};
    }
  }

 private:
  std::int64_t depth_;
  Scratch<Operand> pairs_;
  Scratch<T> line_;
};

/// `share` counts the output rows of all matrices.
template <typename T, typename Operand, typename Staged = Operand>
void multiply_rows_of(const BatchedProduct& product, Range share) {
  // Keeps a tile of the left matrix in cache while the panels pass by.
  constexpr std::int64_t kTileRows = 96;
  const MatrixBatch& left = product.left;
  const MatrixBatch& right = product.right;
  const OperandLines<T, Staged> left_rows(kTileRows, product.depth);
  const OperandLines<T, Staged> right_columns(product.columns, product.depth);
  const RightMatrix<Operand> packed(left_rows.lanes(), product.columns, kTileRows);
  std::int64_t packed_offset = -1;
  for (std::int64_t at = share.begin; at < share.end;) {
    const std::int64_t matrix = at / product.rows;
    const std::int64_t row = at % product.rows;
    const std::int64_t rows = std::min({kTileRows, product.rows - row, share.end - at});
    if (packed_offset != right.offsets[matrix]) {
      packed_offset = right.offsets[matrix];
      const Strided<Staged> columns = right_columns.view(
          {static_cast<const T*>(right.values) + packed_offset, right.column_step, right.row_step},
          product.columns);
      packed.pack({columns.data, columns.column_step, columns.row_step});
    }
    const T* const first =
        static_cast<const T*>(left.values) + left.offsets[matrix] + row * left.row_step;
    packed.multiply(rows, left_rows.view({first, left.row_step, left.column_step}, rows),
                    static_cast<T*>(product.output) + at * product.columns, product.columns);
    at += rows;
  }
}

template <typename T>
void multiply_int16_share(const BatchedProduct& product, Range share) {
  multiply_rows_of<T, Int16Pair, T>(product, share);
}

template <typename T>
void multiply_share(const BatchedProduct& product, Range share) {
  if constexpr (LINNET_HAS_AVX512 && std::is_same_v<T, float>) {
    if (product.precision == Precision::BFloat16 && kCpuHasBFloat16) {
      return multiply_rows_of<T, BFloat16Pair>(product, share);
    }
  }
  if constexpr (LINNET_HAS_INT16 && std::is_same_v<T, float>) {
    if (product.precision == Precision::Int16 &&
        (product.left.row_step == 1 || product.left.column_step == 1) &&
        int16_pays(product.rows, product.columns, product.depth)) {
      return int16_only<&multiply_int16_share<T>>()(product, share);
    }
  }
  multiply_rows_of<T, T>(product, share);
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

void link_batched_int16() { LINNET_LINK_INT16(multiply_int16_share<float>); }

}  // namespace linnet::kernels
#endif
