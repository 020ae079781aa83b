// The pointwise, flattened and im2col algorithms, which differ only in how they lower a tile.
#include <optional>

#include "core/internal/dispatch.h"
#include "core/internal/precision.h"
#include "ops/kernels/conv/conv.h"
#include "ops/kernels/conv/packed_weight.h"
#include "ops/kernels/link/int16_only.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/conv/gemm.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/conv/lowering-inl.h"
#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/gemm/operands-inl.h"
#include "ops/kernels/tile/centred_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// One worker's share of one phase. It multiplies values of type `Operand`, and sums in T.
template <typename T, typename Operand>
class GemmWorker {
 public:
  using Lane = LaneOf<Operand>;
  using Staged = StagedOf<Operand>;

  GemmWorker(const ConvPass& pass, const ConvCall& call, const PackedWeight<T>& packed,
             const LaneWeight<Operand>& weight, WorkSplit split, int worker)
      : pass_(pass),
        layout_(packed.layout()),
        phase_(layout_.phase),
        weight_(weight),
        term_(call.partner_term),
        gradient_(call.weight_gradient != nullptr && layout_.depth() > 0
                      ? packed.gradient(split.row_part(worker))
                      : nullptr),
        rows_(split.rows.share(pass.batch * phase_.pixels(), split.row_part(worker))),
        tile_rows_(std::clamp<std::int64_t>(rows_.size(), 1, phase_.tile_rows)),
        columns_(layout_.columns_of(split, worker)),
        scattered_(phase_.y.target_step > 1 || phase_.x.target_step > 1),
        pitch_(tile_pitch<Staged>(layout_.panel_width)),
        product_pitch_(tile_pitch<T>(layout_.panel_width)),
        source_(call.source, prefetcher_),
        partner_(call.partner, prefetcher_),
        lowerer_(phase_, source_, layout_.sources, tile_rows_),
        partner_tile_(gradient_ != nullptr ? tile_rows_ * pitch_ : 0),
        product_tile_(call.epilogue != nullptr ? tile_rows_ * product_pitch_ : 0),
        window_lanes_(call.epilogue != nullptr ? tile_rows_ : 0, layout_.depth()),
        transposed_windows_(gradient_ != nullptr ? tile_rows_ : 0, layout_.depth()),
        partner_lanes_(gradient_ != nullptr ? tile_rows_ : 0, layout_.panel_width) {
    if (call.epilogue != nullptr)
      writer_.emplace(*call.epilogue, worker, prefetcher_, pass.groups == 1 ? columns_ : Range());
    if (term_) centred_.emplace(call.partner, tile_rows_, prefetcher_);
    if (gradient_ == nullptr) return;
    // The product reads the spare columns too, and must not meet denormals there.
    std::fill_n(partner_tile_.data(), tile_rows_ * pitch_, Staged{0});
    if (rows_.size() > 0) return;
    for (std::int64_t group = 0; group < pass.groups; ++group) {
      std::fill(gradient_panel(group, columns_.begin),
                gradient_panel(group, round_up(columns_.end, layout_.panel_width)), T{0});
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
    std::int64_t end = rows_.end;
    if (phase_.lowering == Lowering::Overlapping) {
      end = std::min(end, (row / phase_.pixels() + 1) * phase_.pixels());
    }
    if (end - row <= phase_.tile_rows) return {row, end};
    // Even tiles, so that no worker ends on a sliver.
    const std::int64_t even = ceil_div(end - row, ceil_div(end - row, phase_.tile_rows));
    return {row, row + round_up(even, phase_.tile_row_unit)};
  }

  void prefetch(Range next, std::int64_t rows_now) {
    prefetcher_.clear();
    source_.prefetch(lowerer_.new_source_rows(next, pass_.batch));
    if (!scattered_ && columns_.size() == layout_.targets) {
      if (gradient_ != nullptr || term_) partner_.prefetch(next);
      if (writer_) writer_->prefetch(next);
    }
    const std::int64_t vectors = pass_.groups * ceil_div(columns_.size(), kLanes<T>);
    const std::int64_t products = (gradient_ != nullptr ? 1 : 0) + (writer_ ? 1 : 0);
    prefetcher_.spread_over(rows_now * products * vectors * depth_in_lanes());
  }

  /// Calls `visit(rows of the target, first row in the tile)` for each evenly spaced run.
  template <typename Visit>
  void for_each_target_run(Range tile, const Visit& visit) const {
    if (!scattered_) return visit(Rows{tile.begin, tile.size()}, 0);
    const PhaseAxis& y = phase_.y;
    const PhaseAxis& x = phase_.x;
    for_each_segment(phase_, tile, [&](const Segment& segment) {
      const std::int64_t line =
          segment.image * y.targets + y.first_target + segment.line * y.target_step;
      visit(Rows{line * x.targets + x.first_target + segment.columns.begin * x.target_step,
                 segment.columns.size(), x.target_step},
            segment.tile_row);
    });
  }

  /// Null if the partner has not been loaded, or has been rounded or centred.
  Tile<T> partner_at(std::int64_t row) const {
    if constexpr (std::is_same_v<T, Staged>) {
      if (gradient_ != nullptr && !term_) return {partner_tile_.data() + row * pitch_, pitch_};
    }
    return {};
  }

  T* gradient_panel(std::int64_t group, std::int64_t column) const {
    return gradient_ + group * layout_.group_size() + column * layout_.depth();
  }

  /// A panel's partner and product are loaded, used and stored while they are in the L1 cache.
  void run_tile(Range tile) {
    const std::int64_t width = layout_.panel_width;
    if (term_) centred_partner_ = centred_->load(tile, static_cast<const T*>(term_->centre));
    for (std::int64_t group = 0; group < pass_.groups; ++group) {
      const Tile<Staged> windows = lowerer_.lower(tile, group);
      const Strided<Lane> along =
          writer_ ? window_lanes_.of(windows, tile.size(), weight_, group) : Strided<Lane>();
      const Strided<Lane> down = gradient_ != nullptr
                                     ? transposed_windows_.of(windows, tile.size(), layout_.depth())
                                     : Strided<Lane>();
      for (std::int64_t column = columns_.begin; column < columns_.end; column += width) {
        const std::int64_t first = group * layout_.targets + column;
        const Range channels = {first, first + std::min(width, columns_.end - column)};
        if (gradient_ != nullptr)
          add_weight_gradient(tile, channels, down, gradient_panel(group, column));
        if (writer_) multiply(tile, channels, along, weight_.panels(group, column));
      }
    }
    if (writer_) writer_->commit(tile.size());
  }

  Tile<Staged> load_partner(Range tile, Range channels) {
    if constexpr (std::is_same_v<T, Staged>) {
      if (term_) return {centred_partner_.data + channels.begin, centred_partner_.pitch};
    }
    for_each_target_run(tile, [&](const Rows& rows, std::int64_t at) {
      partner_.load(rows, channels, partner_tile_.data() + at * pitch_, pitch_);
    });
    return {partner_tile_.data(), pitch_};
  }

  void add_weight_gradient(Range tile, Range channels, Strided<Lane> windows, T* panel) {
    const Panels<const Lane> partner =
        partner_lanes_.of(load_partner(tile, channels), tile.size(), channels.size());
    gemm<Lane>({layout_.depth(), channels.size(), ceil_div(tile.size(), kPerLane<Operand>)},
               windows, partner, {panel, layout_.panel_width, 0}, tile.begin > rows_.begin,
               prefetcher_);
  }

  void multiply(Range tile, Range channels, const Strided<Lane>& windows,
                const Panels<const Lane>& panel) {
    const bool direct = !scattered_ && writer_->has_rows();
    const std::int64_t pitch = direct ? pass_.target_channels : product_pitch_;
    T* const product = direct ? writer_->row(tile.begin) + channels.begin : product_tile_.data();
    gemm<Lane>({tile.size(), channels.size(), depth_in_lanes()}, windows, panel,
               {product, pitch, 0}, false, prefetcher_);
    if (term_) {
      gemm<T>({tile.size(), channels.size(), layout_.targets + 1},
              {centred_partner_.data, centred_partner_.pitch, 1},
              {static_cast<const T*>(term_->weight) + channels.begin, term_->pitch, 0},
              {product, pitch, 0}, true, prefetcher_);
    }
    for_each_target_run(tile, [&](const Rows& rows, std::int64_t at) {
      writer_->store_channels(rows, channels, {product + at * pitch, pitch}, {partner_at(at)});
    });
  }

  const ConvPass& pass_;
  const PackedLayout& layout_;
  const ConvPhase& phase_;
  const LaneWeight<Operand>& weight_;
  const std::optional<PartnerTerm>& term_;
  T* gradient_;
  Range rows_;
  std::int64_t tile_rows_;  // At most.
  Range columns_;           // The columns that it computes in each group.
  bool scattered_;          // Whether it is one of several phases that interleave in the target.
  std::int64_t pitch_;      // The partner's row pitch.
  std::int64_t product_pitch_;
  Prefetcher prefetcher_;
  Reader<T> source_;
  Reader<T> partner_;
  std::optional<Writer<T>> writer_;
  Lowerer<Staged, T> lowerer_;
  Scratch<Staged> partner_tile_;
  Scratch<T> product_tile_;
  LaneRows<Operand> window_lanes_;
  TransposedTile<Operand> transposed_windows_;
  LaneTile<Operand> partner_lanes_;
  std::optional<CentredTile<T>> centred_;  // For the term.
  Tile<T> centred_partner_ = {};
};

template <typename T, typename Operand>
void run_phase(const ConvPass& pass, const ConvCall& call, const ConvPhase& phase) {
  const std::int64_t targets = pass.target_channels / pass.groups;
  const std::int64_t width = panel_width<LaneOf<Operand>>(targets);
  // All phases split the work alike, since a worker's statistics go on from one to the next.
  const WorkSplit split = split_work(pass.partition, pass.batch * pass.phases[0].pixels(),
                                     pass.groups == 1 ? ceil_div(targets, width) : 1, width,
                                     call.weight_gradient != nullptr);
  const PackedWeight<T> packed(
      {phase, pass.groups, pass.source_channels / pass.groups, targets, width}, call,
      split.rows.workers());
  const LaneWeight<Operand> weight({packed.weight(), call.epilogue != nullptr ? pass.groups : 0,
                                    packed.layout().group_size(), packed.layout().depth(), targets,
                                    width});
  run_workers(split.workers(), [&](int worker) {
    GemmWorker<T, Operand>(pass, call, packed, weight, split, worker).run();
  });
  packed.unpack_gradient();
}

template <typename T>
void run_int16_phase(const ConvPass& pass, const ConvCall& call, const ConvPhase& phase) {
  run_phase<T, Int16Pair>(pass, call, phase);
}

template <typename T>
void run_gemm_phases(const ConvPass& pass, const ConvCall& call) {
  // The product has time to prefetch its output, and streaming stores would stall it.
  if (call.epilogue != nullptr) call.epilogue->streams = false;
  for (const ConvPhase& phase : pass.phases) {
    if constexpr (LINNET_HAS_AVX512 && std::is_same_v<T, float>) {
      // Rows that are multiplied where they lie have to be whole pairs.
      const bool in_pairs =
          phase.lowering == Lowering::Patches || pass.source_channels / pass.groups % 2 == 0;
      if (pass.precision == Precision::BFloat16 && kCpuHasBFloat16 && in_pairs) {
        run_phase<T, BFloat16>(pass, call, phase);
        continue;
      }
    }
    if constexpr (LINNET_HAS_INT16 && std::is_same_v<T, float>) {
      if (pass.precision == Precision::Int16 && has_int16_products() && !call.partner_term) {
        int16_only<&run_int16_phase<T>>()(pass, call, phase);
        continue;
      }
    }
    run_phase<T, T>(pass, call, phase);
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void convolve_by_gemm(const ConvPass& pass, const ConvCall& call) {
  with_floating(call.source.dtype, [&]<typename T>() {
    LINNET_DISPATCH(run_gemm_phases<T>)(pass, call);
  });
}

void link_gemm_int16() { LINNET_LINK_INT16(run_int16_phase<float>); }

}  // namespace linnet::kernels
#endif
