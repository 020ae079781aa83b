#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/runtime.h>
#include <linnet/view.h>

#include "core/src/check.h"
#include "core/src/strides.h"
#include "ops/src/convolve.h"

// A matrix product is a pointwise convolution over images of one pixel.
namespace linnet {
namespace {

std::shared_ptr<const ConvPlan> product_plan(const Tensor& rows, const Tensor& weight) {
  return plan_for({.algorithm = ConvAlgorithm::Pointwise,
                   .dtype = rows.dtype(),
                   .batch = rows.size(0),
                   .in_channels = weight.size(1),
                   .out_channels = weight.size(0),
                   .threads = num_threads()});
}

/// rows [M, K], weight [N, K] -> [M, N]
Tensor product(const Tensor& rows, const Tensor& weight, const Tensor& bias) {
  if (weight.numel() > 0) return convolve(*product_plan(rows, weight), rows, weight, bias, false);
  Tensor output = zeros({rows.size(0), weight.size(0)}, rows.dtype());
  return bias.defined() ? output.copy_(bias) : output;
}

std::vector<Tensor> product_backward(const BackwardContext& context, const Tensor& gradient,
                                     const Tensor& rows, const Tensor& weight) {
  if (weight.numel() == 0) return {zeros_like(rows), zeros_like(weight), sum(gradient, {0})};
  return convolve_backward(*product_plan(rows, weight), context, gradient, rows, weight);
}

/// [..., K] -> [M, K]
Tensor as_matrix(const Tensor& tensor) {
  const Shape leading(tensor.shape().begin(), tensor.shape().end() - 1);
  return reshape(tensor, {element_count(leading), tensor.size(-1)});
}

}  // namespace

Tensor matmul(const Tensor& left, const Tensor& right) {
  check_floating("matmul", "left", left);
  check_rank("matmul", "left", left, 2);
  check_rank("matmul", "right", right, 2);
  if (left.size(1) != right.size(0) || left.dtype() != right.dtype()) {
    fail("matmul: cannot multiply {} {} by {} {}: the inner sizes and the dtypes must match",
         left.dtype(), left.shape(), right.dtype(), right.shape());
  }
  Op op("matmul", {left, right});
  const Tensor output = product(left, transpose(right, 0, 1), {});
  return op.finish(output, {left, right}, [](const BackwardContext& context) {
    const std::vector<Tensor> gradients = product_backward(
        context, context.grad(), context.saved(0), transpose(context.saved(1), 0, 1));
    return std::vector{gradients[0],
                       context.needs_grad(1) ? transpose(gradients[1], 0, 1) : Tensor()};
  });
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  check_floating("linear", "input", input);
  check_rank("linear", "weight", weight, 2);
  if (input.dim() == 0 || input.size(-1) != weight.size(1) || input.dtype() != weight.dtype()) {
    fail("linear: input is {} {}, but weight {} expects {} with {} features on the last axis",
         input.dtype(), input.shape(), weight.shape(), weight.dtype(), weight.size(1));
  }
  check_optional("linear", "bias", bias, {weight.size(0)}, input.dtype());
  Op op("linear", {input, weight, bias});
  Shape shape = input.shape();
  shape.back() = weight.size(0);
  const Tensor output = reshape(product(as_matrix(input), weight, bias), shape);
  return op.finish(output, {input, weight}, [](const BackwardContext& context) {
    const Tensor& x = context.saved(0);
    std::vector<Tensor> gradients =
        product_backward(context, as_matrix(context.grad()), as_matrix(x), context.saved(1));
    if (context.needs_grad(0)) gradients[0] = reshape(gradients[0], x.shape());
    return gradients;
  });
}

}  // namespace linnet
