#include <linnet/conv.h>
#include <linnet/reduction.h>
#include <linnet/runtime.h>

#include <algorithm>
#include <array>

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

/// Checks the arguments and settles the algorithm.
ConvGeometry conv_geometry(const Tensor& input, const Tensor& weight, const ConvOptions& options) {
  constexpr std::string_view kOp = "conv2d";
  check_floating(kOp, "input", input);
  check_rank(kOp, "input", input, 4);
  check_rank(kOp, "weight", weight, 4);
  if (weight.dtype() != input.dtype()) {
    fail("conv2d: input is {}, but weight is {}", input.dtype(), weight.dtype());
  }
  if (weight.numel() == 0) fail("conv2d: weight {} is empty", weight.shape());
  if (options.groups < 1 || weight.size(0) % options.groups != 0) {
    fail("conv2d: groups={} must be positive and divide the {} output channels of weight {}",
         options.groups, weight.size(0), weight.shape());
  }
  if (input.size(1) != weight.size(1) * options.groups) {
    fail("conv2d: input {} has {} channels, but weight {} with groups={} expects {}", input.shape(),
         input.size(1), weight.shape(), options.groups, weight.size(1) * options.groups);
  }
  ConvGeometry geometry = {
      options.algorithm,
      input.dtype(),
      input.size(0),
      input.size(1),
      weight.size(0),
      options.groups,
      make_window(kOp, {input.size(2), input.size(3)}, {weight.size(2), weight.size(3)},
                  options.stride, options.padding, options.dilation),
      num_threads()};
  if (!algorithm_applies(options.algorithm, geometry)) {
    fail(
        "conv2d: the {} algorithm does not apply to input {} and weight {} with padding {}, "
        "dilation {}x{} and groups={}",
        to_string(options.algorithm), input.shape(), weight.shape(), padding_sides(geometry.window),
        options.dilation.height, options.dilation.width, options.groups);
  }
  if (options.algorithm == ConvAlgorithm::Auto) geometry.algorithm = automatic_algorithm(geometry);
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

  static Shape with_axis(Shape values, std::int64_t value) {
    values.insert(values.begin() + 2, value);
    return values;
  }

  ConvGeometry geometry_;
  std::int64_t width_ = 1;
  std::int64_t repeats_ = 1;
};

}  // namespace

std::string_view to_string(ConvAlgorithm algorithm) {
  constexpr std::array kNames = {"auto",      "pointwise", "flattened",
                                 "depthwise", "winograd",  "im2col"};
  return kNames.at(static_cast<std::size_t>(algorithm));
}

ConvAlgorithm conv2d_algorithm(const Tensor& input, const Tensor& weight,
                               const ConvOptions& options) {
  return conv_geometry(input, weight, options).algorithm;
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  const ConvGeometry geometry = conv_geometry(input, weight, options);
  check_optional("conv2d", "bias", bias, {weight.size(0)}, input.dtype());
  const bool training = grad_enabled();
  std::vector<Attribute> attributes = window_attributes(geometry.window);
  if (geometry.groups > 1) attributes.push_back({"groups", geometry.groups});
  Op op("conv2d", {input, weight, bias}, attributes);

  const Restatement restate(geometry);
  const std::shared_ptr<const ConvPlan> plan = plan_for(restate.geometry());
  const Tensor output =
      convolve(*plan, restate.input(input), restate.weight(weight), bias, training);
  return op.finish(output, {input, weight}, [plan, restate](const BackwardContext& context) {
    std::vector<Tensor> gradients =
        convolve_backward(*plan, context, context.grad(), restate.input(context.saved(0)),
                          restate.weight(context.saved(1)));
    gradients[0] = restate.input_gradient(gradients[0]);
    gradients[1] = restate.weight_gradient(gradients[1]);
    return gradients;
  });
}

}  // namespace linnet
