// Puts the operands of a matrix product into the lanes that `dot` multiplies. Floats are already
// there; in bfloat16 and int16, a lane is two neighbours along the depth.
#if defined(LINNET_OPERANDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_OPERANDS_INL_H
#undef LINNET_OPERANDS_INL_H
#else
#define LINNET_OPERANDS_INL_H
#endif

#include "core/internal/machine.h"
#include "ops/kernels/gemm/rounded-inl.h"
#include "ops/kernels/tile/tile-inl.h"
#include "ops/kernels/vector/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename Operand>
using LaneOf = std::conditional_t<std::is_same_v<Operand, BFloat16>, BFloat16Pair, Operand>;
template <typename Operand>
inline constexpr std::int64_t kPerLane =
    std::is_same_v<Operand, BFloat16> || std::is_same_v<Operand, Int16Pair> ? 2 : 1;
/// What tiles hold. A scale for int16 needs a whole row or column, so those tiles are of floats.
template <typename Operand>
using StagedOf = std::conditional_t<std::is_same_v<Operand, Int16Pair>, float, Operand>;

/// Packed weights as right operands.
template <typename Operand>
class LaneWeight {
 public:
  explicit LaneWeight(const PanelledMatrices<Operand>& packed) : packed_(packed) {}
  Panels<const Operand> panels(std::int64_t matrix, std::int64_t column) const {
    return {packed_.panel(matrix, column), packed_.width, 0};
  }

 private:
  PanelledMatrices<Operand> packed_;
};

/// A tile as the left operand of one of a weight's matrices.
template <typename Operand>
struct LaneRows {
  LaneRows(std::int64_t /*rows*/, std::int64_t /*columns*/) {}
  Strided<LaneOf<Operand>> of(Tile<Operand> tile, std::int64_t /*rows*/,
                              const LaneWeight<Operand>& /*weight*/,
                              std::int64_t /*matrix*/) const {
    return {reinterpret_cast<const LaneOf<Operand>*>(tile.data), tile.pitch / kPerLane<Operand>, 1};
  }
};

/// A tile as a right operand of one panel.
template <typename Operand>
struct LaneTile {
  LaneTile(std::int64_t /*rows*/, std::int64_t /*columns*/) {}
  Panels<const Operand> of(Tile<Operand> tile, std::int64_t /*rows*/,
                           std::int64_t /*columns*/) const {
    return {tile.data, tile.pitch, 0};
  }
};

/// A tile's transpose as a left operand.
template <typename Operand>
struct TransposedTile {
  TransposedTile(std::int64_t /*rows*/, std::int64_t /*columns*/) {}
  Strided<Operand> of(Tile<Operand> tile, std::int64_t /*rows*/, std::int64_t /*columns*/) const {
    return {tile.data, 1, tile.pitch};
  }
};

/// It overwrites the packed weights.
template <>
struct LaneWeight<Int16Pair> : RoundedPanels {
  explicit LaneWeight(const PanelledMatrices<float>& packed) : RoundedPanels(packed) { round(); }
};

template <>
struct LaneRows<Int16Pair> : RoundedRows {
  using RoundedRows::RoundedRows;
  Strided<Int16Pair> of(Tile<float> tile, std::int64_t rows, const LaneWeight<Int16Pair>& weight,
                        std::int64_t matrix) const {
    return RoundedRows::of(tile, rows, weight.balance(matrix));
  }
};

template <>
struct LaneTile<Int16Pair> : RoundedColumns {
  using RoundedColumns::RoundedColumns;
  Panels<const Int16Pair> of(Tile<float> tile, std::int64_t rows, std::int64_t columns) const {
    return right(tile, rows, columns);
  }
};

template <>
struct TransposedTile<Int16Pair> : RoundedColumns {
  using RoundedColumns::RoundedColumns;
  Strided<Int16Pair> of(Tile<float> tile, std::int64_t rows, std::int64_t columns) const {
    return left(tile, rows, columns);
  }
};

#if LINNET_HAS_AVX512
/// Zips each two rows of a tile into one of pairs; an odd last row gets zeros.
template <typename From>
void pair_rows(Tile<From> tile, std::int64_t rows, std::int64_t columns, BFloat16Pair* to,
               std::int64_t pitch) {
  const Tag<BFloat16Pair> pairs;
  for (std::int64_t row = 0; row < rows; row += 2, to += pitch) {
    const From* const first = tile.data + row * tile.pitch;
    for (std::int64_t column = 0; column < columns; column += kLanes<float>) {
      const StoredLanes<float, From> lanes(columns - column);
      const auto upper_half = [&](const From* from) HWY_ATTR {
        if constexpr (std::is_same_v<From, BFloat16>)
          return hn::BitCast(pairs, lanes.load(from));
        else
          return hn::BitCast(pairs, from_halves(to_halves(lanes.load(from), true)));
      };
      const auto low = hn::ShiftRight<16>(upper_half(first + column));
      store(row + 1 < rows ? hn::Or(low, upper_half(first + tile.pitch + column)) : low,
            to + column);
    }
  }
}

template <>
class LaneTile<BFloat16> {
 public:
  LaneTile(std::int64_t rows, std::int64_t columns)
      : pitch_(tile_pitch<float>(columns)), pairs_(ceil_div(rows, 2) * pitch_) {}

  Panels<const BFloat16Pair> of(Tile<BFloat16> tile, std::int64_t rows,
                                std::int64_t columns) const {
    pair_rows(tile, rows, columns, pairs_.data(), pitch_);
    return {pairs_.data(), pitch_, 0};
  }

 private:
  std::int64_t pitch_;
  Scratch<BFloat16Pair> pairs_;
};

/// AMX needs the transpose in memory. Without it, strides will do.
template <>
class TransposedTile<BFloat16> {
 public:
  TransposedTile(std::int64_t rows, std::int64_t columns)
      : columns_(can_use_amx() ? round_up(columns, kSide) : 0),
        pitch_(tile_pitch<float>(ceil_div(rows, 2))),
        pairs_(rows, columns),
        transposed_(columns_ * pitch_) {}

  Strided<BFloat16Pair> of(Tile<BFloat16> tile, std::int64_t rows, std::int64_t columns) const {
    const Panels<const BFloat16Pair> pairs = pairs_.of(tile, rows, columns);
    if (columns_ == 0) return {pairs.data, 1, pairs.row_step};
    for (std::int64_t column = 0; column < columns_; column += kSide) {
      for (std::int64_t row = 0; row < ceil_div(rows, 2); row += kSide) {
        transpose({pairs.data + row * pairs.row_step + column, pairs.row_step},
                  ceil_div(rows, 2) - row, transposed_.data() + column * pitch_ + row);
      }
    }
    return {transposed_.data(), pitch_, 1};
  }

 private:
  static constexpr std::int64_t kSide = kLanes<BFloat16Pair>;

  /// Zipping the upper half of a square with the lower, four times over, transposes it.
  HWY_INLINE void transpose(Tile<BFloat16Pair> square, std::int64_t rows, BFloat16Pair* to) const {
    const __m512i first = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i second = hn::Add(Vec<BFloat16Pair>{first}, splat(8U)).raw;
    Vec<BFloat16Pair> lines[5][kSide];
    LINNET_UNROLL for (int i = 0; i < kSide; ++i) {
      lines[0][i] = i < rows ? load(square.data + i * square.pitch) : splat(0U);
    }
    LINNET_UNROLL for (int round = 0; round < 4; ++round) {
      LINNET_UNROLL for (int i = 0; i < kSide; ++i) {
        lines[round + 1][i] = {_mm512_permutex2var_epi32(lines[round][i / 2].raw,
                                                         i % 2 == 0 ? first : second,
                                                         lines[round][(i + kSide) / 2].raw)};
      }
    }
    LINNET_UNROLL for (int i = 0; i < kSide; ++i) store(lines[4][i], to + i * pitch_);
  }

  std::int64_t columns_;
  std::int64_t pitch_;
  LaneTile<BFloat16> pairs_;
  Scratch<BFloat16Pair> transposed_;
};

template <>
class LaneWeight<BFloat16> {
 public:
  explicit LaneWeight(const PanelledMatrices<float>& packed)
      : depth_(ceil_div(packed.depth, 2)),
        width_(packed.width),
        panels_(packed.panels()),
        pairs_(packed.count * panels_ * depth_ * width_) {
    const std::int64_t size = depth_ * width_;
    parallel_for(packed.count * panels_, kElementGrain / (size + 1), [&](Range some) HWY_ATTR {
      for (std::int64_t panel = some.begin; panel < some.end; ++panel) {
        pair_rows<float>({packed.panel(panel / panels_, panel % panels_ * width_), width_},
                         packed.depth, width_, pairs_.data() + panel * size, width_);
      }
    });
  }

  Panels<const BFloat16Pair> panels(std::int64_t matrix, std::int64_t column) const {
    return {pairs_.data() + (matrix * panels_ * width_ + column) * depth_, width_, 0};
  }

 private:
  std::int64_t depth_;  // In pairs.
  std::int64_t width_;
  std::int64_t panels_;  // In each matrix.
  Scratch<BFloat16Pair> pairs_;
};
#endif

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
