#include <linnet/mixed_precision.h>
#include <linnet/pooling.h>

#include <algorithm>

#include "core/src/check.h"
#include "core/src/tape.h"
#include "core/src/tensor_impl.h"
#include "ops/src/fusion.h"
#include "ops/src/kernels/pooling.h"
#include "ops/src/kernels/rows.h"
#include "ops/src/resampling.h"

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

Tensor pool_op(std::string_view name, PoolKind kind, const Tensor& input, const Window& window) {
  std::vector<Attribute> attributes = window_attributes(window);
  attributes.push_back({"kernel", Shape{window.y.taps, window.x.taps}});
  if (kind == PoolKind::Average) attributes.push_back({"count_include_pad", std::int64_t{0}});
  Op op(name, {input}, attributes);
  const kernels::PoolGeometry geometry = {kind, input.size(0), window};
  const Tensor output = empty({input.size(0), input.size(1), window.y.output, window.x.output},
                              input.dtype(), Layout::ChannelsLast);
  const Tensor winners = kind == PoolKind::Max && op.needs_grad(0) ? empty_like(output) : Tensor();
  kernels::pool_forward(geometry, as_rows(input).source(), write_address(output),
                        write_address(winners));

  return op.finish(output, {input, winners},
                   [geometry, mixed = mixed_precision_enabled()](const BackwardContext& context) {
                     const Tensor& x = context.saved(0);
                     RowOutput gradient(x.shape(), x.dtype(),
                                        mixed && is_whole_gradient(context, 0));
                     gradient.fuse_backward(context, x);
                     kernels::pool_backward(geometry, as_rows(context.grad()).source(),
                                            read_address(context.saved(1)), gradient.sink());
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

}  // namespace

Tensor max_pool2d(const Tensor& input, Size2d kernel, const MaxPool2dOptions& options) {
  return pool_op(
      "max_pool2d", PoolKind::Max, input,
      pool_window("max_pool2d", input, kernel, options.stride, options.padding, options.ceil_mode));
}

Tensor avg_pool2d(const Tensor& input, Size2d kernel, const AvgPool2dOptions& options) {
  return pool_op(
      "avg_pool2d", options.count_include_pad ? PoolKind::AverageWithPadding : PoolKind::Average,
      input,
      pool_window("avg_pool2d", input, kernel, options.stride, options.padding, options.ceil_mode));
}

Tensor adaptive_avg_pool2d(const Tensor& input, Size2d size) {
  return resample_op("adaptive_avg_pool2d", input, size, adaptive_window);
}

Tensor global_avg_pool(const Tensor& input) {
  check_floating("global_avg_pool", "input", input);
  check_rank("global_avg_pool", "input", input, 4);
  const std::int64_t pixels = input.size(2) * input.size(3);
  if (pixels == 0) fail("global_avg_pool: input {} has no pixels to average", input.shape());
  Op op("global_avg_pool", {input});
  const double scale = 1 / static_cast<double>(pixels);
  const Tensor output = empty({input.size(0), input.size(1)}, input.dtype());
  kernels::sum_images({input.size(0), pixels}, as_rows(input).source(), nullptr, scale,
                      write_address(output));

  return op.finish(output, {}, [shape = input.shape(), scale](const BackwardContext& context) {
    const Tensor each = context.grad().clone().mul_(scale).contiguous();
    return std::vector{strided_view(each, shape, {shape[1], 1, 0, 0})};
  });
}

}  // namespace linnet
