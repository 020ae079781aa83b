#include <linnet/arithmetic.h>
#include <linnet/conv.h>
#include <linnet/indexing.h>
#include <linnet/mixed_precision.h>
#include <linnet/reduction.h>
#include <linnet/runtime.h>
#include <linnet/view.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "core/internal/check.h"
#include "core/internal/machine.h"
#include "core/internal/op_observer.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"
#include "ops/conv/convolve.h"
#include "ops/conv/expansion.h"
#include "ops/internal/definitions.h"
#include "ops/internal/window.h"

namespace linnet {
namespace {

bool algorithm_applies(ConvAlgorithm algorithm, const ConvGeometry& geometry) {
  const auto& [y, x] = geometry.window;
  const auto unpadded = [](const WindowAxis& axis) { return axis.pad == 0 && axis.pad_after == 0; };
  switch (algorithm) {
    case ConvAlgorithm::Pointwise:
      return y.taps == 1 && x.taps == 1 && unpadded(y) && unpadded(x);
    case ConvAlgorithm::Flattened:
      return x.taps == x.input && unpadded(x) && y.dilation == 1 && x.dilation == 1 &&
             geometry.groups == 1;
    case ConvAlgorithm::Depthwise:
      return geometry.groups > 1 && geometry.groups == geometry.in_channels;
    case ConvAlgorithm::Winograd:
      return kernels::winograd_applies(geometry.window, geometry.groups);
    default:
      return true;
  }
}

ConvAlgorithm automatic_algorithm(const ConvGeometry& geometry) {
  for (const ConvAlgorithm algorithm :
       {ConvAlgorithm::Pointwise, ConvAlgorithm::Flattened, ConvAlgorithm::Depthwise}) {
    if (algorithm_applies(algorithm, geometry)) return algorithm;
  }
  // The transforms of the data are repaid by many channels, and those of the weight by many pixels.
  const bool winograd_pays =
      std::min(geometry.in_channels, geometry.out_channels) >= 32 &&
      geometry.batch * geometry.window.y.output * geometry.window.x.output >= 512 &&
      std::min(geometry.window.y.output, geometry.window.x.output) >= 4;
  return winograd_pays && algorithm_applies(ConvAlgorithm::Winograd, geometry)
             ? ConvAlgorithm::Winograd
             : ConvAlgorithm::Im2col;
}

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
                                const Window& window) {
  ConvGeometry geometry = {.dtype = input.dtype(),
                           .batch = input.size(0),
                           .in_channels = weight.size(1) * groups,
                           .out_channels = weight.size(0),
                           .groups = groups,
                           .window = window,
                           .threads = num_threads()};
  geometry.algorithm = automatic_algorithm(geometry);
  // A layer of one pixel is a small product on the way to a gate or the logits.
  geometry.mixed_precision = mixed_precision_enabled() && input.dtype() == DType::Float32 &&
                             window.y.input * window.x.input > 1;
  geometry.on_amx = geometry.mixed_precision && active_isa() >= Isa::Avx512 && can_use_amx();
  return geometry;
}

/// Checks the arguments and settles the algorithm.
ConvGeometry conv_geometry(std::string_view op, int rank, const Tensor& input, const Tensor& weight,
                           const Conv2dFuncOptions& options) {
  check_conv_operands(op, rank, input, weight, options.groups, ConvDirection::Forward);
  ConvGeometry geometry =
      automatic_geometry(input, weight, options.groups,
                         make_window(op, image_of(input), image_of(weight), options.stride,
                                     options.padding, options.dilation));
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

/// The same memory under another channels-last shape. Pending values are materialised.
Tensor view_channels_last(const Tensor& tensor, const Shape& shape) {
  return strided_view(tensor.contiguous(Layout::ChannelsLast), shape,
                      strides_for(shape, Layout::ChannelsLast));
}

/// Two algorithms want their operands restated. Flattened takes each line of the input and of the
/// kernel as one wide pixel. Depthwise repeats each input channel once for every output it feeds.
class Restatement {
 public:
  explicit Restatement(const ConvGeometry& geometry) : geometry_(geometry) {
    if (geometry.algorithm == ConvAlgorithm::Flattened) {
      width_ = geometry.window.x.input;
      geometry_.in_channels *= width_;
      geometry_.window.x = {};
    } else if (geometry.algorithm == ConvAlgorithm::Depthwise) {
      repeats_ = geometry.out_channels / geometry.groups;
      geometry_.in_channels = geometry_.groups = geometry.out_channels;
    }
  }

  const ConvGeometry& geometry() const { return geometry_; }
  bool is_identity() const { return width_ == 1 && repeats_ == 1; }

  Tensor weight(const Tensor& weight) const { return flatten_lines(weight); }

  Tensor input(const Tensor& input) const {
    if (repeats_ == 1) return flatten_lines(input);
    Shape shape = input.shape();
    shape[1] *= repeats_;
    Tensor repeated = empty(shape, input.dtype(), Layout::ChannelsLast);
    split_channels(repeated).copy_(
        strided_view(input, with_axis(input.shape(), 1), with_axis(input.strides(), 0)));
    return repeated;
  }

  Tensor weight_gradient(const Tensor& gradient) const { return unflatten_lines(gradient); }

  Tensor input_gradient(const Tensor& gradient) const {
    if (repeats_ == 1 || !gradient.defined()) return unflatten_lines(gradient);
    return sum(split_channels(gradient), {2});
  }

 private:
  Tensor flatten_lines(const Tensor& tensor) const {
    if (width_ == 1) return tensor;
    return view_channels_last(tensor, {tensor.size(0), tensor.size(1) * width_, tensor.size(2), 1});
  }

  Tensor unflatten_lines(const Tensor& tensor) const {
    if (width_ == 1 || !tensor.defined()) return tensor;
    return view_channels_last(tensor,
                              {tensor.size(0), tensor.size(1) / width_, tensor.size(2), width_});
  }

  /// Channels-last [N, C * repeats, H, W] -> [N, C, repeats, H, W]
  Tensor split_channels(const Tensor& tensor) const {
    Shape shape = with_axis(tensor.shape(), repeats_);
    Shape strides = with_axis(tensor.strides(), 1);
    shape[1] /= repeats_;
    strides[1] = repeats_;
    return strided_view(tensor, shape, strides);
  }

  static Shape with_axis(const Shape& values, std::int64_t value) {
    Shape longer = {values[0], values[1], value};
    std::copy(values.begin() + 2, values.end(), std::back_inserter(longer));
    return longer;
  }

  ConvGeometry geometry_;
  std::int64_t width_ = 1;
  std::int64_t repeats_ = 1;
};

Tensor conv_op(std::string_view name, const OpDef& def, const ConvGeometry& geometry,
               std::vector<Attribute> attributes, const Tensor& input, const Tensor& weight,
               const Tensor& bias) {
  const ConvDirection direction =
      &def == &kConvTransposeOp ? ConvDirection::Transposed : ConvDirection::Forward;
  const std::int64_t outputs =
      direction == ConvDirection::Forward ? geometry.out_channels : geometry.in_channels;
  check_optional(name, "bias", bias, {outputs}, input.dtype());
  const bool training = grad_enabled();

  if (geometry.groups > 1) attributes.push_back({"groups", geometry.groups});
  Op op(name, def, {input, weight, bias}, attributes);

  const Restatement restate(geometry);
  const std::shared_ptr<const ConvPlan> plan = plan_for(restate.geometry());
  if (direction == ConvDirection::Forward && Expansion::pays(*plan, input, bias)) {
    const auto expansion = std::make_shared<const Expansion>(plan, input, weight);
    return op.finish(Expansion::output_of(expansion), {input, weight},
                     [=](const BackwardContext& context) { return expansion->backward(context); });
  }
  const Tensor output =
      convolve(*plan, restate.input(input), restate.weight(weight), bias, training, direction);
  return op.finish(output, {input, weight}, [=](const BackwardContext& context) {
    std::vector<Tensor> gradients =
        convolve_backward(*plan, context, context.grad(), restate.input(context.saved(0)),
                          restate.weight(context.saved(1)), direction);
    gradients[0] = restate.input_gradient(gradients[0]);
    gradients[1] = restate.weight_gradient(gradients[1]);
    return gradients;
  });
}

/// How many groups to run as one, so that their channels fill a vector. The zeros between their
/// weights cost less than loads and stores of partial vectors.
std::int64_t groups_to_join(const ConvGeometry& geometry) {
  constexpr std::int64_t kLanes = 8;
  constexpr std::int64_t kLeastPixels = 1024;  // To repay making the wider weight.
  const std::int64_t channels = geometry.in_channels / geometry.groups;
  const std::int64_t pixels = geometry.batch * geometry.window.y.output * geometry.window.x.output;
  const bool pays = channels > 1 && kLanes % channels == 0 && pixels >= kLeastPixels;
  return pays && geometry.groups % (kLanes / channels) == 0 ? kLanes / channels : 1;
}

/// [O, C, kH, kW] -> [O, joined * C, kH, kW], block-diagonal within each `joined` groups.
Tensor joined_weight(const Tensor& weight, std::int64_t groups, std::int64_t joined) {
  const Tensor blocks = reshape(weight, {groups / joined, joined, weight.size(0) / groups, 1, -1});
  return reshape(blocks * reshape(eye(joined, weight.dtype()), {joined, 1, joined, 1}),
                 {weight.size(0), -1, weight.size(2), weight.size(3)});
}

Size2d kernel_of(const Tensor& weight) { return {weight.size(2), weight.size(3)}; }

/// Without its window. The weight is [O, C / groups, kH, kW].
kernels::Layer packed_conv(const NodeCall& call, const Tensor& weight) {
  const NodeCall::Input& input = call.inputs[0];
  return {input.grid,
          call.stage,
          input.shape[0],
          input.shape[1],
          call.shape[1],
          permute(weight, {0, 2, 3, 1}),
          call.inputs[2].constant,
          call.inputs.size() > 3 ? call.inputs[3].constant : Tensor(),
          call.settings.number("groups", 1)};
}

OnnxBuilder::Attributes onnx_conv(const OnnxBuilder& onnx) {
  OnnxBuilder::Attributes attributes = onnx_window(onnx, kernel_of(onnx.input_values(1)));
  const Size2d dilation = onnx.settings().pair("dilation", 1);
  attributes["dilations"] = Shape{dilation.height, dilation.width};
  attributes["group"] = onnx.settings().number("groups", 1);
  return attributes;
}

const detail::SessionRules kConvRules = {
    .layer =
        [](const NodeCall& call) {
          const Tensor& weight = call.inputs[1].constant;
          kernels::Layer layer = packed_conv(call, weight);
          layer.window = window_of(call.settings, call.inputs[0].shape, kernel_of(weight));
          return layer;
        },
    .int8 = int8_layer,
    .has_weights = true};

const OpDef kConvOp = {
    "conv",
    3,
    [](const Tensors& in, const Settings& settings) {
      return conv2d(in[0], in[1], in[2],
                    {settings.pair("stride", 1), padding_of(settings), settings.pair("dilation", 1),
                     settings.number("groups", 1)});
    },
    nullptr,
    [](OnnxBuilder& onnx) { return onnx.op("Conv", onnx.inputs(), onnx_conv(onnx)); },
    &kConvRules};

/// A transposed convolution is a plain one, with its taps in reverse, over an input that has zeros
/// between its pixels.
kernels::Layer packed_conv_transpose(const NodeCall& call) {
  const Tensor& weight = call.inputs[1].constant;  // [C, O / groups, kH, kW]
  const auto [height, width] = kernel_of(weight);
  const Tensor grouped =
      reshape(weight, {call.settings.number("groups", 1), -1, weight.size(1), height, width});
  kernels::Layer layer = packed_conv(call, flatten(flip(transpose(grouped, 1, 2), {3, 4}), 0, 1));
  layer.spread = call.settings.pair("stride", 1);
  const Size2d dilation = call.settings.pair("dilation", 1);
  const Padding padding = padding_of(call.settings);
  const Shape& input = call.inputs[0].shape;
  layer.window = {{input[2], call.shape[2], height, 1, dilation.height,
                   (height - 1) * dilation.height - padding.top},
                  {input[3], call.shape[3], width, 1, dilation.width,
                   (width - 1) * dilation.width - padding.left}};
  return layer;
}

std::string conv_transpose_to_onnx(OnnxBuilder& onnx) {
  OnnxBuilder::Attributes attributes = onnx_conv(onnx);
  // ONNX Runtime mishandles an output padding of a stride or more, so it comes off the pads.
  auto& pads = std::get<Shape>(attributes["pads"]);
  Shape extra = onnx.settings().list("output_padding");
  for (const int axis : {0, 1}) {
    const std::int64_t both = std::min(extra[axis], pads[2 + axis]);
    pads[2 + axis] -= both;
    if ((extra[axis] -= both) >= std::get<Shape>(attributes["strides"])[axis]) {
      fail("its output_padding exceeds its padding by a stride or more");
    }
  }
  attributes["output_padding"] = extra;
  return onnx.op("ConvTranspose", onnx.inputs(), attributes);
}

const detail::SessionRules kConvTransposeRules = {.layer = packed_conv_transpose,
                                                  .has_weights = true};

}  // namespace

const OpDef kConvTransposeOp = {
    "conv_transpose",
    3,
    [](const Tensors& in, const Settings& settings) {
      return conv_transpose2d(
          in[0], in[1], in[2],
          {settings.pair("stride", 1), padding_of(settings), settings.pair("output_padding"),
           settings.pair("dilation", 1), settings.number("groups", 1)});
    },
    nullptr,
    conv_transpose_to_onnx,
    &kConvTransposeRules};

std::string_view to_string(ConvAlgorithm algorithm) {
  constexpr std::array kNames = {"auto",      "pointwise", "flattened",
                                 "depthwise", "winograd",  "im2col"};
  return kNames.at(static_cast<std::size_t>(algorithm));
}

ConvAlgorithm conv2d_algorithm(const Tensor& input, const Tensor& weight,
                               const Conv2dFuncOptions& options) {
  return conv_geometry("conv2d", 4, input, weight, options).algorithm;
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv2dFuncOptions& options) {
  const ConvGeometry geometry = conv_geometry("conv2d", 4, input, weight, options);
  if (const std::int64_t joined = groups_to_join(geometry);
      joined > 1 && options.algorithm == ConvAlgorithm::Auto && !OpObserver::is_watching()) {
    Conv2dFuncOptions wider = options;
    wider.groups /= joined;
    return conv2d(input, joined_weight(weight, options.groups, joined), bias, wider);
  }
  return conv_op("conv2d", kConvOp, geometry,
                 window_attributes(geometry.window, options.padding.is_same), input, weight, bias);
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
  return conv_op("conv1d", kConvOp, geometry, window_attributes(geometry.window, false), input,
                 weight, bias);
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose2dFuncOptions& options) {
  constexpr std::string_view kOp = "conv_transpose2d";
  check_conv_operands(kOp, 4, input, weight, options.groups, ConvDirection::Transposed);
  ConvGeometry geometry = automatic_geometry(
      input, weight, options.groups,
      make_transposed_window(kOp, image_of(input), image_of(weight), options.stride,
                             options.padding, options.output_padding, options.dilation));
  // What a restatement changes would here be the output, which takes the bias as it is written.
  if (!Restatement(geometry).is_identity()) geometry.algorithm = ConvAlgorithm::Im2col;
  std::vector<Attribute> attributes = window_attributes(geometry.window, false);
  attributes.push_back(
      {"output_padding", Shape{options.output_padding.height, options.output_padding.width}});
  return conv_op(kOp, kConvTransposeOp, geometry, attributes, input, weight, bias);
}

const OpList kConvOps = {&kConvOp, &kConvTransposeOp};

}  // namespace linnet
