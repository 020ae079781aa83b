#include "ops/src/kernels/group_norm.h"

#include <linnet/norm.h>

#include <algorithm>

#include "core/src/check.h"
#include "core/src/strides.h"
#include "core/src/tensor_impl.h"
#include "ops/src/fusion.h"
#include "ops/src/sum_to.h"

namespace linnet {
namespace {

/// How an op's input becomes the kernel's [samples, pixels, channels].
struct Grouping {
  Layout layout;
  std::int64_t samples;
  std::int64_t pixels;
  Shape channels;  // The shape of the weight and the bias.
  std::int64_t groups;

  kernels::GroupNormCall call(const Tensor& weight) const {
    return {weight.dtype(), samples, pixels, weight.numel(), groups, read_address(weight)};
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
    kernels::group_norm_backward(grouping.call(context.saved(1)), read_address(gradient),
                                 read_address(normalised), context.saved(2).data<double>(),
                                 write_address(gradients[0]));
  }
  if (context.needs_grad(1)) {
    gradients[1] = sum_product_to(grouping.channels, rows, grouping.rows_of(normalised));
  }
  if (context.needs_grad(2)) gradients[2] = sum_to(grouping.channels, rows);
  return gradients;
}

Tensor grouped_norm_op(std::string_view name, const Grouping& grouping, const Tensor& input,
                       const Tensor& weight, const Tensor& bias, double eps) {
  const DType dtype = input.dtype();
  check_optional(name, "weight", weight, grouping.channels, dtype);
  check_optional(name, "bias", bias, grouping.channels, dtype);
  if (!(eps >= 0)) fail("{}: eps is {}, but must be 0 or more", name, eps);
  Op op(name, {input, weight, bias},
        {{"shape", grouping.channels}, {"groups", grouping.groups}, {"eps", eps}});
  const Tensor values = input.contiguous(grouping.layout);
  const Tensor scale = weight.defined() ? weight.contiguous() : ones(grouping.channels, dtype);
  const Tensor shift = bias.defined() ? bias.contiguous() : zeros(grouping.channels, dtype);
  const Tensor output = empty(input.shape(), dtype, grouping.layout);
  const bool kept = op.needs_grad(0) || op.needs_grad(1) || op.needs_grad(2);
  const Tensor normalised = kept ? empty(input.shape(), dtype, grouping.layout) : output;
  const Tensor inverse_deviation = empty({grouping.samples, grouping.groups}, DType::Float64);
  kernels::group_norm_forward(grouping.call(scale), read_address(values), read_address(shift), eps,
                              write_pointer<double>(inverse_deviation), write_address(normalised),
                              write_address(output));
  return op.finish(output, {normalised, scale, inverse_deviation},
                   [grouping](const BackwardContext& context) {
                     return grouped_norm_backward(grouping, context);
                   });
}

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
  return grouped_norm_op("layer_norm", {Layout::RowMajor, samples, 1, shape, 1}, input, weight,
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
  return grouped_norm_op("group_norm", {Layout::ChannelsLast, whole[0], pixels, {whole[1]}, groups},
                         input, weight, bias, options.eps);
}

}  // namespace linnet
