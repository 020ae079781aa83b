// Float layers as products of integers, with no calibration. Each row of the input is rounded by
// its own values alone, so no result depends on the rows beside it.
#include <cmath>
#include <cstring>
#include <memory>
#include <span>

#include "ops/kernels/gemm/int16_rule.h"
#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/packed/dynamic_product.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/gemm/rounded-inl.h"
#include "ops/kernels/packed/byte_product-inl.h"
#include "ops/kernels/packed/lowering-inl.h"
#include "ops/kernels/packed/stage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

#if LINNET_HAS_INT16
namespace {

constexpr std::int64_t kFloats = kLanes<float>;
constexpr std::int64_t kPanelWidth = kMaxPanelVectors<Int16Pair> * kFloats;
static_assert(kMaxPanelVectors<Int16Pair> == kBytePanelVectors, "both share out the same columns");
constexpr std::int64_t kMostTileRows = 132;

/// A row of bytes, each of which stands for step * (byte - zero).
struct ByteRow {
  std::int64_t row;  // In its tile.
  float step;
  float zero;
};

/// Calls `visit(k, values)` for each block of row * balance, with zeros past its end.
template <typename Visit>
HWY_INLINE void along_blocks(const float* row, const float* balance, std::int64_t terms,
                             const Visit& visit) {
  Vec<float> values[4];
  std::int64_t k = 0;
  for (; k + kBlockBytes <= terms; k += kBlockBytes) {
    LINNET_UNROLL for (int i = 0; i < 4; ++i) {
      values[i] = load(row + k + i * kFloats) * load(balance + k + i * kFloats);
    }
    visit(k, values);
  }
  if (k == terms) return;
  LINNET_UNROLL for (int i = 0; i < 4; ++i) {
    const std::int64_t at = k + i * kFloats;
    values[i] =
        at < terms ? FirstLanes<float>(terms - at).load(row + at) * load(balance + at) : splat(0.F);
  }
  visit(k, values);
}

/// Writes row * balance as bytes. Returns false if they would be too coarse for it: if it has an
/// outlier, is all but zero, is huge, or is not finite. Nor do they serve a row with no negative
/// value, as after a ReLU, since the weights' errors would shift all such rows alike.
HWY_FLATTEN bool round_row(const float* row, const float* balance, std::int64_t terms,
                           std::uint8_t* to, ByteRow& result) {
  // In root mean squares. Rounding then errs by at most 1.4% of one. A normal row spans about 6.
  constexpr float kWidestRange = 12;
  Vec<float> lows = splat(0.F);
  Vec<float> highs = lows;
  Vec<float> squares = lows;
  along_blocks(row, balance, terms, [&](std::int64_t /*k*/, const Vec<float>(&v)[4]) HWY_ATTR {
    lows = hn::Min(lows, hn::Min(hn::Min(v[0], v[1]), hn::Min(v[2], v[3])));
    highs = hn::Max(highs, hn::Max(hn::Max(v[0], v[1]), hn::Max(v[2], v[3])));
    squares = squares + (hn::MulAdd(v[0], v[0], v[1] * v[1]) + hn::MulAdd(v[2], v[2], v[3] * v[3]));
  });
  const Tag<float> tag;
  const float low = hn::GetLane(hn::MinOfLanes(tag, lows));
  const float range = hn::GetLane(hn::MaxOfLanes(tag, highs)) - low;
  const float mean_square = hn::GetLane(hn::SumOfLanes(tag, squares)) / static_cast<float>(terms);
  if (!(low < 0 && mean_square > 0x1p-80F && mean_square < 0x1p80F &&
        range * range <= kWidestRange * kWidestRange * mean_square)) {
    return false;
  }
  const float factor = 255 / range;
  result.step = range / 255;
  result.zero = std::rint(-low * factor);
  const auto zero = splat(static_cast<std::int16_t>(result.zero));
  along_blocks(row, balance, terms, [&](std::int64_t k, Vec<float>(&values)[4]) HWY_ATTR {
    LINNET_UNROLL for (Vec<float>& value : values) value = value * splat(factor);
    store(round_to_bytes(values, zero), to + k);
  });
  return true;
}

/// Weights as bytes, with a scale for each output.
struct RoundedWeights {
  /// It divides `weight`, which is [outputs, terms] and finite, by `balance`.
  RoundedWeights(std::vector<float> weight, const float* balance, std::int64_t terms)
      : scales(weight.size() / terms + kPanelWidth),
        totals(scales.size()),
        bytes(round(weight, balance, terms), 1, terms) {}

  const std::vector<float>& round(std::vector<float>& weight, const float* balance,
                                  std::int64_t terms) {
    for (std::int64_t output = 0; output * terms < std::ssize(weight); ++output) {
      float* const row = &weight[output * terms];
      float peak = 0;
      for (std::int64_t k = 0; k < terms; ++k)
        peak = std::max(peak, std::abs(row[k] /= balance[k]));
      scales[output] = peak / 127;
      for (std::int64_t k = 0; peak > 0 && k < terms; ++k)
        totals[output] += row[k] = std::rint(row[k] / peak * 127);
    }
    return weight;
  }

  std::vector<float> scales;
  std::vector<float> totals;  // The sum of each output channel's weight bytes.
  ByteWeights bytes;
};

class DynamicProduct {
 public:
  DynamicProduct(const Layer& layer, const std::vector<float>& weight)
      : windows_(layer, 1),
        stage_(layer, weight),
        terms_(windows_.terms()),
        columns_(layer.out_channels),
        panels_(ceil_div(columns_, kPanelWidth)),
        tile_rows_(
            std::min(kMostTileRows, layer.images * layer.window.y.output * layer.window.x.output)),
        storage_(panels_ * terms_ * kPanelWidth),
        words_({storage_.data(), 1, 0, terms_, columns_, kPanelWidth}) {
    std::fill_n(storage_.data(), panels_ * terms_ * kPanelWidth, 0.F);
    for (std::int64_t o = 0; o < columns_; ++o) {
      float* const column =
          storage_.data() + o / kPanelWidth * terms_ * kPanelWidth + o % kPanelWidth;
      for (std::int64_t k = 0; k < terms_; ++k) column[k * kPanelWidth] = weight[o * terms_ + k];
    }
    words_.round();
    // Without VNNI, bytes are no faster. A layer of one row leads to a gate or to the logits. In
    // convolutions, weights as bytes took the cosine of ResNet-50's features to 0.7.
    const bool has_vnni = LINNET_HAS_AVX512 || active_isa() == Isa::AvxVnni;
    const auto is_moderate = [](float value) { return std::abs(value) < 0x1p40F; };
    if (layer.dynamic_bits == 8 && has_vnni && layer.weight.dim() == 2 && tile_rows_ > 1 &&
        std::all_of(weight.begin(), weight.end(), is_moderate)) {
      bytes_.emplace(weight, words_.balance(0), terms_);
    }
  }

  std::string_view algorithm() const { return bytes_ ? "int8+int16" : "int16"; }
  std::int64_t scratch_bytes() const { return windows_.scratch_bytes(tile_rows_); }

  void run(const Band& band) const {
    const auto [rows, panels, origin] = windows_.share_of(band, panels_);
    const Range columns = {panels.begin * kPanelWidth,
                           std::min(panels.end * kPanelWidth, columns_)};
    const RoundedRows rounded(tile_rows_, terms_);
    for (std::int64_t row = rows.begin; row < rows.end; row += tile_rows_) {
      const std::int64_t count = std::min(tile_rows_, rows.end - row);
      const Tile<float> input = {windows_.lower(band, {row, row + count}, 0, band.scratch),
                                 windows_.pitch()};
      float* const output = reinterpret_cast<float*>(band.output) + (row - origin) * columns_;
      if (bytes_) {
        multiply_mixed(*bytes_, input, count, rounded, columns, output);
      } else {
        const Strided<Int16Pair> left = rounded.of(input, count, words_.balance(0));
        for (std::int64_t first = columns.begin; first < columns.end; first += kPanelWidth)
          multiply_words(left, count, first, output + first, columns_);
      }
      stage_.activate(reinterpret_cast<std::byte*>(output), count, columns, columns_);
    }
  }

 private:
  /// Multiplies by the panel that starts at column `first`, and meanwhile fetches the next.
  void multiply_words(const Strided<Int16Pair>& left, std::int64_t rows, std::int64_t first,
                      float* output, std::int64_t pitch) const {
    const std::int64_t depth = ceil_div(terms_, 2);
    Prefetcher prefetcher;
    if (first + kPanelWidth < columns_) {
      prefetcher.add(words_.panels(0, first + kPanelWidth).data, depth * kPanelWidth * 4);
      prefetcher.spread_over(rows * depth * kPanelWidth / kFloats);
    }
    gemm<Int16Pair>({rows, std::min(kPanelWidth, columns_ - first), depth}, left,
                    words_.panels(0, first), {output, pitch, 0}, false, prefetcher,
                    stage_.as_clamp().from(first));
  }

  /// Sorts the rows into those that bytes serve and the rest, and multiplies each kind together.
  void multiply_mixed(const RoundedWeights& weights, Tile<float> input, std::int64_t rows,
                      const RoundedRows& rounded, Range columns, float* output) const {
    const std::int64_t pitch = round_up(terms_, kBlockBytes) + kBlockBytes;
    const Scratch<std::uint8_t> bytes(tile_rows_ * pitch);
    const Scratch<float> others(tile_rows_ * terms_);
    const Scratch<float> results(tile_rows_ * kPanelWidth);
    ByteRow byte_rows[kMostTileRows];
    std::int64_t other_rows[kMostTileRows];
    std::int64_t byte_count = 0;
    std::int64_t other_count = 0;
    for (std::int64_t row = 0; row < rows; ++row) {
      const float* const values = input.data + row * input.pitch;
      if (round_row(values, words_.balance(0), terms_, bytes.data() + byte_count * pitch,
                    byte_rows[byte_count])) {
        byte_rows[byte_count++].row = row;
      } else {
        std::copy_n(values, terms_, others.data() + other_count * terms_);
        other_rows[other_count++] = row;
      }
    }

    static constexpr std::int32_t kNoBias[kPanelWidth] = {};
    auto* const sums = reinterpret_cast<std::int32_t*>(results.data());
    Prefetcher prefetcher;
    for (std::int64_t index = 0; byte_count > 0 && index < weights.bytes.panels(); ++index) {
      const ByteWeights::Panel& panel = weights.bytes.panel(0, index);
      if (panel.columns.begin < columns.begin || panel.columns.begin >= columns.end) continue;
      weights.bytes.multiply(
          panel, {bytes.data(), pitch, byte_count, kNoBias, {}, sums, kPanelWidth}, prefetcher);
      store_byte_rows(weights, sums, {byte_rows, byte_rows + byte_count}, panel.columns, output);
    }

    if (other_count == 0) return;
    const Strided<Int16Pair> left =
        rounded.of({others.data(), terms_}, other_count, words_.balance(0));
    for (std::int64_t first = columns.begin; first < columns.end; first += kPanelWidth) {
      multiply_words(left, other_count, first, results.data(), kPanelWidth);
      for (std::int64_t at = first; at < std::min(first + kPanelWidth, columns_); at += kFloats) {
        const FirstLanes<float> lanes(columns_ - at);
        for (std::int64_t i = 0; i < other_count; ++i) {
          lanes.store(load(results.data() + i * kPanelWidth + at - first),
                      output + other_rows[i] * columns_ + at);
        }
      }
    }
  }

  HWY_FLATTEN void store_byte_rows(const RoundedWeights& weights, const std::int32_t* sums,
                                   std::span<const ByteRow> rows, Range columns,
                                   float* output) const {
    const BiasClamp finish = stage_.as_clamp();
    const float* const totals = weights.totals.data();
    const float* const scales = weights.scales.data();
    for (const ByteRow& row : rows) {
      const Vec<float> zero = splat(row.zero);
      const Vec<float> step = splat(row.step);
      float* const to = output + row.row * columns_;
      for (std::int64_t at = columns.begin; at < columns.end; at += kFloats) {
        const Vec<float> sum =
            hn::NegMulAdd(zero, load(totals + at), as_floats(load(sums + (at - columns.begin))));
        const Vec<float> result = finish(sum * load(scales + at) * step, at);
        if (at + kFloats <= columns.end) {
          store(result, to + at);
        } else {
          FirstLanes<float>(columns.end - at).store(result, to + at);
        }
      }
      sums += kPanelWidth;
    }
  }

  Windows<float> windows_;
  ChannelStage<float> stage_;
  std::int64_t terms_;
  std::int64_t columns_;
  std::int64_t panels_;
  std::int64_t tile_rows_;
  Scratch<float> storage_;  // What `words_` rounds in place.
  RoundedPanels words_;
  std::optional<RoundedWeights> bytes_;
};

}  // namespace
#endif

std::optional<BandKernel> plan_dynamic_product([[maybe_unused]] const Layer& layer) {
#if LINNET_HAS_INT16
  return band_kernel_of(std::make_shared<const DynamicProduct>(layer, layer.weight_values()));
#else
  return {};
#endif
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

std::optional<BandKernel> dynamic_product_kernel(const Layer& layer) {
  // The weights are rounded only once, which any number of rows repays.
  constexpr std::int64_t kManyRows = 1 << 20;
  if (layer.groups > 1 || layer.stage.quant ||
      !int16_pays(kManyRows, layer.out_channels, layer.weight.numel() / layer.out_channels)) {
    return {};
  }
  return LINNET_DISPATCH(plan_dynamic_product)(layer);
}

}  // namespace linnet::kernels
#endif
