// The direct depthwise algorithm.
#include <optional>

#include "core/internal/dispatch.h"
#include "ops/kernels/conv/conv.h"
#include "ops/kernels/conv/packed_weight.h"
#include "ops/kernels/link/backward_only.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/conv/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/conv/depthwise_taps-inl.h"
#include "ops/kernels/conv/strip_reader-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// One worker's share of the periods.
template <typename T>
class DepthwiseWorker {
 public:
  DepthwiseWorker(const ConvPass& pass, const ConvCall& call,
                  const std::vector<PackedWeight<T>>& packed, int worker)
      : pass_(pass),
        tiling_(*pass.depthwise),
        y_(pass.phases[0].y),
        x_(pass.phases[0].x),
        packed_(packed),
        worker_(worker),
        has_gradient_(call.weight_gradient != nullptr),
        line_size_(tiling_.columns.size() * kStrip),
        ring_size_((tiling_.ring_lines + 1) * line_size_),
        strip_size_(tiling_.tile_periods * std::min(y_.target_step, y_.targets) * x_.targets *
                    kStrip),
        source_(call.source, tiling_.ring_lines * x_.input, /*keeps_products=*/false, prefetcher_),
        partner_(call.partner, strip_size_ / kStrip, /*keeps_products=*/true, prefetcher_),
        rings_(ceil_div(pass.target_channels, kStrip) * ring_size_),
        strips_(2 * strip_size_),
        phases_(packed.size()) {
    if (call.epilogue != nullptr) writer_.emplace(*call.epilogue, worker, prefetcher_);
    for (const PackedWeight<T>& weight : packed) weight.clear_gradient(worker);
    clear_padding();
  }

  void run() {
    const Range periods = pass_.partition.share(pass_.batch * tiling_.periods, worker_);
    Band next = band_from(periods.begin, periods.end, 0);
    while (next.periods.size() > 0) {
      const Band band =
          std::exchange(next, band_from(next.periods.end, periods.end, next.new_lines.end));
      prefetch(band, next);
      run_band(band);
    }
  }

 private:
  static constexpr std::int64_t kStrip = kStripLanes<T>;

  struct Band {
    Range periods;
    Range new_lines;  // The source lines that the ring does not hold yet.
    Range targets;    // Rows.
  };

  Band band_from(std::int64_t first, std::int64_t end, std::int64_t loaded_lines) const {
    if (first == end) return {};
    const Range periods = {first, std::min(end, first + tiling_.tile_periods)};
    const Range lines = tiling_.source_lines(periods, y_);
    return {periods,
            {std::max(lines.begin, loaded_lines), lines.end},
            {first_target(periods.begin), first_target(periods.end)}};
  }

  std::int64_t first_target(std::int64_t period) const {
    return (period / tiling_.periods * y_.targets + period % tiling_.periods * y_.target_step) *
           x_.targets;
  }

  /// No load reaches the ends of a line, the line of zeros after a ring, or the spare lanes.
  void clear_padding() {
    std::fill_n(strips_.data(), 2 * strip_size_, T{0});
    const std::int64_t left = -tiling_.columns.begin * kStrip;
    T* line = rings_.data();
    for (std::int64_t channel = 0; channel < pass_.target_channels; channel += kStrip) {
      for (std::int64_t slot = 0; slot <= tiling_.ring_lines; ++slot, line += line_size_) {
        const bool is_loaded =
            slot < tiling_.ring_lines && channel + kStrip <= pass_.target_channels;
        const std::int64_t right = is_loaded ? left + x_.input * kStrip : left;
        for (std::int64_t at = 0; at < left; at += kLanes<T>) store(splat<T>(0), line + at);
        for (std::int64_t at = right; at < line_size_; at += kLanes<T>)
          store(splat<T>(0), line + at);
      }
    }
  }

  void prefetch(const Band& now, const Band& next) {
    prefetcher_.clear();
    source_.prefetch(rows_of(next.new_lines));
    if (has_gradient_) partner_.prefetch(next.targets);
    if (writer_) writer_->prefetch(next.targets);
    const std::int64_t products = (has_gradient_ ? 1 : 0) + (writer_ ? 1 : 0);
    std::int64_t cycles =
        (now.new_lines.size() * x_.input + products * now.targets.size()) * kStripCycles +
        now.new_lines.size() * x_.input * source_.product_cycles() +
        now.targets.size() * partner_.product_cycles();
    for (const ConvPhase& phase : pass_.phases) {
      cycles += now.periods.size() * phase.x.output * (phase.taps() * products / 2 + 1) *
                kStripVectors<T>;
    }
    prefetcher_.spread_over(cycles * ceil_div(pass_.target_channels, kStrip));
  }

  void locate(const Band& band, const ConvPhase& phase, PhaseLines& lines) const {
    const PhaseAxis& y = phase.y;
    const PhaseAxis& x = phase.x;
    lines.outputs = x.output;
    lines.taps = phase.taps();
    lines.sliding_width = sliding_width(x);
    lines.source_step = x.stride * kStrip;
    lines.target_step = x.target_step * kStrip;
    lines.targets.clear();
    lines.sources.clear();
    for (std::int64_t period = band.periods.begin; period < band.periods.end; ++period) {
      const std::int64_t output = period % tiling_.periods;
      if (output >= y.output) continue;
      lines.targets.push_back((first_target(period) - band.targets.begin +
                               y.first_target * x.targets + x.first_target) *
                              kStrip);
      for (std::int64_t tap_y = 0; tap_y < y.taps; ++tap_y) {
        const std::int64_t line = y.position(output, tap_y);
        const std::int64_t slot =
            line < 0 || line >= y.input
                ? tiling_.ring_lines
                : (period / tiling_.periods * y.input + line) % tiling_.ring_lines;
        for (std::int64_t tap_x = 0; tap_x < x.taps; ++tap_x) {
          lines.sources.push_back(slot * line_size_ +
                                  (x.position(0, tap_x) - tiling_.columns.begin) * kStrip);
        }
      }
    }
  }

  void run_band(const Band& band) {
    bool has_gaps = false;  // A phase without taps leaves its targets alone.
    for (std::size_t phase = 0; phase < phases_.size(); ++phase) {
      locate(band, pass_.phases[phase], phases_[phase]);
      has_gaps = has_gaps || phases_[phase].taps == 0;
    }
    T* const product = strips_.data();
    T* const partner = product + strip_size_;
    if (has_gaps) std::fill_n(product, strip_size_, T{0});

    // The new lines may go round the end of the ring.
    const std::int64_t slot = band.new_lines.begin % tiling_.ring_lines;
    const std::int64_t wrap =
        std::min(band.new_lines.end, band.new_lines.begin + tiling_.ring_lines - slot);
    const Rows targets = {band.targets.begin, band.targets.size()};
    source_.begin_band(rows_of(band.new_lines));
    partner_.begin_band(band.targets);
    T* ring = rings_.data();
    for (std::int64_t first = 0; first < pass_.target_channels;
         first += kStrip, ring += ring_size_) {
      const Range channels = {first, std::min(first + kStrip, pass_.target_channels)};
      source_.begin_strip(channels);
      load_lines({band.new_lines.begin, wrap}, channels, ring + slot * line_size_);
      load_lines({wrap, band.new_lines.end}, channels, ring);
      partner_.begin_strip(channels);
      if (has_gradient_) partner_.load(band.targets, channels, partner);
      for (std::int64_t lane = 0; lane < channels.size(); lane += kLanes<T>) {
        for (std::size_t phase = 0; phase < phases_.size(); ++phase) {
          const PackedWeight<T>& packed = packed_[phase];
          const std::int64_t taps = phases_[phase].taps;
          const std::int64_t at = (first + lane) * taps;
          TapWork<T> work = {phases_[phase],
                             0,
                             ring + lane,
                             writer_ ? packed.weight() + at : nullptr,
                             writer_ ? product + lane : nullptr,
                             partner + lane,
                             has_gradient_ ? packed.gradient(worker_) + at : nullptr};
          if (has_gradient_) {
            backward_only<&apply_taps_with_gradient<T>>()(work, prefetcher_);
          } else {
            apply_taps<false>(work, prefetcher_);
          }
        }
      }
      if (writer_) {
        writer_->store_channels(targets, channels, {product, kStrip},
                                {{has_gradient_ ? partner : nullptr, kStrip}, partner_.products()});
      }
    }
    if (writer_) writer_->commit(targets.count);
  }

  Range rows_of(Range lines) const { return {lines.begin * x_.input, lines.end * x_.input}; }

  void load_lines(Range lines, Range channels, T* slot) const {
    source_.load(rows_of(lines), channels, slot - tiling_.columns.begin * kStrip,
                 {x_.input, line_size_});
  }

  const ConvPass& pass_;
  const DepthwiseTiling& tiling_;
  const PhaseAxis& y_;
  const PhaseAxis& x_;
  const std::vector<PackedWeight<T>>& packed_;  // One for each phase.
  int worker_;
  bool has_gradient_;
  Prefetcher prefetcher_;
  std::optional<Writer<T>> writer_;
  std::int64_t line_size_;
  std::int64_t ring_size_;
  std::int64_t strip_size_;
  StripReader<T> source_;
  StripReader<T> partner_;
  Scratch<T> rings_;   // One for each strip.
  Scratch<T> strips_;  // The product and the partner.
  std::vector<PhaseLines> phases_;
};

template <typename T>
void run_depthwise(const ConvPass& pass, ConvCall call) {
  // To the packing, the groups are the target channels of one group.
  call.steps.target = call.steps.group;
  std::vector<PackedWeight<T>> packed;
  packed.reserve(pass.phases.size());
  for (const ConvPhase& phase : pass.phases) {
    packed.emplace_back(PackedLayout{phase, 1, 1, pass.groups, kLanes<T>}, call,
                        pass.partition.workers());
  }
  run_workers(pass.partition.workers(),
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

void link_depthwise_backward() { LINNET_LINK_BACKWARD(apply_taps_with_gradient); }

}  // namespace linnet::kernels
#endif
