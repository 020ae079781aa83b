// The input gradient as a product and a col2im, tile by tile. A transposed pass is usually faster,
// but not when its windows are mostly padding or the input has too few channels to fill a vector.
#include "core/internal/dispatch.h"
#include "ops/kernels/conv/conv.h"
#include "ops/kernels/conv/packed_weight.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/conv/col2im.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/conv/lowering-inl.h"
#include "ops/kernels/gemm/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// A worker owns some lines of the input gradient, counted over all images, and adds to no others.
/// Windows that straddle two workers' lines are computed by both.
template <typename T>
class Col2imWorker {
 public:
  Col2imWorker(const ConvPass& forward, const ConvCall& call, const PackedWeight<T>& packed,
               int worker)
      : phase_(forward.phases[0]),
        packed_(packed),
        channels_(forward.source_channels),
        lines_(forward.partition.share(forward.batch * phase_.y.input, worker)),
        gradient_pitch_(tile_pitch<T>(packed.layout().sources)),
        pitch_(tile_pitch<T>(packed.layout().targets)),
        gradient_(call.source, idle_),
        writer_(*call.epilogue, worker, idle_),
        scratch_(phase_.tile_rows * (gradient_pitch_ + pitch_)) {}

  void run() {
    if (lines_.size() == 0) return;
    const Range owned = {lines_.begin * phase_.x.input, lines_.end * phase_.x.input};
    std::fill(writer_.row(owned.begin), writer_.row(owned.end), T{0});
    const std::int64_t end = first_row_reaching(lines_.end - 1, 0, 1);
    for (std::int64_t row = first_row_reaching(lines_.begin, phase_.y.taps - 1, 0); row < end;
         row += phase_.tile_rows) {
      add_tile({row, std::min(end, row + phase_.tile_rows)});
    }
    for (std::int64_t row = owned.begin; row < owned.end; row += phase_.tile_rows) {
      writer_.store({row, std::min(phase_.tile_rows, owned.end - row)},
                    {writer_.row(row), channels_});
    }
  }

 private:
  /// In the image that holds `line`, the first output row whose `tap` is at least `past` below it.
  std::int64_t first_row_reaching(std::int64_t line, std::int64_t tap, std::int64_t past) const {
    const PhaseAxis& y = phase_.y;
    return (line / y.input * y.output + y.first_reaching(line % y.input + past, tap)) *
           phase_.x.output;
  }

  void add_tile(Range rows) {
    const PackedLayout& layout = packed_.layout();
    T* const columns = scratch_.data() + phase_.tile_rows * gradient_pitch_;
    for (std::int64_t group = 0; group < layout.groups; ++group) {
      const Tile<T> tile = gradient_.view({rows.begin, rows.size()},
                                          {group * layout.sources, (group + 1) * layout.sources},
                                          scratch_.data(), gradient_pitch_);
      gemm<T>(
          {rows.size(), layout.targets, layout.sources}, {tile.data, tile.pitch, 1},
          {packed_.weight() + group * layout.group_size(), layout.panel_width, layout.panel_size()},
          {columns, pitch_, layout.panel_width}, false, idle_);
      for_each_segment(phase_, rows, [&](const Segment& segment) {
        add_segment(segment, columns + segment.tile_row * pitch_, group);
      });
    }
  }

  void add_segment(const Segment& segment, const T* columns, std::int64_t group) const {
    const PhaseAxis& y = phase_.y;
    const PhaseAxis& x = phase_.x;
    const std::int64_t width = channels_ / packed_.layout().groups;
    const bool adjacent = x.dilation == 1 && width == channels_;
    for (std::int64_t tap_y = 0; tap_y < y.taps; ++tap_y) {
      const std::int64_t at = y.position(segment.line, tap_y);
      const std::int64_t line = segment.image * y.input + at;
      if (at < 0 || at >= y.input || line < lines_.begin || line >= lines_.end) continue;
      const T* patch = columns + tap_y * x.taps * width;
      for (std::int64_t column = segment.columns.begin; column < segment.columns.end;
           ++column, patch += pitch_) {
        for (std::int64_t tap = 0; tap < x.taps; ++tap) {
          const std::int64_t pixel = x.position(column, tap);
          if (pixel < 0 || pixel >= x.input) continue;
          const std::int64_t run = adjacent ? std::min(x.taps - tap, x.input - pixel) : 1;
          add_run(patch + tap * width, writer_.row(line * x.input + pixel) + group * width,
                  run * width);
          tap += run - 1;
        }
      }
    }
  }

  static HWY_INLINE void add_run(const T* from, T* to, std::int64_t count) {
    for (std::int64_t i = 0; i < count; i += kLanes<T>) {
      const FirstLanes<T> lanes(count - i);
      lanes.store(hn::Add(lanes.load(to + i), lanes.load(from + i)), to + i);
    }
  }

  const ConvPhase& phase_;
  const PackedWeight<T>& packed_;
  std::int64_t channels_;
  Range lines_;
  std::int64_t gradient_pitch_;
  std::int64_t pitch_;
  Prefetcher idle_;
  Reader<T> gradient_;
  Writer<T> writer_;
  Scratch<T> scratch_;  // A tile of the output's gradient, then its columns.
};

template <typename T>
void run_col2im(const ConvPass& forward, const ConvCall& call) {
  const std::int64_t depth = forward.phases[0].taps() * forward.source_channels / forward.groups;
  const ConvPhase one_tap;
  const PackedWeight<T> packed({one_tap, forward.groups, forward.target_channels / forward.groups,
                                depth, panel_width<T>(depth)},
                               call, 0);
  run_workers(forward.partition.workers(),
              [&](int worker) { Col2imWorker<T>(forward, call, packed, worker).run(); });
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void convolve_by_col2im(const ConvPass& forward, const ConvCall& call) {
  with_floating(call.source.dtype, [&]<typename T>() {
    LINNET_DISPATCH(run_col2im<T>)(forward, call);
  });
}

}  // namespace linnet::kernels
#endif
