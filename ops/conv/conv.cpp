// The convolution ops. Each checks its arguments, takes a plan from conv_plan.h, runs it with
// convolve.h, and records the call.
#include <linnet/arithmetic.h>
#include <linnet/conv.h>
#include <linnet/runtime.h>
#include <linnet/view.h>

#include "core/internal/check.h"
#include "core/internal/machine.h"
#include "core/internal/op_observer.h"
#include "core/internal/precision.h"
#include "ops/conv/conv_plan.h"
#include "ops/conv/convolve.h"
#include "ops/fusion/expansion.h"
#include "ops/internal/definitions.h"
#include "ops/internal/window.h"

namespace linnet {
namespace {

void check_conv_operands(std::string_view op, int rank, const Tensor& input, const Tensor& weight,
                         std::int64_t groups, ConvDirection direction) {
  check_floating(op, "input", input);
  check_rank(op, "input", input, rank);
  check_rank(op, "weight", weight, rank);
  if (weight.dtype() != input.dtype()) {
    fail("{}: input is {}, but weight is {}", op, input.dtype(), weight.dtype());
  }
  if (weight.numel() == 0) fail("{}: weight {} is empty", op, weight.shape());
  const bool forward = direction == ConvDirection::Forward;
  if (groups < 1 || weight.size(0) % groups != 0) {
    fail("{}: groups={} must be positive and divide the {} {} channels of weight {}", op, groups,
         weight.size(0), forward ? "output" : "input", weight.shape());
  }
  const std::int64_t expected = forward ? weight.size(1) * groups : weight.size(0);
  if (input.size(1) != expected) {
    fail("{}: input {} has {} channels, but weight {} with groups={} expects {}", op, input.shape(),
         input.size(1), weight.shape(), groups, expected);
  }
}

/// A sequence is an image of one column.
Size2d image_of(const Tensor& tensor) {
  return {tensor.size(2), tensor.dim() == 4 ? tensor.size(3) : 1};
}

ConvGeometry automatic_geometry(const Tensor& input, const Tensor& weight, std::int64_t groups,
                                const Window& window, ConvDirection direction) {
  ConvGeometry geometry = {.dtype = input.dtype(),
                           .batch = input.size(0),
                           .in_channels = weight.size(1) * groups,
                           .out_channels = weight.size(0),
                           .groups = groups,
                           .window = window,
                           .threads = num_threads()};
  geometry.algorithm = automatic_algorithm(geometry, direction);
  // A layer of one pixel is a small product on the way to a gate or the logits.
  if (window.y.input * window.x.input > 1) geometry.precision = precision_for(input.dtype());
  geometry.on_amx =
      stores_bfloat16(geometry.precision) && active_isa() >= Isa::Avx512 && can_use_amx();
  return geometry;
}

/// Checks the arguments and settles the algorithm.
ConvGeometry conv_geometry(std::string_view op, int rank, const Tensor& input, const Tensor& weight,
                           const Conv2dFuncOptions& options) {
  check_conv_operands(op, rank, input, weight, options.groups, ConvDirection::Forward);
  ConvGeometry geometry =
      automatic_geometry(input, weight, options.groups,
                         make_window(op, image_of(input), image_of(weight), options.stride,
                                     options.padding, options.dilation),
                         ConvDirection::Forward);
  if (!algorithm_applies(options.algorithm, geometry)) {
    fail(
        "{}: the {} algorithm does not apply to input {} and weight {} with padding {}, "
        "dilation {}x{} and groups={}",
        op, to_string(options.algorithm), input.shape(), weight.shape(),
        padding_sides(geometry.window), options.dilation.height, options.dilation.width,
        options.groups);
  }
  if (options.algorithm != ConvAlgorithm::Auto) geometry.algorithm = options.algorithm;
  return geometry;
}

/// Runs a convolution whose input and weight have been checked, and records it.
Tensor conv_op(std::string_view name, ConvDirection direction, const ConvGeometry& geometry,
               std::vector<Attribute> attributes, const Tensor& input, const Tensor& weight,
               const Tensor& bias) {
  const bool forward = direction == ConvDirection::Forward;
  check_optional(name, "bias", bias, {forward ? geometry.out_channels : geometry.in_channels},
                 input.dtype());
  const bool training = grad_enabled();
  if (geometry.groups > 1) attributes.push_back({"groups", geometry.groups});
  Op op(name, forward ? kConvOp : kConvTransposeOp, {input, weight, bias}, attributes);

  const std::shared_ptr<const ConvPlan> plan = plan_for(geometry);
  const Tensor output = convolve(*plan, input, weight, bias, training, direction);
  return op.finish(output, {input, weight},
                   [=, expansion = Expansion::behind(output)](const BackwardContext& context) {
                     return convolve_backward(*plan, context, context.grad(), context.saved(0),
                                              context.saved(1), direction, expansion.get());
                   });
}

/// [O, C, kH, kW] -> [O, joined * C, kH, kW], block-diagonal within each `joined` groups.
Tensor joined_weight(const Tensor& weight, std::int64_t groups, std::int64_t joined) {
  const Tensor blocks = reshape(weight, {groups / joined, joined, weight.size(0) / groups, 1, -1});
  return reshape(blocks * reshape(eye(joined, weight.dtype()), {joined, 1, joined, 1}),
                 {weight.size(0), -1, weight.size(2), weight.size(3)});
}

/// Drops the taps at both ends that read only padding, with that padding, so the outputs stay the
/// same. Returns the taps that are left.
Range drop_padding_taps(WindowAxis& axis) {
  Range taps = {0, axis.taps};
  for (; axis.taps > 1 && axis.pad >= axis.dilation && axis.position(axis.output - 1, 0) < 0;
       --axis.taps, ++taps.begin) {
    axis.pad -= axis.dilation;
  }
  for (; axis.taps > 1 && axis.pad_after >= axis.dilation &&
         axis.position(0, axis.taps - 1) >= axis.input;
       --axis.taps, --taps.end) {
    axis.pad_after -= axis.dilation;
  }
  return taps;
}

/// The geometry and the weight that conv2d runs. `Auto` may choose others than the caller's, which
/// give the same result for less work.
std::pair<ConvGeometry, Tensor> cheapest_form(ConvGeometry geometry, const Tensor& input,
                                              Tensor weight, ConvAlgorithm asked) {
  if (asked != ConvAlgorithm::Auto || OpObserver::is_watching()) return {geometry, weight};
  // A dilation or a kernel as large as the image leaves most of a window in the padding.
  Window window = geometry.window;
  const Range down = drop_padding_taps(window.y);
  const Range across = drop_padding_taps(window.x);
  if (geometry.algorithm == ConvAlgorithm::Im2col && window != geometry.window) {
    weight = slice(slice(weight, 2, down.begin, down.end), 3, across.begin, across.end);
    geometry = automatic_geometry(input, weight, geometry.groups, window, ConvDirection::Forward);
  }
  if (const std::int64_t joined = groups_to_join(geometry); joined > 1) {
    weight = joined_weight(weight, geometry.groups, joined);
    geometry = automatic_geometry(input, weight, geometry.groups / joined, geometry.window,
                                  ConvDirection::Forward);
  }
  return {geometry, weight};
}

}  // namespace

ConvAlgorithm conv2d_algorithm(const Tensor& input, const Tensor& weight,
                               const Conv2dFuncOptions& options) {
  const ConvGeometry given = conv_geometry("conv2d", 4, input, weight, options);
  return cheapest_form(given, input, weight, options.algorithm).first.algorithm;
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv2dFuncOptions& options) {
  const auto [geometry, used_weight] = cheapest_form(
      conv_geometry("conv2d", 4, input, weight, options), input, weight, options.algorithm);
  return conv_op("conv2d", ConvDirection::Forward, geometry,
                 window_attributes(geometry.window, options.padding.is_same), input, used_weight,
                 bias);
}

Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv1dFuncOptions& options) {
  const Padding1d& ends = options.padding;
  const Conv2dFuncOptions down = {
      .stride = {options.stride, 1},
      .padding = ends.is_same ? Padding::same() : Padding(ends.before, ends.after, 0, 0),
      .dilation = {options.dilation, 1},
      .groups = options.groups};
  const ConvGeometry geometry = conv_geometry("conv1d", 3, input, weight, down);
  if (OpObserver::is_watching()) {
    return squeeze(conv2d(unsqueeze(input, 3), unsqueeze(weight, 3), bias, down), 3);
  }
  return conv_op("conv1d", ConvDirection::Forward, geometry,
                 window_attributes(geometry.window, false), input, weight, bias);
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose2dFuncOptions& options) {
  constexpr std::string_view kOp = "conv_transpose2d";
  check_conv_operands(kOp, 4, input, weight, options.groups, ConvDirection::Transposed);
  const ConvGeometry geometry = automatic_geometry(
      input, weight, options.groups,
      make_transposed_window(kOp, image_of(input), image_of(weight), options.stride,
                             options.padding, options.output_padding, options.dilation),
      ConvDirection::Transposed);
  std::vector<Attribute> attributes = window_attributes(geometry.window, false);
  attributes.push_back(
      {"output_padding", Shape{options.output_padding.height, options.output_padding.width}});
  return conv_op(kOp, ConvDirection::Transposed, geometry, attributes, input, weight, bias);
}

}  // namespace linnet
