#include <linnet/pooling.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/op_observer.h"
#include "core/internal/precision.h"
#include "core/internal/tape.h"
#include "core/internal/tensor_impl.h"
#include "ops/fusion/fusion.h"
#include "ops/internal/definitions.h"
#include "ops/internal/window.h"
#include "ops/kernels/packed/bytes.h"
#include "ops/kernels/pool/pooling.h"
#include "ops/kernels/tile/rows.h"
#include "ops/spatial/resampling.h"

namespace linnet {
namespace {

using kernels::PoolKind;

// A winning tap is stored as a float, which counts exactly up to here.
constexpr std::int64_t kMaxPoolTaps = 1 << 24;

Window pool_window(std::string_view op, const Tensor& input, Size2d kernel, Size2d stride,
                   const Padding& padding, bool ceil_mode) {
  check_floating(op, "input", input);
  check_rank(op, "input", input, 4);
  const Window window = make_window(op, {input.size(2), input.size(3)}, kernel,
                                    stride == Size2d(0) ? kernel : stride, padding, 1, ceil_mode);
  for (const WindowAxis& axis : {window.y, window.x}) {
    if (std::max(axis.pad, axis.pad_after) > axis.taps / 2) {
      fail("{}: padding {} is more than half of the {}x{} kernel", op, padding_sides(window),
           kernel.height, kernel.width);
    }
  }
  if (kernel.height * kernel.width > kMaxPoolTaps) {
    fail("{}: the {}x{} kernel has more than 2^24 cells", op, kernel.height, kernel.width);
  }
  return window;
}

template <typename Options>
Tensor pool_op(std::string_view name, const OpDef& def, PoolKind kind, const Tensor& input,
               Size2d kernel, const Options& options) {
  const Window window =
      pool_window(name, input, kernel, options.stride, options.padding, options.ceil_mode);
  std::vector<Attribute> attributes = window_attributes(window, options.padding.is_same);
  attributes.push_back({"kernel", Shape{kernel.height, kernel.width}});
  if (kind == PoolKind::Average) attributes.push_back({"count_include_pad", std::int64_t{0}});
  if (options.ceil_mode) attributes.push_back({"ceil_mode", std::int64_t{1}});
  Op op(name, def, {input}, attributes);
  const kernels::PoolGeometry geometry = {kind, input.size(0), window};
  const Tensor output = empty({input.size(0), input.size(1), window.y.output, window.x.output},
                              input.dtype(), Layout::ChannelsLast);
  const Tensor winners = kind == PoolKind::Max && op.needs_grad(0) ? empty_like(output) : Tensor();
  launch_on_rows(input, output, [=](const kernels::Prologue& rows, void* to) {
    kernels::pool_forward(geometry, rows, to, write_address(winners));
  });

  return op.finish(output, {input, winners},
                   [geometry, mixed = stores_bfloat16()](const BackwardContext& context) {
                     const Tensor& x = context.saved(0);
                     RowOutput gradient = RowOutput::for_input_gradient(
                         context, x.shape(), x.dtype(), pending_affine(x).get(), mixed);
                     kernels::pool_backward(geometry, as_rows(context.grad()).prologue(),
                                            read_address(context.saved(1)), gradient.epilogue());
                     return std::vector{gradient.finish()};
                   });
}

Blend adaptive_window(std::int64_t at, std::int64_t inputs, std::int64_t outputs) {
  const Range window = {at * inputs / outputs, ceil_div((at + 1) * inputs, outputs)};
  Blend blend;
  for (std::int64_t position = window.begin; position < window.end; ++position) {
    blend.push_back({position, 1 / static_cast<double>(window.size())});
  }
  return blend;
}

bool rounds_up(const Settings& settings) { return settings.number("ceil_mode", 0) != 0; }
bool counts_padding(const Settings& settings) {
  return settings.number("count_include_pad", 1) != 0;
}

Window pool_window_of(const Settings& settings, Size2d image) {
  return make_window("a pool", image, settings.pair("kernel"), settings.pair("stride", 1),
                     padding_of(settings), 1, rounds_up(settings));
}

Kernel pool_bytes(const NodeCall& call, PoolKind kind, const Window& window) {
  const NodeCall::Input& input = call.inputs[0];
  return kernels::pool_bytes_kernel({kind, input.shape[0], window}, input.shape[1],
                                    input.quant.value(), call.stage.quant.value());
}

Kernel pool_bytes(const NodeCall& call, PoolKind kind) {
  const Shape& in = call.inputs[0].shape;
  return pool_bytes(call, kind, pool_window_of(call.settings, {in[2], in[3]}));
}

/// A sum of the image's bytes has to fit.
Int8Rule int8_average(const NodeCall& call) {
  const Shape& in = call.inputs[0].shape;
  return in[2] * in[3] <= 1 << 23 ? Int8Rule::NewQuant : Int8Rule::None;
}

/// Runtimes disagree on ceil_mode, so the last window's overhang is written as more padding.
std::string pool_to_onnx(OnnxBuilder& onnx, const std::string& type) {
  const Settings& settings = onnx.settings();
  const bool padding_counts = type == "AveragePool" && counts_padding(settings);
  OnnxBuilder::Attributes attributes = onnx_window(onnx, settings.pair("kernel"));
  if (padding_counts) attributes["count_include_pad"] = std::int64_t{1};
  if (!rounds_up(settings)) return onnx.op(type, onnx.inputs(), attributes);

  const auto [y, x] = pool_window_of(settings, {onnx.input_size(0, 2), onnx.input_size(0, 3)});
  const auto overhang = [](const WindowAxis& axis) {
    return std::max<std::int64_t>(
        axis.position(axis.output - 1, axis.taps) - axis.input - axis.pad_after, 0);
  };
  attributes["pads"] = Shape{y.pad, x.pad, y.pad_after + overhang(y), x.pad_after + overhang(x)};
  std::string pooled = onnx.op(type, onnx.inputs(), attributes);
  // The overhang must not count as the padding does.
  for (const WindowAxis* axis : {&y, &x}) {
    if (!padding_counts || overhang(*axis) == 0) continue;
    const Tensor factors = ones(axis == &y ? Shape{y.output, 1} : Shape{x.output});
    factors[-1].fill_(static_cast<double>(axis->taps) /
                      static_cast<double>(axis->taps - overhang(*axis)));
    pooled = onnx.op("Mul", {pooled, onnx.constant(factors)});
  }
  return pooled;
}

const detail::SessionRules kMaxPoolRules = {
    .int8 = [](const NodeCall&) { return Int8Rule::KeepsQuant; },
    .on_bytes = [](const NodeCall& call) { return pool_bytes(call, PoolKind::Max); }};

const OpDef kMaxPoolOp = {
    "max_pool",
    1,
    [](const Tensors& in, const Settings& settings) {
      return max_pool2d(in[0], settings.pair("kernel"),
                        {settings.pair("stride", 1), padding_of(settings), rounds_up(settings)});
    },
    nullptr,
    [](OnnxBuilder& onnx) { return pool_to_onnx(onnx, "MaxPool"); },
    &kMaxPoolRules};

const detail::SessionRules kAvgPoolRules = {
    .int8 = int8_average, .on_bytes = [](const NodeCall& call) {
      return pool_bytes(
          call, counts_padding(call.settings) ? PoolKind::AverageWithPadding : PoolKind::Average);
    }};

const OpDef kAvgPoolOp = {"avg_pool",
                          1,
                          [](const Tensors& in, const Settings& settings) {
                            return avg_pool2d(in[0], settings.pair("kernel"),
                                              {settings.pair("stride", 1), padding_of(settings),
                                               rounds_up(settings), counts_padding(settings)});
                          },
                          nullptr,
                          [](OnnxBuilder& onnx) { return pool_to_onnx(onnx, "AveragePool"); },
                          &kAvgPoolRules};

const detail::SessionRules kGlobalPoolRules = {
    .int8 = int8_average, .on_bytes = [](const NodeCall& call) {
      const Shape& in = call.inputs[0].shape;
      return pool_bytes(call, PoolKind::Average, {{in[2], 1, in[2]}, {in[3], 1, in[3]}});
    }};

const OpDef kGlobalPoolOp = {"global_avg_pool",
                             1,
                             of_one<global_avg_pool>,
                             nullptr,
                             [](OnnxBuilder& onnx) {
                               return onnx.op("Flatten",
                                              {onnx.op("GlobalAveragePool", onnx.inputs())});
                             },
                             &kGlobalPoolRules};

const OpDef kAdaptivePoolOp = {
    "adaptive_avg_pool2d", 1,
    [](const Tensors& in, const Settings& settings) {
      return adaptive_avg_pool2d(in[0], settings.pair("size"));
    },
    nullptr, [](OnnxBuilder& onnx) { return resampling_to_onnx(onnx, adaptive_window); }};

}  // namespace

Tensor max_pool2d(const Tensor& input, Size2d kernel, const MaxPool2dOptions& options) {
  return pool_op("max_pool2d", kMaxPoolOp, PoolKind::Max, input, kernel, options);
}

Tensor avg_pool2d(const Tensor& input, Size2d kernel, const AvgPool2dOptions& options) {
  return pool_op("avg_pool2d", kAvgPoolOp,
                 options.count_include_pad ? PoolKind::AverageWithPadding : PoolKind::Average,
                 input, kernel, options);
}

Tensor adaptive_avg_pool2d(const Tensor& input, Size2d size) {
  if (OpObserver::is_watching() && size == 1) {  // A global pool has an int8 form.
    return unsqueeze(unsqueeze(global_avg_pool(input), 2), 3);
  }
  return resample_op(kAdaptivePoolOp, input, size, adaptive_window);
}

Tensor global_avg_pool(const Tensor& input) {
  check_floating("global_avg_pool", "input", input);
  check_rank("global_avg_pool", "input", input, 4);
  const std::int64_t pixels = input.size(2) * input.size(3);
  if (pixels == 0) fail("global_avg_pool: input {} has no pixels to average", input.shape());
  Op op(kGlobalPoolOp, {input});
  const double scale = 1 / static_cast<double>(pixels);
  const Tensor output = empty({input.size(0), input.size(1)}, input.dtype());
  launch_on_rows(input, output,
                 [=, images = input.size(0)](const kernels::Prologue& rows, void* to) {
                   kernels::sum_images({images, pixels}, rows, nullptr, scale, to);
                 });

  return op.finish(
      output, {},
      [=, shape = input.shape(), pending = pending_affine(input) ? input.detach() : Tensor(),
       mixed = stores_bfloat16()](const BackwardContext& context) {
        const Tensor each = context.grad().clone().mul_(scale).contiguous();
        // A write since the forward has materialised it.
        const auto affine = pending.defined() ? pending_affine(pending) : nullptr;
        if (!affine) return std::vector{strided_view(each, shape, {shape[1], 1, 0, 0})};
        RowOutput gradient =
            RowOutput::for_input_gradient(context, shape, each.dtype(), affine.get(), mixed);
        kernels::spread_images({shape[0], pixels}, each.dtype(), read_address(each),
                               gradient.epilogue());
        return std::vector{gradient.finish()};
      });
}

const OpList kPoolingOps = {&kMaxPoolOp, &kAvgPoolOp, &kGlobalPoolOp, &kAdaptivePoolOp};

}  // namespace linnet
