// The pointwise, flattened and im2col algorithms, which differ only in how they lower a tile.
#include <optional>

#include "core/src/dispatch.h"
#include "ops/src/kernels/conv.h"
#include "ops/src/kernels/packed_weight.h"
#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/kernels/conv_gemm.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/kernels/gemm-inl.h"
#include "ops/src/kernels/lowering-inl.h"
#include "ops/src/kernels/operands-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// One worker's share of one sweep. It multiplies values of type `Operand`, and sums in T.
template <typename T, typename Operand>
class GemmSweep {
 public:
  using Lane = LaneOf<Operand>;

  GemmSweep(const ConvPass& pass, const ConvCall& call, const PackedWeight<T>& packed,
            const Lane* weight, int worker)
      : pass_(pass),
        layout_(packed.layout()),
        sweep_(layout_.sweep),
        weight_(weight),
        gradient_(call.weight_gradient != nullptr && layout_.depth() > 0 ? packed.gradient(worker)
                                                                         : nullptr),
        rows_(share(pass.batch * sweep_.pixels(), worker, pass.workers)),
        scattered_(sweep_.y.target_step > 1 || sweep_.x.target_step > 1),
        by_panels_(!scattered_ && pass.groups == 1),
        pitch_(tile_pitch<Operand>(pass.target_channels + (pass.groups > 1 ? kLanes<T> : 0))),
        product_pitch_(tile_pitch<T>(by_panels_ ? layout_.panel_width : pass.target_channels)),
        source_(call.source, prefetcher_),
        partner_(call.partner, prefetcher_),
        lowerer_(sweep_, source_, layout_.sources),
        partner_tile_(gradient_ != nullptr ? sweep_.tile_rows * pitch_ : 0),
        product_tile_(call.sink != nullptr ? sweep_.tile_rows * product_pitch_ : 0),
        window_lanes_(gradient_ != nullptr ? sweep_.tile_rows : 0, layout_.depth()),
        partner_lanes_(gradient_ != nullptr ? sweep_.tile_rows : 0, layout_.targets) {
    if (call.sink != nullptr) writer_.emplace(*call.sink, worker, prefetcher_);
    if (gradient_ == nullptr) return;
    if (rows_.size() == 0) packed.clear_gradient(worker);
    // The product reads the spare columns too, and must not meet denormals there.
    for (std::int64_t row = 0; row < sweep_.tile_rows; ++row) {
      Operand* const line = partner_tile_.data() + row * pitch_;
      std::fill(line + pass.target_channels, line + pitch_, Operand{0});
    }
  }

  void run() {
    for (Range tile = tile_from(rows_.begin); tile.size() > 0;) {
      const Range next = tile_from(tile.end);
      prefetch(next, tile.size());
      run_tile(tile);
      tile = next;
    }
  }

 private:
  std::int64_t depth_in_lanes() const { return ceil_div(layout_.depth(), kPerLane<Operand>); }

  Range tile_from(std::int64_t row) const {
    std::int64_t end = std::min(rows_.end, row + sweep_.tile_rows);
    if (sweep_.lowering == Lowering::Overlapping) {
      end = std::min(end, (row / sweep_.pixels() + 1) * sweep_.pixels());
    }
    return {row, end};
  }

  void prefetch(Range next, std::int64_t rows_now) {
    prefetcher_.clear();
    source_.prefetch(lowerer_.new_source_rows(next, pass_.batch));
    if (gradient_ != nullptr && !scattered_) partner_.prefetch(next);
    if (writer_ && !scattered_) writer_->prefetch(next);
    const std::int64_t vectors = pass_.groups * ceil_div(layout_.targets, kLanes<T>);
    const std::int64_t products = (gradient_ != nullptr ? 1 : 0) + (writer_ ? 1 : 0);
    prefetcher_.spread_over(rows_now * products * vectors * depth_in_lanes());
  }

  /// Calls `visit(rows of the target, first row in the tile)` for each evenly spaced run.
  template <typename Visit>
  void for_each_target_run(Range tile, const Visit& visit) const {
    if (!scattered_) return visit(Rows{tile.begin, tile.size()}, 0);
    const SweepAxis& y = sweep_.y;
    const SweepAxis& x = sweep_.x;
    for_each_segment(sweep_, tile, [&](const Segment& segment) {
      const std::int64_t line =
          segment.image * y.targets + y.first_target + segment.line * y.target_step;
      visit(Rows{line * x.targets + x.first_target + segment.columns.begin * x.target_step,
                 segment.columns.size(), x.target_step},
            segment.tile_row);
    });
  }

  void run_tile(Range tile) {
    if (gradient_ != nullptr) {
      for_each_target_run(tile, [&](Rows rows, std::int64_t at) {
        partner_.load(rows, {0, pass_.target_channels}, partner_tile_.data() + at * pitch_, pitch_);
      });
    }
    for (std::int64_t group = 0; group < pass_.groups; ++group) {
      const Tile<Operand> windows = lowerer_.lower(tile, group);
      if (gradient_ != nullptr) add_weight_gradient(tile, group, windows);
      if (writer_) multiply(tile, group, windows);
    }
    if (!writer_) return;
    if (by_panels_) return writer_->commit(tile.size());
    for_each_target_run(tile, [&](Rows rows, std::int64_t at) {
      writer_->store(rows, {product_tile_.data() + at * product_pitch_, product_pitch_});
    });
  }

  void add_weight_gradient(Range tile, std::int64_t group, Tile<Operand> windows) {
    const std::int64_t width = layout_.panel_width;
    const Tile<Lane> left = window_lanes_.down_columns(windows, tile.size());
    const Tile<Lane> right = partner_lanes_.down_columns(
        {partner_tile_.data() + group * layout_.targets, pitch_}, tile.size());
    gemm<Lane>({layout_.depth(), layout_.targets, ceil_div(tile.size(), kPerLane<Operand>)},
               {left.data, 1, left.pitch}, {right.data, right.pitch, width},
               {gradient_ + group * layout_.group_size(), width, layout_.panel_size()},
               tile.begin > rows_.begin, prefetcher_);
  }

  void multiply(Range tile, std::int64_t group, Tile<Operand> windows) {
    const std::int64_t width = layout_.panel_width;
    const std::int64_t depth = depth_in_lanes();
    const Strided<Lane> left = {reinterpret_cast<const Lane*>(windows.data),
                                windows.pitch / kPerLane<Operand>, 1};
    const Lane* panel = weight_ + group * round_up(layout_.targets, width) * depth;
    for (std::int64_t first = 0; first < layout_.targets; first += width, panel += depth * width) {
      const Range columns = {first, std::min(first + width, layout_.targets)};
      const bool direct = by_panels_ && writer_->has_rows();
      const std::int64_t pitch = direct ? pass_.target_channels : product_pitch_;
      T* const product =
          direct ? writer_->row(tile.begin) + first
                 : product_tile_.data() + (by_panels_ ? 0 : group * layout_.targets + first);
      gemm<Lane>({tile.size(), columns.size(), depth}, left, {panel, width, 0}, {product, pitch, 0},
                 false, prefetcher_);
      if (by_panels_) writer_->store_channels({tile.begin, tile.size()}, columns, {product, pitch});
    }
  }

  const ConvPass& pass_;
  const PackedLayout& layout_;
  const Sweep& sweep_;
  const Lane* weight_;
  T* gradient_;
  Range rows_;
  bool scattered_;  // Whether the sweep is one of several phases that interleave in the target.
  bool by_panels_;  // Whether each panel of the product is stored at once, while it is in the L1
                    // cache.
  std::int64_t pitch_;  // Of the partner.
  std::int64_t product_pitch_;
  Prefetcher prefetcher_;
  Reader<T> source_;
  Reader<T> partner_;
  std::optional<Writer<T>> writer_;
  Lowerer<Operand, T> lowerer_;
  Scratch<Operand> partner_tile_;
  Scratch<T> product_tile_;
  LaneTile<Operand> window_lanes_;
  LaneTile<Operand> partner_lanes_;
};

template <typename T, typename Operand>
void run_sweep(const ConvPass& pass, const ConvCall& call, const Sweep& sweep) {
  const std::int64_t targets = pass.target_channels / pass.groups;
  const PackedWeight<T> packed(
      {sweep, pass.groups, pass.source_channels / pass.groups, targets, panel_width<T>(targets)},
      call, pass.workers);
  const LaneWeight<Operand> weight(packed, call.sink != nullptr);
  run_workers(pass.workers, [&](int worker) {
    GemmSweep<T, Operand>(pass, call, packed, weight.data(), worker).run();
  });
  packed.unpack_gradient();
}

template <typename T>
void run_gemm_sweeps(const ConvPass& pass, const ConvCall& call) {
  for (const Sweep& sweep : pass.sweeps) {
    if constexpr (LINNET_HAS_AVX512 && std::is_same_v<T, float>) {
      // Rows that are multiplied where they lie have to be whole pairs.
      const bool in_pairs =
          sweep.lowering == Lowering::Patches || pass.source_channels / pass.groups % 2 == 0;
      if (pass.mixed_precision && kCpuHasBFloat16 && in_pairs) {
        run_sweep<T, BFloat16>(pass, call, sweep);
        continue;
      }
    }
    run_sweep<T, T>(pass, call, sweep);
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void convolve_by_gemm(const ConvPass& pass, const ConvCall& call) {
  with_floating(call.source.dtype, [&]<typename T>() {
    LINNET_DISPATCH(run_gemm_sweeps<T>)(pass, call);
  });
}

}  // namespace linnet::kernels
#endif
