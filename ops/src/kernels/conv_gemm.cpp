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

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// One worker's share of one sweep.
template <typename T>
class GemmSweep {
 public:
  GemmSweep(const ConvPass& pass, const ConvCall& call, const PackedWeight<T>& packed, int worker)
      : pass_(pass),
        layout_(packed.layout()),
        sweep_(layout_.sweep),
        weight_(packed.weight()),
        gradient_(call.weight_gradient != nullptr && layout_.depth() > 0 ? packed.gradient(worker)
                                                                         : nullptr),
        rows_(share(pass.batch * sweep_.pixels(), worker, pass.workers)),
        scattered_(sweep_.y.target_step > 1 || sweep_.x.target_step > 1),
        pitch_(tile_pitch<T>(pass.target_channels + (pass.groups > 1 ? kLanes<T> : 0))),
        source_(call.source, prefetcher_),
        partner_(call.partner, prefetcher_),
        lowerer_(sweep_, source_, layout_.sources),
        partner_tile_(gradient_ != nullptr ? sweep_.tile_rows * pitch_ : 0),
        product_tile_(call.sink != nullptr ? sweep_.tile_rows * pitch_ : 0) {
    if (call.sink != nullptr) writer_.emplace(*call.sink, worker, prefetcher_);
    if (gradient_ == nullptr) return;
    if (rows_.size() == 0) packed.clear_gradient(worker);
    // The product reads the spare columns too, and must not meet denormals there.
    for (std::int64_t row = 0; row < sweep_.tile_rows; ++row) {
      T* const line = partner_tile_.data() + row * pitch_;
      std::fill(line + pass.target_channels, line + pitch_, T{0});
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
    prefetcher_.spread_over(rows_now * products * vectors * layout_.depth());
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
    const bool direct = writer_ && !scattered_;
    T* const product = direct ? writer_->row(tile.begin) : product_tile_.data();
    const std::int64_t product_pitch = direct ? pass_.target_channels : pitch_;
    const std::int64_t width = layout_.panel_width;

    for (std::int64_t group = 0; group < pass_.groups; ++group) {
      const Tile<T> windows = lowerer_.lower(tile, group);
      const std::int64_t column = group * layout_.targets;
      const std::int64_t packed = group * layout_.group_size();
      if (gradient_ != nullptr) {
        gemm<T>({layout_.depth(), layout_.targets, tile.size()}, {windows.data, 1, windows.pitch},
                {partner_tile_.data() + column, pitch_, width},
                {gradient_ + packed, width, layout_.panel_size()}, tile.begin > rows_.begin,
                prefetcher_);
      }
      if (writer_) {
        gemm<T>({tile.size(), layout_.targets, layout_.depth()}, {windows.data, windows.pitch, 1},
                {weight_ + packed, width, layout_.panel_size()},
                {product + column, product_pitch, width}, false, prefetcher_);
      }
    }
    if (!writer_) return;
    for_each_target_run(tile, [&](Rows rows, std::int64_t at) {
      writer_->store(rows, {product + at * product_pitch, product_pitch});
    });
  }

  const ConvPass& pass_;
  const PackedLayout& layout_;
  const Sweep& sweep_;
  const T* weight_;
  T* gradient_;
  Range rows_;
  bool scattered_;  // Whether the sweep is one of several phases that interleave in the target.
  std::int64_t pitch_;
  Prefetcher prefetcher_;
  Reader<T> source_;
  Reader<T> partner_;
  std::optional<Writer<T>> writer_;
  Lowerer<T> lowerer_;
  Scratch<T> partner_tile_;
  Scratch<T> product_tile_;
};

template <typename T>
void run_gemm_sweeps(const ConvPass& pass, const ConvCall& call) {
  const std::int64_t targets = pass.target_channels / pass.groups;
  for (const Sweep& sweep : pass.sweeps) {
    const PackedWeight<T> packed(
        {sweep, pass.groups, pass.source_channels / pass.groups, targets, panel_width<T>(targets)},
        call, pass.workers);
    run_workers(pass.workers, [&](int worker) { GemmSweep<T>(pass, call, packed, worker).run(); });
    packed.unpack_gradient();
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
