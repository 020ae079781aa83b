// Puts the operands of a matrix product into the lanes that `dot` multiplies. Floats are already
// there; in bfloat16, a lane is two neighbours along the depth.
#if defined(LINNET_OPERANDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_OPERANDS_INL_H
#undef LINNET_OPERANDS_INL_H
#else
#define LINNET_OPERANDS_INL_H
#endif

#include "core/internal/machine.h"
#include "ops/kernels/conv/packed_weight.h"
#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/tile/tile-inl.h"
#include "ops/kernels/vector/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename Operand>
using LaneOf = std::conditional_t<std::is_same_v<Operand, BFloat16>, BFloat16Pair, Operand>;
template <typename Operand>
inline constexpr std::int64_t kPerLane = std::is_same_v<Operand, BFloat16> ? 2 : 1;

/// A tile as an operand whose depth runs down its columns.
template <typename Operand>
struct LaneTile {
  LaneTile(std::int64_t /*rows*/, std::int64_t /*columns*/) {}
  Tile<Operand> down_columns(Tile<Operand> tile, std::int64_t /*rows*/) const { return tile; }
};

/// A tile's transpose as a left operand.
template <typename Operand>
struct TransposedTile {
  TransposedTile(std::int64_t /*rows*/, std::int64_t /*columns*/) {}
  Strided<Operand> of(Tile<Operand> tile, std::int64_t /*rows*/) const {
    return {tile.data, 1, tile.pitch};
  }
};

/// A packed weight as an operand.
template <typename Operand>
class LaneWeight {
 public:
  LaneWeight(const PackedWeight<Operand>& packed, bool /*is_needed*/) : data_(packed.weight()) {}
  const Operand* data() const { return data_; }

 private:
  const Operand* data_;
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
      : columns_(columns), pitch_(tile_pitch<float>(columns)), pairs_(ceil_div(rows, 2) * pitch_) {}

  Tile<BFloat16Pair> down_columns(Tile<BFloat16> tile, std::int64_t rows) const {
    pair_rows(tile, rows, columns_, pairs_.data(), pitch_);
    return {pairs_.data(), pitch_};
  }

 private:
  std::int64_t columns_;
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

  Strided<BFloat16Pair> of(Tile<BFloat16> tile, std::int64_t rows) const {
    const Tile<BFloat16Pair> pairs = pairs_.down_columns(tile, rows);
    if (columns_ == 0) return {pairs.data, 1, pairs.pitch};
    for (std::int64_t column = 0; column < columns_; column += kSide) {
      for (std::int64_t row = 0; row < ceil_div(rows, 2); row += kSide) {
        transpose({pairs.data + row * pairs.pitch + column, pairs.pitch}, ceil_div(rows, 2) - row,
                  transposed_.data() + column * pitch_ + row);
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
  LaneWeight(const PackedWeight<float>& packed, bool is_needed)
      : panels_(is_needed ? packed.layout().groups *
                                ceil_div(packed.layout().targets, packed.layout().panel_width)
                          : 0),
        panel_size_(ceil_div(packed.layout().depth(), 2) * packed.layout().panel_width),
        pairs_(panels_ * panel_size_) {
    const PackedLayout& layout = packed.layout();
    const std::int64_t width = layout.panel_width;
    parallel_for(panels_, kElementGrain / (panel_size_ + 1), [&](Range panels) HWY_ATTR {
      for (std::int64_t panel = panels.begin; panel < panels.end; ++panel) {
        pair_rows<float>({packed.weight() + panel * layout.panel_size(), width}, layout.depth(),
                         width, pairs_.data() + panel * panel_size_, width);
      }
    });
  }

  const BFloat16Pair* data() const { return pairs_.data(); }

 private:
  std::int64_t panels_;
  std::int64_t panel_size_;
  Scratch<BFloat16Pair> pairs_;
};
#endif

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
