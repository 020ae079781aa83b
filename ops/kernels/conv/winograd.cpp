// Winograd's algorithm: blocks of outputs, from one matrix product for each point of a transform.
#include "core/internal/dispatch.h"
#include "core/internal/precision.h"
#include "ops/kernels/conv/conv.h"
#include "ops/kernels/conv/packed_weight.h"
#include "ops/kernels/link/backward_only.h"
#include "ops/kernels/link/int16_only.h"
#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/conv/winograd.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/conv/winograd_worker-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Whether 4x4 blocks beat 2x2. Their transformed weight is over twice as large, which takes many
/// blocks to repay, and they overhang a small image.
inline bool prefers_large_blocks(const PackedLayout& layout, std::int64_t batch) {
  const auto blocks = [&](std::int64_t side) {
    return batch * ceil_div(layout.phase.y.output, side) * ceil_div(layout.phase.x.output, side);
  };
  const std::int64_t channels = std::min(layout.sources, layout.targets);
  return channels >= 32 && blocks(4) >= std::max<std::int64_t>(channels, 160) &&
         36 * blocks(4) <= 13 * blocks(2);
}

/// Calls `visit(offset in a packed weight's first tap, offset in a point's matrix, count)`.
template <typename Visit>
void for_each_weight_run(const PackedLayout& layout, const Visit& visit) {
  constexpr std::int64_t kSources = 16;
  const std::int64_t width = layout.panel_width;
  const std::int64_t runs = ceil_div(layout.sources, kSources);  // In each panel.
  parallel_for(ceil_div(layout.targets, width) * runs, kElementGrain / (16 * kSources * width),
               [&](Range some) {
                 for (std::int64_t run = some.begin; run < some.end; ++run) {
                   const std::int64_t source = run % runs * kSources;
                   visit(run / runs * layout.panel_size() + source * width,
                         (run / runs * layout.sources + source) * width,
                         std::min(kSources, layout.sources - source) * width);
                 }
               });
}

template <int kBlock, typename T>
PointMatrices<T> transform_weight(const PackedWeight<T>& packed) {
  const PackedLayout& layout = packed.layout();
  const std::int64_t tap = layout.sources * layout.panel_width;
  PointMatrices<T> weight(kBlock + 2, layout.size() / 9);
  for_each_weight_run(layout, [&](std::int64_t taps, std::int64_t points, std::int64_t count) {
    transform_squares<3, kBlock + 2, Transforms<T, kBlock>::weight, T>(
        {packed.weight() + taps, 3 * tap, tap}, weight.square(points), count);
  });
  return weight;
}

/// A session's layer, whose weight is transformed once.
class PackedWinograd {
 public:
  explicit PackedWinograd(const Layer& layer)
      : phase_{{layer.window.y}, {layer.window.x}},
        layout_{phase_, 1, layer.in_channels, layer.out_channels,
                panel_width<float>(layer.out_channels)},
        images_(layer.images),
        activation_(layer.stage.activation),
        bias_(layer.bias.to_vector<float>()),
        weight_(transformed(layer.weight_values())) {}

  void run(const Band& band) const { weight_.side() == 6 ? run<4>(band) : run<2>(band); }

 private:
  template <int kBlock>
  void run(const Band& band) const {
    Epilogue epilogue = {band.output, layout_.targets, bias_.data()};
    const ConvCall call = {.source = {.channels = layout_.sources, .values = band.input},
                           .steps = {},
                           .epilogue = &epilogue};
    WinogradWorker<float, kBlock>(call, layout_, images_, {{band.parts}}, band.part, activation_)
        .run(LaneWeight<float>(weight_.as_weights(layout_)), nullptr);
  }

  PointMatrices<float> transformed(const std::vector<float>& weight) const {
    Epilogue wanted;
    const std::int64_t sources = layout_.sources;
    const ConvCall call = {{}, {0, 1, 9 * sources, 3 * sources, sources}, weight.data(), &wanted};
    const PackedWeight<float> packed(layout_, call, 1);
    return prefers_large_blocks(layout_, images_) ? transform_weight<4>(packed)
                                                  : transform_weight<2>(packed);
  }

  ConvPhase phase_;
  PackedLayout layout_;
  std::int64_t images_;
  Activation activation_;
  std::vector<float> bias_;
  PointMatrices<float> weight_;
};

BandKernel plan_winograd(const Layer& layer) {
  const auto winograd = std::make_shared<const PackedWinograd>(layer);
  return {[winograd](const Band& band) { winograd->run(band); }, 0, "winograd"};
}

/// Adds up the workers' gradients at each point, and writes them to the call's as taps.
template <typename T>
void finish_weight_gradient(const std::vector<PointMatrices<T>>& gradients,
                            const PackedWeight<T>& packed) {
  const PackedLayout& layout = packed.layout();
  const std::int64_t tap = layout.sources * layout.panel_width;
  const std::int64_t side = gradients[0].side();
  const auto to_taps = side == 4 ? transform_squares<4, 3, Transforms<T, 2>::weight_transposed, T>
                                 : transform_squares<6, 3, Transforms<T, 4>::weight_transposed, T>;
  for_each_weight_run(layout, [&](std::int64_t taps, std::int64_t points, std::int64_t count) {
    for (std::size_t part = 1; part < gradients.size(); ++part) {
      for (int point = 0; point < side * side; ++point) {
        T* const total = gradients[0].matrix(point) + points;
        const T* const more = gradients[part].matrix(point) + points;
        for (std::int64_t i = 0; i < count; ++i) total[i] += more[i];
      }
    }
    to_taps(gradients[0].const_square(points), {packed.gradient(0) + taps, 3 * tap, tap}, count);
  });
  packed.unpack_gradient();
}

template <typename T, int kBlock, typename Operand>
void run_blocks(const ConvPass& pass, const ConvCall& call, const PackedLayout& layout) {
  constexpr int kSide = kBlock + 2;
  const PackedWeight<T> packed(layout, call, 1);
  const PointMatrices<T> points =
      call.epilogue != nullptr ? transform_weight<kBlock>(packed) : PointMatrices<T>(kSide, 0);
  const LaneWeight<Operand> weight(points.as_weights(layout));
  const std::int64_t blocks = pass.batch * ceil_div(layout.phase.y.output, kBlock) *
                              ceil_div(layout.phase.x.output, kBlock);
  const WorkSplit split =
      split_work(pass.partition, blocks, ceil_div(layout.targets, layout.panel_width),
                 layout.panel_width, call.weight_gradient != nullptr);
  std::vector<PointMatrices<T>> gradients;
  for (int part = 0; call.weight_gradient != nullptr && part < split.rows.workers(); ++part) {
    gradients.emplace_back(kSide, layout.size() / 9);
  }
  run_workers(split.workers(), [&](int worker) {
    WinogradWorker<T, kBlock, Operand>(call, layout, pass.batch, split, worker)
        .run(weight, gradients.empty() ? nullptr : &gradients[split.row_part(worker)]);
  });
  if (!gradients.empty()) backward_only<&finish_weight_gradient<T>>()(gradients, packed);
}

template <typename T, typename Operand>
void run_operands(const ConvPass& pass, const ConvCall& call) {
  const PackedLayout layout = {pass.phases[0], 1, pass.source_channels, pass.target_channels,
                               in_whole_strips<T>(panel_width<Operand>(pass.target_channels))};
  if (prefers_large_blocks(layout, pass.batch))
    return run_blocks<T, 4, Operand>(pass, call, layout);
  run_blocks<T, 2, Operand>(pass, call, layout);
}

template <typename T>
void run_int16_winograd(const ConvPass& pass, const ConvCall& call) {
  run_operands<T, Int16Pair>(pass, call);
}

template <typename T>
void run_winograd(const ConvPass& pass, const ConvCall& call) {
  if constexpr (LINNET_HAS_INT16 && std::is_same_v<T, float>) {
    if (pass.precision == Precision::Int16 && has_int16_products())
      return int16_only<&run_int16_winograd<T>>()(pass, call);
  }
  run_operands<T, T>(pass, call);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

BandKernel winograd_kernel(const Layer& layer) { return LINNET_DISPATCH(plan_winograd)(layer); }

void convolve_winograd(const ConvPass& pass, const ConvCall& call) {
  with_floating(call.source.dtype, [&]<typename T>() {
    LINNET_DISPATCH(run_winograd<T>)(pass, call);
  });
}

void link_winograd_backward() {
  LINNET_LINK_BACKWARD(transform_partner);
  LINNET_LINK_BACKWARD(finish_weight_gradient);
}

void link_winograd_int16() { LINNET_LINK_INT16(run_int16_winograd<float>); }

}  // namespace linnet::kernels
#endif
