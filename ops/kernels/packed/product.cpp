// Pointwise, dense, grouped and transposed convolutions, and linear layers, as products of floats.
#include <memory>

#include "core/internal/machine.h"
#include "core/internal/pool.h"
#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/packed/product.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/packed/lowering-inl.h"
#include "ops/kernels/packed/stage-inl.h"
#include "ops/kernels/vector/bfloat16-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// It multiplies lanes of T: float, or BFloat16Pair, to which it rounds tiles of floats.
template <typename T>
class Product {
 public:
  Product(const Layer& layer, const std::vector<float>& weight)
      : value_bytes_(layer.stage.value_bytes()),
        stage_(layer, weight),
        finish_(kRounds && can_use_amx() ? BiasClamp() : stage_.as_clamp()),
        windows_(layer, kPerLane),
        groups_(layer.groups),
        targets_(layer.out_channels / groups_),
        terms_(windows_.terms()),
        depth_(ceil_div(terms_, kPerLane)),
        rounded_pitch_(kRounds ? round_up(depth_, kLanes<T>) : 0),
        width_(panel_width<T>(targets_)),
        panels_(ceil_div(targets_, width_)),
        tile_rows_(depth_ * targets_ > 8192 ? 96 : 48),
        weight_(groups_ * panels_ * depth_ * width_) {
    std::fill_n(weight_.data(), groups_ * panels_ * depth_ * width_, T{0});
    for (std::int64_t o = 0; o < layer.out_channels; ++o) {
      T* const column = panel(o / targets_, o % targets_ / width_) + o % targets_ % width_;
      for (std::int64_t k = 0; k < terms_; ++k) {
        place_weight(column[k / kPerLane * width_], k % kPerLane, weight[o * terms_ + k]);
      }
    }
  }

  std::string_view algorithm() const { return windows_.algorithm(); }

  std::int64_t scratch_bytes() const {
    return tile_rows_ * (width_ + rounded_pitch_) * std::int64_t{sizeof(T)} +
           windows_.scratch_bytes(tile_rows_);
  }

  void run(const Band& band) const {
    const auto [rows, panels, origin] = windows_.share_of(band, panels_);
    for (std::int64_t row = rows.begin; row < rows.end; row += tile_rows_) {
      std::byte* const output = band.output + (row - origin) * groups_ * targets_ * value_bytes_;
      for (std::int64_t group = 0; group < groups_; ++group) {
        run_tile(band, {row, std::min(row + tile_rows_, rows.end)}, group, panels, output);
      }
    }
  }

 private:
  static constexpr bool kRounds = std::is_same_v<T, BFloat16Pair>;
  static constexpr std::int64_t kPerLane = kRounds ? 2 : 1;

  T* panel(std::int64_t group, std::int64_t index) const {
    return weight_.data() + (group * panels_ + index) * depth_ * width_;
  }

  /// The windows of these rows, as the left operand.
  Strided<T> lower(const Band& band, Range rows, std::int64_t group, T* scratch) const {
    const float* windows = windows_.lower(band, rows, group, scratch + tile_rows_ * rounded_pitch_);
    const std::int64_t pitch = windows_.pitch();
    if constexpr (kRounds) {
      const StoredLanes<float, BFloat16> all(kLanes<float>);
      const std::int64_t last = (terms_ - 1) / kLanes<float> * kLanes<float>;
      const FirstLanes<float> rest(terms_ - last);
      for (std::int64_t row = 0; row < rows.size(); ++row, windows += pitch) {
        auto* const to = reinterpret_cast<BFloat16*>(scratch + row * rounded_pitch_);
        for (std::int64_t k = 0; k < last; k += kLanes<float>) all.store(load(windows + k), to + k);
        all.store(rest.load(windows + last), to + last);
      }
      return {scratch, rounded_pitch_, 1};
    }
    return {reinterpret_cast<const T*>(windows), pitch / kPerLane, 1};
  }

  void run_tile(const Band& band, Range rows, std::int64_t group, Range panels,
                std::byte* output) const {
    float* const sums = reinterpret_cast<float*>(band.scratch);
    const Strided<T> left =
        lower(band, rows, group, reinterpret_cast<T*>(sums + tile_rows_ * width_));
    const std::int64_t channels = groups_ * targets_;
    // While a large weight streams by, its next panel is fetched; otherwise, the output.
    const bool streams = depth_ > rows.size();
    const bool is_direct = finish_.bias != nullptr;
    Prefetcher prefetcher;
    if (!streams) {
      prefetcher.add(output, rows.size() * channels * value_bytes_);
      prefetcher.spread_over(rows.size() * depth_ * targets_ / kLanes<T> / 2);
    }
    for (std::int64_t index = panels.begin; index < panels.end; ++index) {
      const std::int64_t columns = std::min(width_, targets_ - index * width_);
      if (streams) {
        prefetcher.clear();
        if (index + 1 < panels.end)
          prefetcher.add(panel(group, index + 1), depth_ * width_ * sizeof(T));
        prefetcher.spread_over(rows.size() * depth_ * width_ / kLanes<T>);
      }
      const std::int64_t first = group * targets_ + index * width_;
      gemm<T>({rows.size(), columns, depth_}, left, {panel(group, index), width_, 0},
              is_direct ? Panels<float>{reinterpret_cast<float*>(output) + first, channels, 0}
                        : Panels<float>{sums, width_, 0},
              false, prefetcher, finish_.from(first));
      for (std::int64_t column = 0; !is_direct && column < columns; column += kLanes<T>) {
        const std::int64_t channel = first + column;
        stage_.store(channel, {sums + column, width_, output + channel * value_bytes_, channels,
                               rows.size(), columns - column});
      }
    }
    if (!is_direct) return;
    const std::int64_t origin = group * targets_;
    stage_.activate(
        output, rows.size(),
        {origin + panels.begin * width_, origin + std::min(panels.end * width_, targets_)},
        channels);
  }

  std::int64_t value_bytes_;  // The size of one output value.
  ChannelStage<float> stage_;
  BiasClamp finish_;  // If it has a bias, the product writes the output itself.
  Windows<float> windows_;
  std::int64_t groups_;
  std::int64_t targets_;  // Channels in each group.
  std::int64_t terms_;
  std::int64_t depth_;  // In lanes.
  std::int64_t rounded_pitch_;
  std::int64_t width_;
  std::int64_t panels_;
  std::int64_t tile_rows_;
  Scratch<T> weight_;  // [group][panel][depth][width]
};

template <typename T>
BandKernel plan_product(const Layer& layer) {
  return band_kernel_of(std::make_shared<const Product<T>>(layer, layer.weight_values()));
}

BandKernel plan_float_product(const Layer& layer) {
#if LINNET_HAS_AVX512
  // As in training, a layer of one pixel is a small product on the way to a gate or the logits.
  if (layer.mixed_precision && layer.images * layer.window.y.input * layer.window.x.input > 1)
    return plan_product<BFloat16Pair>(layer);
#endif
  return plan_product<float>(layer);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

BandKernel float_product_kernel(const Layer& layer) {
  return LINNET_DISPATCH(plan_float_product)(layer);
}

}  // namespace linnet::kernels
#endif
