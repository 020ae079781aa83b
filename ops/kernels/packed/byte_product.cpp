// Every int8 layer but the depthwise ones, as a matrix product.
#include <array>
#include <cmath>
#include <memory>

#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/packed/byte_product.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/packed/byte_product-inl.h"
#include "ops/kernels/packed/lowering-inl.h"
#include "ops/kernels/packed/stage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kSumLanes = kLanes<std::int32_t>;

/// Rows past the last repeat it, so that one size of block serves any number of them.
template <typename Dot, int kVectors>
HWY_NOINLINE HWY_FLATTEN void multiply_bytes(const ByteWeights::Panel& panel, const ByteTile& given,
                                             Prefetcher& prefetcher) {
  constexpr int kRows = std::min(8, Dot::kSums / kVectors / 2 * 2);
  const ByteTile tile = given;  // A store of bytes could alias it.
  const std::int64_t columns = panel.columns.size();
  const std::int64_t depth_bytes = 4 * panel.depth;
  const std::int32_t* const weights = panel.weights;
  Prefetcher::Cursor ahead =
      prefetcher.take(ceil_div(tile.rows, kRows) * panel.depth, std::int64_t{kRows} * kVectors);
  for (std::int64_t row = 0; row < tile.rows; row += kRows) {
    const auto row_at = [&](int i) { return std::min(row + i, tile.rows - 1); };
    const std::uint8_t* left[kRows];
    Int32s sums[kRows][kVectors];
    LINNET_UNROLL for (int i = 0; i < kRows; ++i) {
      left[i] = tile.left + row_at(i) * tile.left_pitch;
      LINNET_UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] = load(tile.bias + j * kSumLanes);
    }
    const std::int32_t* right = weights;
    std::int64_t k = 0;
    do {
      ahead.next();
      Int32s across[kVectors];
      LINNET_UNROLL for (int j = 0; j < kVectors; ++j) across[j] = load(right + j * kSumLanes);
      LINNET_UNROLL for (int i = 0; i < kRows; ++i) {
        std::int32_t lane;
        std::memcpy(&lane, left[i] + k, sizeof lane);
        const Int32s down = Dot::prepared(splat(lane));
        LINNET_UNROLL for (int j = 0; j < kVectors; ++j) {
          sums[i][j] = Dot::add(down, across[j], sums[i][j]);
        }
      }
      right += kVectors * kSumLanes;
    } while ((k += 4) < depth_bytes);
    settle(sums);

    if (tile.finish.scales != nullptr) {
      std::uint8_t* to[kRows];
      LINNET_UNROLL for (int i = 0; i < kRows; ++i) {
        to[i] = static_cast<std::uint8_t*>(tile.result) + row_at(i) * tile.result_pitch;
      }
      store_requantized(sums, tile.finish, columns, to);
      continue;
    }
    LINNET_UNROLL for (int i = 0; i < kRows; ++i) {
      auto* const to = static_cast<std::int32_t*>(tile.result) + row_at(i) * tile.result_pitch;
      LINNET_UNROLL for (int j = 0; j < kVectors; ++j) store(sums[i][j], to + j * kSumLanes);
    }
  }
}

struct ByteKernels {
  std::array<ByteWeights::Panel::Multiply*, 3> by_width;  // For 1, 2 and kBytePanelVectors vectors.
  int offset;
};

ByteKernels byte_kernels([[maybe_unused]] const std::vector<float>& weight,
                         [[maybe_unused]] std::int64_t terms) {
  const auto of = []<typename Dot>() {
    return ByteKernels{
        {multiply_bytes<Dot, 1>, multiply_bytes<Dot, 2>, multiply_bytes<Dot, kBytePanelVectors>},
        Dot::kOffset};
  };
  return with_dot_instruction(of, [&](const auto& make) {
#if LINNET_HAS_AVX2_ALONE
    bool can_saturate = false;
    for (std::int64_t first = 0; first < std::ssize(weight); first += terms) {
      for (std::int64_t k = first; k + 1 < first + terms; k += 2)
        can_saturate |= std::abs(weight[k] + weight[k + 1]) > 128;
    }
    if (!can_saturate) return make.template operator()<PairedDot>();
#endif
    return make.template operator()<WideningDot>();
  });
}

class ByteProduct {
 public:
  ByteProduct(const Layer& layer, const std::vector<float>& weight)
      : windows_(layer, 4),
        weights_(weight, layer.groups, windows_.terms()),
        stage_(layer, weight, weights_.offset()),
        groups_(layer.groups),
        channels_(layer.out_channels),
        value_bytes_(layer.stage.value_bytes()) {}

  std::string_view algorithm() const { return windows_.algorithm(); }
  std::int64_t scratch_bytes() const { return kSumsBytes + windows_.scratch_bytes(kTileRows); }

  void run(const Band& band) const {
    const auto [rows, panels, origin] = windows_.share_of(band, weights_.panels());
    for (std::int64_t row = rows.begin; row < rows.end; row += kTileRows) {
      for (std::int64_t group = 0; group < groups_; ++group) {
        run_tile(band, {row, std::min(row + kTileRows, rows.end)}, group, panels,
                 band.output + (row - origin) * channels_ * value_bytes_);
      }
    }
  }

 private:
  static constexpr std::int64_t kTileRows = 96;
  static constexpr std::int64_t kSumsBytes = kTileRows * kBlockBytes * sizeof(std::int32_t);

  void run_tile(const Band& band, Range rows, std::int64_t group, Range panels,
                std::byte* output) const {
    auto* const sums = reinterpret_cast<std::int32_t*>(band.scratch);
    const std::uint8_t* const left = windows_.lower(band, rows, group, band.scratch + kSumsBytes);
    Prefetcher prefetcher;
    for (std::int64_t index = panels.begin; index < panels.end; ++index) {
      const ByteWeights::Panel& panel = weights_.panel(group, index);
      const std::int64_t first = panel.columns.begin;
      const Requantization finish = stage_.requantization().from(first);
      const bool is_direct = finish.scales != nullptr;
      weights_.multiply(panel,
                        {left, windows_.pitch(), rows.size(), stage_.bias() + first, finish,
                         is_direct ? static_cast<void*>(output + first) : sums,
                         is_direct ? channels_ : panel.width},
                        prefetcher);
      for (std::int64_t at = first; !is_direct && at < panel.columns.end; at += kSumLanes) {
        stage_.store(at, {sums + (at - first), panel.width, output + at * value_bytes_, channels_,
                          rows.size(), panel.columns.end - at});
      }
    }
  }

  Windows<std::uint8_t> windows_;
  ByteWeights weights_;
  ChannelStage<std::int32_t> stage_;
  std::int64_t groups_;
  std::int64_t channels_;     // The number of output channels.
  std::int64_t value_bytes_;  // The size of one output value.
};

}  // namespace

ByteWeights::ByteWeights(const std::vector<float>& weight, std::int64_t groups, std::int64_t terms)
    : weights_(groups * round_up(std::ssize(weight) / terms / groups, kSumLanes) *
               ceil_div(terms, 4)) {
  const ByteKernels kernels = byte_kernels(weight, terms);
  offset_ = kernels.offset;
  const std::int64_t channels = std::ssize(weight) / terms;
  const std::int64_t targets = channels / groups;
  const std::int64_t depth = ceil_div(terms, 4);
  std::int32_t* to = weights_.data();
  for (std::int64_t first = 0; first < channels; first = panels_.back().columns.end) {
    const std::int64_t remaining = targets - first % targets;
    const std::int64_t vectors = ceil_div(remaining, kSumLanes);
    const int size = vectors >= kBytePanelVectors ? 2 : vectors > 1 ? 1 : 0;
    const std::int64_t width = (size == 2 ? kBytePanelVectors : size + 1) * kSumLanes;
    const std::int64_t count = std::min(width, remaining);
    panels_.push_back({{first, first + count}, depth, width, to, kernels.by_width[size]});
    std::fill_n(to, depth * width, 0);
    for (std::int64_t column = 0; column < count; ++column) {
      for (std::int64_t k = 0; k < terms; ++k)
        place_integer(to[k / 4 * width + column], k % 4, 4, weight[(first + column) * terms + k]);
    }
    to += depth * width;
  }
  panels_per_group_ = std::ssize(panels_) / groups;
}

void ByteWeights::multiply(const Panel& panel, const ByteTile& tile, Prefetcher& prefetcher) const {
  prefetcher.clear();
  if (&panel != &panels_.back() && 8 * panel.depth > tile.rows) {
    const Panel& next = (&panel)[1];
    prefetcher.add(next.weights, next.depth * next.width * 4);
    prefetcher.spread_over(tile.rows * panel.depth * panel.width / kSumLanes);
  }
  panel.multiply(panel, tile, prefetcher);
}

BandKernel plan_byte_product(const Layer& layer) {
  return band_kernel_of(std::make_shared<const ByteProduct>(layer, layer.weight_values()));
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

BandKernel byte_product_kernel(const Layer& layer) {
  return LINNET_DISPATCH_FOR(isa_for_bytes(), plan_byte_product)(layer);
}

}  // namespace linnet::kernels
#endif
