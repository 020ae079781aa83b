#include <limits>

#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/gemm/rounded.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/gemm/rounded-inl.h"

#if LINNET_HAS_INT16
HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kFloats = kLanes<float>;

// Rounding adds at most half the root of the depth to a length, and `gemm` sums at most 1,024
// values in integers. So the sums stay near 2^30.
constexpr float kLength = 32000;

// A vector's scale is its length times one of these. A sum times the right scale is then at most
// the right length, and cannot overflow.
constexpr float kLeftShare = 1;
constexpr float kRightShare = 1 / (kLength * kLength);

/// For each lane's vector, integer = value * shift * factor. The shift is a power of two.
struct Scaling {
  Vec<float> shift;
  Vec<float> factor;
  Vec<float> scale;
};

HWY_INLINE bool are_in_range(Vec<float> squares) {
  return hn::AllTrue(Tag<float>(),
                     hn::And(hn::Ge(squares, splat(0x1p-80F)), hn::Le(squares, splat(0x1p120F))));
}

HWY_INLINE Scaling scaling_in_range(Vec<float> squares, float share) {
  const Vec<float> length = hn::Sqrt(squares);
  return {splat(1.F), splat(kLength) / length, length * splat(share)};
}

/// Returns what brings the values into range, where their squares overflowed or lost digits.
HWY_INLINE Vec<float> shift_for(Vec<float> squares) {
  return hn::IfThenElse(
      hn::Lt(squares, splat(0x1p-80F)), splat(0x1p88F),
      hn::IfThenElse(hn::Le(squares, splat(0x1p120F)), splat(1.F), splat(0x1p-80F)));
}

/// `squares` are those of the values times `shift`.
HWY_INLINE Scaling shifted_scaling(Vec<float> squares, Vec<float> shift, float share) {
  const auto is_zero = hn::Eq(squares, splat(0.F));
  // A denormal scale has few digits, so it is rounded up, and the factor follows from it.
  const Vec<float> least = hn::IfThenZeroElse(is_zero, splat(0x1p-149F));
  const Vec<float> scale = hn::Sqrt(squares) * splat(share) / shift + least;
  const Vec<float> factor = splat(kLength * share) / (scale * shift);
  return {
      shift, hn::IfThenZeroElse(is_zero, factor),
      hn::IfThenElse(hn::IsFinite(scale), scale, splat(std::numeric_limits<float>::quiet_NaN()))};
}

/// Calls `visit(k, first, second)` for each two vectors of row * balance, with zeros past its end.
template <typename Visit>
HWY_INLINE void along_row(const float* row, const float* balance, std::int64_t depth,
                          const Visit& visit) {
  std::int64_t k = 0;
  for (; k + 2 * kFloats <= depth; k += 2 * kFloats) {
    visit(k, load(row + k) * load(balance + k),
          load(row + k + kFloats) * load(balance + k + kFloats));
  }
  if (k == depth) return;
  const auto rest = [&](std::int64_t at) HWY_ATTR {
    return at < depth ? FirstLanes<float>(depth - at).load(row + at) * load(balance + at)
                      : splat(0.F);
  };
  visit(k, rest(k), rest(k + kFloats));
}

/// Returns the sum of squares of each of up to a vector's worth of rows.
template <bool kShifts>
HWY_INLINE Vec<float> row_squares(Tile<float> tile, std::int64_t rows, std::int64_t depth,
                                  const float* balance, const float* shifts) {
  float totals[kFloats];
  store(splat(1.F), totals);
  for (std::int64_t row = 0; row < rows; ++row) {
    Vec<float> even = splat(0.F);
    Vec<float> odd = even;
    along_row(tile.data + row * tile.pitch, balance, depth,
              [&](std::int64_t /*k*/, Vec<float> first, Vec<float> second) HWY_ATTR {
                if constexpr (kShifts) {
                  first = first * splat(shifts[row]);
                  second = second * splat(shifts[row]);
                }
                even = hn::MulAdd(first, first, even);
                odd = hn::MulAdd(second, second, odd);
              });
    totals[row] = hn::GetLane(hn::SumOfLanes(Tag<float>(), even + odd));
  }
  return load(totals);
}

/// Where a tile's columns go.
struct ColumnTarget {
  Int16Pair* pairs;
  std::int64_t pitch;
  float* scales;
  float share;
};

/// Rounds one strip of columns, of which each vector has `count`. It may do so in place.
template <bool kBalances, int kVectors>
HWY_INLINE void round_strip(Tile<float> tile, std::int64_t depth, std::int64_t count,
                            const float* balance, ColumnTarget to) {
  const FirstLanes<float> lanes(count);
  const auto value = [&](std::int64_t k, int j) HWY_ATTR {
    const Vec<float> plain = lanes.load(tile.data + k * tile.pitch + j * kFloats);
    return kBalances ? plain * splat(balance[k]) : plain;
  };
  constexpr int kChains = 4;
  Vec<float> squares[kVectors][kChains];
  LINNET_UNROLL for (int i = 0; i < kVectors * kChains; ++i) {
    squares[i / kChains][i % kChains] = splat(0.F);
  }
  const auto add_row = [&](std::int64_t k, int chain) HWY_ATTR {
    LINNET_UNROLL for (int j = 0; j < kVectors; ++j) {
      const Vec<float> v = in_register(value(k, j));
      squares[j][chain] = hn::MulAdd(v, v, squares[j][chain]);
    }
  };
  std::int64_t k = 0;
  for (; k + kChains <= depth; k += kChains) {
    LINNET_UNROLL for (int chain = 0; chain < kChains; ++chain) add_row(k + chain, chain);
  }
  for (; k < depth; ++k) add_row(k, 0);

  Scaling scaling[kVectors];
  LINNET_UNROLL for (int j = 0; j < kVectors; ++j) {
    const Vec<float> total = (squares[j][0] + squares[j][1]) + (squares[j][2] + squares[j][3]);
    if (HWY_LIKELY(are_in_range(total))) {
      scaling[j] = scaling_in_range(total, to.share);
    } else {
      const Vec<float> shift = shift_for(total);
      Vec<float> shifted = splat(0.F);
      for (k = 0; k < depth; k += 2) {
        const Vec<float> first = value(k, j) * shift;
        const Vec<float> second = k + 1 < depth ? value(k + 1, j) * shift : splat(0.F);
        shifted = shifted + hn::MulAdd(first, first, second * second);
      }
      scaling[j] = shifted_scaling(shifted, shift, to.share);
    }
    store(scaling[j].scale, to.scales + j * kFloats);
  }

  const auto scaled = [&](std::int64_t row, int j)
                          HWY_ATTR { return value(row, j) * scaling[j].shift * scaling[j].factor; };
  for (k = 0; k + 2 <= depth; k += 2, to.pairs += to.pitch) {
    LINNET_UNROLL for (int j = 0; j < kVectors; ++j) {
      store(zip_rounded(scaled(k, j), scaled(k + 1, j)), to.pairs + j * kFloats);
    }
  }
  if (k == depth) return;
  LINNET_UNROLL for (int j = 0; j < kVectors; ++j) {
    store(zip_rounded(scaled(k, j), splat(0.F)), to.pairs + j * kFloats);
  }
}

template <bool kBalances>
HWY_NOINLINE HWY_FLATTEN void round_columns(Tile<float> tile, std::int64_t depth,
                                            std::int64_t columns, const float* balance,
                                            const ColumnTarget& to) {
  for_each_strip<float>({0, columns}, [&]<int kVectors>(std::int64_t column,
                                                        std::int64_t count) HWY_ATTR {
    round_strip<kBalances, kVectors>({tile.data + column, tile.pitch}, depth, count, balance,
                                     {to.pairs + column, to.pitch, to.scales + column, to.share});
  });
}

/// Writes, for each column of a panel, the inverse of its sum of magnitudes.
void find_inverse_sums(const float* panel, std::int64_t depth, std::int64_t width,
                       float* inverses) {
  for (std::int64_t i = 0; i < width; i += kFloats) {
    Vec<float> even = splat(0x1p-126F);
    Vec<float> odd = depth % 2 == 1 ? hn::Abs(load(panel + (depth - 1) * width + i)) : splat(0.F);
    for (std::int64_t k = 0; k + 2 <= depth; k += 2) {
      even = even + hn::Abs(load(panel + k * width + i));
      odd = odd + hn::Abs(load(panel + (k + 1) * width + i));
    }
    const Vec<float> sum = even + odd;
    store(hn::IfThenElseZero(hn::IsFinite(sum), splat(1.F) / sum), inverses + i);
  }
}

/// Writes the sum of squares of each of some rows of a matrix, whose columns get these factors.
void find_row_squares(const PanelledMatrices<float>& from, std::int64_t matrix, Range rows,
                      const float* factors, float* squares) {
  constexpr std::int64_t kBlock = 32;
  const std::int64_t width = from.width;
  for (std::int64_t first = rows.begin; first < rows.end; first += kBlock) {
    const std::int64_t count = std::min(kBlock, rows.end - first);
    Vec<float> sums[kBlock];
    for (std::int64_t k = 0; k < count; ++k) sums[k] = splat(0.F);
    for (std::int64_t column = 0; column < from.columns; column += width) {
      const float* const block = from.panel(matrix, column) + first * width;
      for (std::int64_t i = 0; i < width; i += kFloats) {
        const Vec<float> factor = load(factors + column + i);
        for (std::int64_t k = 0; k < count; ++k) {
          const Vec<float> value = load(block + k * width + i) * factor;
          sums[k] = hn::MulAdd(value, value, sums[k]);
        }
      }
    }
    for (std::int64_t k = 0; k < count; ++k)
      squares[first + k] = hn::GetLane(hn::SumOfLanes(Tag<float>(), sums[k]));
  }
}

/// Replaces the sums of squares of rows with their lengths, as shares of the longest, and writes
/// the inverses too. Both are padded to whole vectors.
void to_balance(std::int64_t depth, float* balance, float* inverse) {
  // Keeps the inverse finite for a row of zeros.
  constexpr float kLeastBalance = 0x1p-40F;
  std::fill(balance + depth, balance + round_up(depth, kFloats), 0.F);
  Vec<float> peak = splat(0.F);
  for (std::int64_t k = 0; k < depth; k += kFloats) {
    const Vec<float> squares = load(balance + k);
    peak = hn::Max(peak, hn::IfThenElseZero(hn::IsFinite(squares), squares));
  }
  peak = hn::MaxOfLanes(Tag<float>(), peak);
  for (std::int64_t k = 0; k < depth; k += kFloats) {
    const Vec<float> ratio = hn::Sqrt(load(balance + k) / peak);
    const Vec<float> factor =
        hn::IfThenElse(hn::IsFinite(ratio), hn::Max(ratio, splat(kLeastBalance)), splat(1.F));
    store(factor, balance + k);
    store(splat(1.F) / factor, inverse + k);
  }
}

}  // namespace

RoundedRows::RoundedRows(std::int64_t most_rows, std::int64_t depth)
    : depth_(depth),
      pitch_(tile_pitch<float>(ceil_div(depth, 2))),
      pairs_(most_rows * pitch_),
      scales_(round_up(most_rows, kFloats)) {}

HWY_FLATTEN Strided<Int16Pair> RoundedRows::of(Tile<float> tile, std::int64_t rows,
                                               const float* balance) const {
  const std::int64_t depth = depth_;
  for (std::int64_t first = 0; first < rows; first += kFloats) {
    const Tile<float> some = {tile.data + first * tile.pitch, tile.pitch};
    const std::int64_t count = std::min(kFloats, rows - first);
    float shifts[kFloats];
    float factors[kFloats];
    const Vec<float> squares = row_squares<false>(some, count, depth, balance, nullptr);
    Scaling scaling = scaling_in_range(squares, kLeftShare);
    if (HWY_UNLIKELY(!are_in_range(squares))) {
      store(shift_for(squares), shifts);
      scaling = shifted_scaling(row_squares<true>(some, count, depth, balance, shifts),
                                load(shifts), kLeftShare);
    }
    store(scaling.shift, shifts);
    store(scaling.factor, factors);
    store(scaling.scale, scales_.data() + first);
    for (std::int64_t row = 0; row < count; ++row) {
      const Vec<float> shift = splat(shifts[row]);
      const Vec<float> factor = splat(factors[row]);
      Int16Pair* to = pairs_.data() + (first + row) * pitch_;
      along_row(some.data + row * some.pitch, balance, depth,
                [&](std::int64_t /*k*/, Vec<float> low, Vec<float> high) HWY_ATTR {
                  store(join_rounded(low * shift * factor, high * shift * factor), to);
                  to += kFloats;
                });
    }
  }
  return {pairs_.data(), pitch_, 1, scales_.data()};
}

RoundedColumns::RoundedColumns(std::int64_t most_depth, std::int64_t most_columns)
    : pitch_(tile_pitch<float>(most_columns)),
      pairs_(ceil_div(most_depth, 2) * pitch_),
      scales_(most_depth > 0 ? pitch_ : 0) {}

Strided<Int16Pair> RoundedColumns::left(Tile<float> tile, std::int64_t depth, std::int64_t columns,
                                        const float* balance) const {
  (balance != nullptr ? round_columns<true>
                      : round_columns<false>)(tile, depth, columns, balance,
                                              {pairs_.data(), pitch_, scales_.data(), kLeftShare});
  return {pairs_.data(), 1, pitch_, scales_.data()};
}

Panels<const Int16Pair> RoundedColumns::right(Tile<float> tile, std::int64_t depth,
                                              std::int64_t columns) const {
  round_columns<false>(tile, depth, columns, nullptr,
                       {pairs_.data(), pitch_, scales_.data(), kRightShare});
  return {pairs_.data(), pitch_, 0, scales_.data()};
}

RoundedPanels::RoundedPanels(const PanelledMatrices<float>& matrices)
    : matrices_(matrices),
      pitch_(round_up(matrices.depth, kFloats)),
      balances_(2 * matrices.count * pitch_),
      scales_(matrices.count * matrices.panels() * matrices.width) {}

void RoundedPanels::round() const {
  if (matrices_.count == 1) return round(0);
  parallel_for(matrices_.count, kElementGrain / (matrices_.step + 1), [&](Range some) HWY_ATTR {
    for (std::int64_t matrix = some.begin; matrix < some.end; ++matrix) round(matrix);
  });
}

void RoundedPanels::round(std::int64_t matrix) const {
  const std::int64_t depth = matrices_.depth;
  const std::int64_t width = matrices_.width;
  float* const left = balance(matrix);
  float* const right = left + pitch_;
  const auto for_each_panel = [&](const auto& visit) HWY_ATTR {
    parallel_for(matrices_.panels(), kElementGrain / (depth * width + 1), [&](Range some) HWY_ATTR {
      for (std::int64_t column = some.begin * width; column < some.end * width; column += width)
        visit(matrices_.panel(matrix, column), column);
    });
  };
  // Each column has the same say in the balance, or a large one would spoil it for the others.
  float* const factors = scales(matrix);
  for_each_panel([&](const float* panel, std::int64_t column)
                     HWY_ATTR { find_inverse_sums(panel, depth, width, factors + column); });
  parallel_for(depth, kElementGrain / matrices_.columns, [&](Range rows) HWY_ATTR {
    find_row_squares(matrices_, matrix, rows, factors, left);
  });
  to_balance(depth, left, right);
  for_each_panel([&](float* panel, std::int64_t column) HWY_ATTR {
    round_columns<true>(
        {panel, width}, depth, std::min(width, matrices_.columns - column), right,
        {reinterpret_cast<Int16Pair*>(panel), width, scales(matrix) + column, kRightShare});
  });
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
