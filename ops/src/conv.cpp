#include <linnet/conv.h>
#include <linnet/mixed_precision.h>
#include <linnet/reduction.h>
#include <linnet/runtime.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "core/src/check.h"
#include "core/src/strides.h"
#include "core/src/tensor_impl.h"
#include "ops/src/convolve.h"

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
      return y.taps == 3 && x.taps == 3 && y.stride == 1 && x.stride == 1 && y.dilation == 1 &&
             x.dilation == 1 && geometry.groups == 1;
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

Tensor conv_op(std::string_view name, const ConvGeometry& geometry, ConvDirection direction,
               const Tensor& input, const Tensor& weight, const Tensor& bias) {
  const std::int64_t outputs =
      direction == ConvDirection::Forward ? geometry.out_channels : geometry.in_channels;
  check_optional(name, "bias", bias, {outputs}, input.dtype());
  const bool training = grad_enabled();
  std::vector<Attribute> attributes = window_attributes(geometry.window);
  if (geometry.groups > 1) attributes.push_back({"groups", geometry.groups});
  Op op(name, {input, weight, bias}, attributes);

  const Restatement restate(geometry);
  const std::shared_ptr<const ConvPlan> plan = plan_for(restate.geometry());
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

}  // namespace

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
  return conv_op("conv2d", conv_geometry("conv2d", 4, input, weight, options),
                 ConvDirection::Forward, input, weight, bias);
}

Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv1dFuncOptions& options) {
  const Padding1d& ends = options.padding;
  const Conv2dFuncOptions down = {
      .stride = {options.stride, 1},
      .padding = ends.is_same ? Padding::same() : Padding(ends.before, ends.after, 0, 0),
      .dilation = {options.dilation, 1},
      .groups = options.groups};
  return conv_op("conv1d", conv_geometry("conv1d", 3, input, weight, down), ConvDirection::Forward,
                 input, weight, bias);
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
  return conv_op(kOp, geometry, ConvDirection::Transposed, input, weight, bias);
}

}  // namespace linnet
