// The direct depthwise algorithm. The plan's tables hold all the geometry.
#include <optional>
#include <span>

#include "core/src/dispatch.h"
#include "ops/src/kernels/conv.h"
#include "ops/src/kernels/packed_weight.h"
#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/kernels/conv_depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Some taps of one phase, over one strip of a tile. All arrays hold whole vectors.
template <typename T>
struct TapWork {
  std::span<const DepthwiseTiling::Pixel> pixels;
  const std::int64_t* tap_cells;
  const T* window;
  const T* weight;
  T* product;  // Null without a sink.
  const T* partner;
  T* gradient;      // Null without a weight gradient.
  bool accumulate;  // Whether earlier taps are already in the product.
};

/// Each window value is loaded once, and feeds both the product and the weight gradient.
template <int kTaps, bool kProduct, bool kGradient, typename T>
HWY_NOINLINE void apply_taps(const TapWork<T>& work, Prefetcher& prefetcher) {
  constexpr int kChains = kTaps >= 6 && !kGradient ? 3 : kTaps >= 4 ? 2 : 1;
  std::int64_t taps[kTaps];
  Vec<T> weights[kTaps];
  Vec<T> sums[kTaps];
  LINNET_UNROLL for (int t = 0; t < kTaps; ++t) {
    taps[t] = t == 0 ? 0 : (work.tap_cells[t] - work.tap_cells[0]) * kLanes<T>;
    weights[t] = kProduct ? load(work.weight + t * kLanes<T>) : splat<T>(0);
    sums[t] = splat<T>(0);
  }
  const T* const origin = work.window + work.tap_cells[0] * kLanes<T>;
  T* const product = work.product;
  const T* const partners = work.partner;
  const bool accumulate = work.accumulate;
  Prefetcher::Cursor ahead = prefetcher.take(static_cast<std::int64_t>(work.pixels.size()),
                                             kTaps * (int{kProduct} + int{kGradient}));
  for (const DepthwiseTiling::Pixel& pixel : work.pixels) {
    ahead.next();
    const T* const window = origin + pixel.cell * kLanes<T>;
    const std::int64_t target = pixel.target * kLanes<T>;
    const Vec<T> partner = kGradient ? load(partners + target) : splat<T>(0);
    Vec<T> chains[kChains];
    LINNET_UNROLL for (int t = 0; t < kTaps; ++t) {
      Vec<T> value = load(window + taps[t]);
      if constexpr (kProduct && kGradient) value = in_register(value);
      Vec<T>& chain = chains[t % kChains];
      chain = t < kChains ? hn::Mul(value, weights[t]) : hn::MulAdd(value, weights[t], chain);
      if constexpr (kGradient) sums[t] = hn::MulAdd(value, partner, sums[t]);
    }
    if constexpr (kProduct) {
      LINNET_UNROLL for (int i = 1; i < kChains; ++i) chains[0] = hn::Add(chains[0], chains[i]);
      if (accumulate) chains[0] = hn::Add(chains[0], load(product + target));
      store(chains[0], product + target);
    }
  }
  if constexpr (kGradient) {
    LINNET_UNROLL for (int t = 0; t < kTaps; ++t) {
      T* const total = work.gradient + t * kLanes<T>;
      store(hn::Add(sums[t], load(total)), total);
    }
  }
}

/// Takes the taps in groups that fit the registers. The sizes suit 3x3 and 5x5 and their phases.
template <int kTaps, int... kFewer, typename T>
void apply_tap_groups(TapWork<T> work, std::int64_t taps, Prefetcher& prefetcher) {
  for (; taps >= kTaps && (kTaps != 9 || taps != 16); taps -= kTaps) {
    if (work.gradient == nullptr) {
      apply_taps<kTaps, true, false>(work, prefetcher);
    } else if (work.product == nullptr) {
      apply_taps<kTaps, false, true>(work, prefetcher);
    } else {
      apply_taps<kTaps, true, true>(work, prefetcher);
    }
    work.tap_cells += kTaps;
    if (work.product != nullptr) work.weight += kTaps * kLanes<T>;
    if (work.gradient != nullptr) work.gradient += kTaps * kLanes<T>;
    work.accumulate = true;
  }
  if constexpr (sizeof...(kFewer) > 0) {
    if (taps > 0) apply_tap_groups<kFewer...>(work, taps, prefetcher);
  }
}

/// One worker's share of the tiles.
template <typename T>
class DepthwiseWorker {
 public:
  DepthwiseWorker(const ConvPass& pass, const ConvCall& call,
                  const std::vector<PackedWeight<T>>& packed, int worker)
      : pass_(pass),
        tiling_(*pass.depthwise),
        y_(pass.sweeps[0].y),
        x_(pass.sweeps[0].x),
        packed_(packed),
        worker_(worker),
        has_gradient_(call.weight_gradient != nullptr),
        source_(call.source, prefetcher_),
        partner_(call.partner, prefetcher_),
        window_size_(tiling_.images * tiling_.window_lines * tiling_.window_width * kLanes<T>),
        strip_size_(tiling_.images * tiling_.band_lines * x_.targets * kLanes<T>),
        scratch_(window_size_ + 2 * strip_size_),
        pixels_(packed.size()) {
    if (call.sink != nullptr) writer_.emplace(*call.sink, worker, prefetcher_);
    for (const PackedWeight<T>& weight : packed) weight.clear_gradient(worker);
    // No load reaches the padding, and no product reaches a phase without taps: both stay zero.
    std::fill_n(scratch_.data(), window_size_ + strip_size_, T{0});
  }

  void run() {
    const Range units = share(pass_.batch * tiling_.bands, worker_, pass_.workers);
    const auto tile_from = [&](std::int64_t unit) {
      return locate(unit, std::min(tiling_.images, units.end - unit));
    };
    for (std::int64_t unit = units.begin; unit < units.end; unit += tiling_.images) {
      const TileRows tile = tile_from(unit);
      prefetcher_.clear();
      if (unit + tiling_.images < units.end) prefetch(tile, tile_from(unit + tiling_.images));
      run_tile(tile);
    }
  }

 private:
  struct TileRows {
    Range source;
    Range target;
    std::int64_t lines_above;  // Lines of the window that lie above the image.
  };

  TileRows locate(std::int64_t unit, std::int64_t images) const {
    const std::int64_t image = unit / tiling_.bands;
    const std::int64_t band = unit % tiling_.bands;
    const auto rows = [&](std::int64_t first, std::int64_t count, std::int64_t height,
                          std::int64_t width) {
      const auto line = [&](std::int64_t at) { return std::clamp<std::int64_t>(at, 0, height); };
      return Range{(image * height + line(first)) * width,
                   ((image + images - 1) * height + line(first + count)) * width};
    };
    const std::int64_t top = tiling_.first_source_line + band * tiling_.source_lines_per_band;
    return {rows(top, tiling_.window_lines, y_.input, x_.input),
            rows(band * tiling_.band_lines, tiling_.band_lines, y_.targets, x_.targets),
            std::clamp<std::int64_t>(-top, 0, tiling_.window_lines)};
  }

  void prefetch(const TileRows& now, const TileRows& next) {
    source_.prefetch({std::max(now.source.end, next.source.begin), next.source.end});
    if (has_gradient_) partner_.prefetch(next.target);
    if (writer_) writer_->prefetch(next.target);
    const std::int64_t products = (has_gradient_ ? 1 : 0) + (writer_ ? 1 : 0);
    const std::int64_t loops = now.source.size() + (products + 1) * now.target.size();
    prefetcher_.spread_over(loops * kStripCycles * ceil_div(pass_.target_channels, kLanes<T>));
  }

  void run_tile(const TileRows& tile) {
    T* const window = scratch_.data();
    T* const product = window + window_size_;
    T* const partner = product + strip_size_;
    const std::int32_t* cells = tiling_.source_cells.data();
    if (tiling_.bands > 1) {
      // An earlier band has left values where this one's padding lies.
      const std::int64_t line = tiling_.window_width * kLanes<T>;
      std::fill_n(window, tile.lines_above * line, T{0});
      std::fill(window + (tile.lines_above + tile.source.size() / x_.input) * line, product, T{0});
      cells += tile.lines_above * x_.input;
    }
    for (std::size_t phase = 0; phase < pixels_.size(); ++phase) {
      const auto& all = tiling_.phases[phase].pixels;
      pixels_[phase] = {all.begin(), std::partition_point(all.begin(), all.end(), [&](auto pixel) {
                          return pixel.target < tile.target.size();
                        })};
    }

    const Rows targets = {tile.target.begin, tile.target.size()};
    for (std::int64_t channel = 0; channel < pass_.target_channels; channel += kLanes<T>) {
      source_.load_strip({tile.source.begin, tile.source.size()}, channel, window, cells);
      if (has_gradient_) partner_.load_strip(targets, channel, partner, nullptr);
      for (std::size_t phase = 0; phase < pixels_.size(); ++phase) {
        const PackedWeight<T>& packed = packed_[phase];
        const std::int64_t taps = packed.layout().depth();
        apply_tap_groups<9, 8, 6, 4, 2, 1>(
            TapWork<T>{pixels_[phase], tiling_.phases[phase].tap_cells.data(), window,
                       writer_ ? packed.weight() + channel * taps : nullptr,
                       writer_ ? product : nullptr, partner,
                       has_gradient_ ? packed.gradient(worker_) + channel * taps : nullptr, false},
            taps, prefetcher_);
      }
      if (writer_)
        writer_->store_channels(targets,
                                {channel, std::min(channel + kLanes<T>, pass_.target_channels)},
                                {product, kLanes<T>});
    }
    if (writer_) writer_->commit(targets.count);
  }

  const ConvPass& pass_;
  const DepthwiseTiling& tiling_;
  const SweepAxis& y_;
  const SweepAxis& x_;
  const std::vector<PackedWeight<T>>& packed_;  // One for each phase.
  int worker_;
  bool has_gradient_;
  Prefetcher prefetcher_;
  Reader<T> source_;
  Reader<T> partner_;
  std::optional<Writer<T>> writer_;
  std::int64_t window_size_;
  std::int64_t strip_size_;
  Scratch<T> scratch_;  // The window, the product and the partner.
  std::vector<std::span<const DepthwiseTiling::Pixel>> pixels_;  // Those inside the current tile.
};

template <typename T>
void run_depthwise(const ConvPass& pass, ConvCall call) {
  // To the packing, the groups are the target channels of one group.
  call.steps.target = call.steps.group;
  std::vector<PackedWeight<T>> packed;
  packed.reserve(pass.sweeps.size());
  for (const Sweep& sweep : pass.sweeps) {
    packed.emplace_back(PackedLayout{sweep, 1, 1, pass.groups, kLanes<T>}, call, pass.workers);
  }
  run_workers(pass.workers,
              [&](int worker) { DepthwiseWorker<T>(pass, call, packed, worker).run(); });
  for (const PackedWeight<T>& weight : packed) weight.unpack_gradient();
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void convolve_depthwise(const ConvPass& pass, const ConvCall& call) {
  with_floating(call.source.dtype, [&]<typename T>() {
    LINNET_DISPATCH(run_depthwise<T>)(pass, call);
  });
}

}  // namespace linnet::kernels
#endif
