#include "ops/kernels/norm/group_norm.h"

#include <linnet/arithmetic.h>
#include <linnet/norm.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"
#include "ops/fusion/fusion.h"
#include "ops/internal/definitions.h"
#include "ops/reduction/sum_to.h"

namespace linnet {
namespace {

/// How an op's input becomes the kernel's [samples, pixels, channels].
struct Grouping {
  Layout layout;
  std::int64_t samples;
  std::int64_t pixels;
  Shape channels;  // The shape of the weight and the bias.
  std::int64_t groups;

  kernels::GroupNormCall call(DType dtype, const void* weight) const {
    return {dtype, samples, pixels, element_count(channels), groups, weight};
  }

  /// [samples * pixels, channels...], from a tensor that has the layout.
  Tensor rows_of(const Tensor& tensor) const {
    Shape shape = channels;
    shape.insert(shape.begin(), samples * pixels);
    return strided_view(tensor, shape, strides_for(shape, Layout::RowMajor));
  }
};

std::vector<Tensor> grouped_norm_backward(const Grouping& grouping,
                                          const BackwardContext& context) {
  const Tensor& normalised = context.saved(0);
  const Tensor gradient = context.grad().contiguous(grouping.layout);
  const Tensor rows = grouping.rows_of(gradient);
  std::vector<Tensor> gradients(3);
  if (context.needs_grad(0)) {
    gradients[0] = empty(gradient.shape(), gradient.dtype(), grouping.layout);
    kernels::group_norm_backward(grouping.call(gradient.dtype(), read_address(context.saved(1))),
                                 read_address(gradient), read_address(normalised),
                                 context.saved(2).data<double>(), write_address(gradients[0]));
  }
  if (context.needs_grad(1)) {
    gradients[1] = sum_product_to(grouping.channels, rows, grouping.rows_of(normalised));
  }
  if (context.needs_grad(2)) gradients[2] = sum_to(grouping.channels, rows);
  return gradients;
}

Tensor grouped_norm_op(const OpDef& def, const Grouping& grouping, const Tensor& input,
                       const Tensor& weight, const Tensor& bias, double eps) {
  const std::string_view name = def.name;
  const DType dtype = input.dtype();
  check_optional(name, "weight", weight, grouping.channels, dtype);
  check_optional(name, "bias", bias, grouping.channels, dtype);
  if (!(eps >= 0)) fail("{}: eps is {}, but must be 0 or more", name, eps);
  const Tensor gain = weight.defined() ? weight : ones(grouping.channels, dtype);
  const Tensor shift = bias.defined() ? bias : zeros(grouping.channels, dtype);
  Op op(def, {input, gain, shift},
        {{"shape", grouping.channels}, {"groups", grouping.groups}, {"eps", eps}});
  const Tensor scale = gain.contiguous();
  const Tensor output = empty(input.shape(), dtype, grouping.layout);
  Tensor normalised;
  Tensor inverse_deviation;
  if (op.needs_grad(0) || op.needs_grad(1) || op.needs_grad(2)) {
    normalised = empty(input.shape(), dtype, grouping.layout);
    inverse_deviation = empty({grouping.samples, grouping.groups}, DType::Float64);
  }
  launch({input.contiguous(grouping.layout), scale, shift.contiguous()}, output,
         [=](const KernelCall& call) {
           kernels::group_norm_forward(grouping.call(dtype, call.inputs[1]), call.inputs[0],
                                       call.inputs[2], eps,
                                       static_cast<double*>(write_address(inverse_deviation)),
                                       write_address(normalised), call.output);
         });
  return op.finish(output, {normalised, scale, inverse_deviation},
                   [grouping](const BackwardContext& context) {
                     return grouped_norm_backward(grouping, context);
                   });
}

/// In the steps that runtimes recognise, and fuse into one.
std::string onnx_normalised(OnnxBuilder& onnx, const std::string& x, std::int64_t last_axes) {
  Shape axes(last_axes);
  std::iota(axes.begin(), axes.end(), -last_axes);
  const std::string gaps = onnx.op("Sub", {x, onnx.op("ReduceMean", {x}, {{"axes", axes}})});
  const std::string spread =
      onnx.op("ReduceMean", {onnx.op("Pow", {gaps, onnx.scalar(2)})}, {{"axes", axes}});
  const std::string eps = onnx.scalar(onnx.settings().real("eps"));
  return onnx.op("Div", {gaps, onnx.op("Sqrt", {onnx.op("Add", {spread, eps})})});
}

const detail::SessionRules kNormRules = {.has_weights = true};

const OpDef kLayerNormOp = {
    "layer_norm",
    3,
    [](const Tensors& in, const Settings& settings) {
      return layer_norm(in[0], in[1].shape(), in[1], in[2], {settings.real("eps")});
    },
    nullptr,
    [](OnnxBuilder& onnx) {
      const std::string x = onnx_normalised(onnx, onnx.input(0), onnx.input_rank(1));
      return onnx.op("Add", {onnx.op("Mul", {x, onnx.input(1)}), onnx.input(2)});
    },
    &kNormRules};

std::string group_norm_to_onnx(OnnxBuilder& onnx) {
  const std::string x = onnx.input(0);
  const std::string groups =
      onnx.op("Reshape", {x, onnx.list({0, onnx.settings().number("groups"), -1})});
  const std::string normalised =
      onnx.op("Reshape", {onnx_normalised(onnx, groups, 1), onnx.op("Shape", {x})});
  Shape channels(onnx.input_rank(0) - 1, 1);
  channels[0] = -1;
  const std::string scaled =
      onnx.op("Mul", {normalised, onnx.constant(reshape(onnx.input_values(1), channels))});
  return onnx.op("Add", {scaled, onnx.constant(reshape(onnx.input_values(2), channels))});
}

const OpDef kGroupNormOp = {"group_norm",
                            3,
                            [](const Tensors& in, const Settings& settings) {
                              return group_norm(in[0], settings.number("groups"), in[1], in[2],
                                                {settings.real("eps")});
                            },
                            nullptr,
                            group_norm_to_onnx,
                            &kNormRules};

}  // namespace

Tensor layer_norm(const Tensor& input, const Shape& shape, const Tensor& weight, const Tensor& bias,
                  const NormFuncOptions& options) {
  check_floating("layer_norm", "input", input);
  const Shape& whole = input.shape();
  if (shape.empty() || shape.size() > whole.size() ||
      !std::equal(shape.rbegin(), shape.rend(), whole.rbegin())) {
    fail("layer_norm: shape {} must be one or more of the last axes of input {}", shape, whole);
  }
  const std::int64_t samples = element_count(Shape(whole.begin(), whole.end() - std::ssize(shape)));
  return grouped_norm_op(kLayerNormOp, {Layout::RowMajor, samples, 1, shape, 1}, input, weight,
                         bias, options.eps);
}

Tensor group_norm(const Tensor& input, std::int64_t groups, const Tensor& weight,
                  const Tensor& bias, const NormFuncOptions& options) {
  check_floating("group_norm", "input", input);
  const Shape& whole = input.shape();
  if (input.dim() < 2 || groups < 1 || whole[1] % groups != 0) {
    fail("group_norm: groups={} must be positive and divide the channels, axis 1, of input {}",
         groups, whole);
  }
  const std::int64_t pixels = element_count(Shape(whole.begin() + 2, whole.end()));
  return grouped_norm_op(kGroupNormOp, {Layout::ChannelsLast, whole[0], pixels, {whole[1]}, groups},
                         input, weight, bias, options.eps);
}

Tensor normalize(const Tensor& input, const NormalizeOptions& options) {
  check_floating("normalize", "input", input);
  if (!(options.p > 0 && std::isfinite(options.p))) {
    fail("normalize: p is {}, but must be positive and finite", options.p);
  }
  // The limit comes before the root, whose slope at 0 is infinite.
  const Tensor powers = sum(pow(abs(input), options.p), options.axis, true);
  const double least = input.dtype() == DType::Float32 ? FLT_MIN : DBL_MIN;
  return input / clamp(pow(clamp(powers, least), 1 / options.p), options.eps);
}

const OpList kGroupNormOps = {&kLayerNormOp, &kGroupNormOp};

}  // namespace linnet
