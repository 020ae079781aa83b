// Float operands of a matrix product, rounded to int16. Each vector along the depth is scaled to a
// length just under 2^15, so by Cauchy-Schwarz no sum passes 2^31. A vector with a NaN or an
// infinity gets a scale of NaN, and so does every result that it takes part in.
#if defined(LINNET_ROUNDED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_ROUNDED_INL_H
#undef LINNET_ROUNDED_INL_H
#else
#define LINNET_ROUNDED_INL_H
#endif

#include "core/internal/pool.h"
#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Holds a left operand, from a tile whose depth runs along its rows.
class RoundedRows {
 public:
  RoundedRows(std::int64_t most_rows, std::int64_t depth);

  /// `balance` is that of the right operand.
  Strided<Int16Pair> of(Tile<float> tile, std::int64_t rows, const float* balance) const;

 private:
  std::int64_t depth_;
  std::int64_t pitch_;
  Scratch<Int16Pair> pairs_;
  Scratch<float> scales_;
};

/// Holds an operand, from a tile whose depth runs down its columns.
class RoundedColumns {
 public:
  RoundedColumns(std::int64_t most_depth, std::int64_t most_columns);

  /// Returns the tile's transpose. `balance` is that of the right operand, if it has one.
  Strided<Int16Pair> left(Tile<float> tile, std::int64_t depth, std::int64_t columns,
                          const float* balance = nullptr) const;
  /// Returns one panel.
  Panels<const Int16Pair> right(Tile<float> tile, std::int64_t depth, std::int64_t columns) const;

 private:
  std::int64_t pitch_;
  Scratch<Int16Pair> pairs_;
  Scratch<float> scales_;
};

/// Right operands of one size, each as [panel][depth][width], with zeros past its last column.
template <typename T>
struct PanelledMatrices {
  T* data;
  std::int64_t count;
  std::int64_t step;
  std::int64_t depth;
  std::int64_t columns;
  std::int64_t width;

  std::int64_t panels() const { return ceil_div(columns, width); }
  /// Returns the panel that starts at `column`.
  T* panel(std::int64_t matrix, std::int64_t column) const {
    return data + matrix * step + column * depth;
  }
};

/// Rounds right operands where they lie. Their rows are first brought to one size, and the left
/// operand takes the inverse factors, the balance. Otherwise a channel of small values with large
/// weights would be rounded away.
class RoundedPanels {
 public:
  explicit RoundedPanels(const PanelledMatrices<float>& matrices);

  /// Replaces the floats, so call it once each time that they are written.
  void round() const;

  Panels<const Int16Pair> panels(std::int64_t matrix, std::int64_t column) const {
    return {reinterpret_cast<const Int16Pair*>(matrices_.panel(matrix, column)), matrices_.width,
            matrices_.depth * matrices_.width, scales(matrix) + column};
  }
  float* balance(std::int64_t matrix) const { return balances_.data() + 2 * matrix * pitch_; }

 private:
  void round(std::int64_t matrix) const;
  float* scales(std::int64_t matrix) const {
    return scales_.data() + matrix * matrices_.panels() * matrices_.width;
  }

  PanelledMatrices<float> matrices_;
  std::int64_t pitch_;
  Scratch<float> balances_;  // Each is followed by its inverse.
  Scratch<float> scales_;
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
