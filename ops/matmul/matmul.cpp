#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/runtime.h>
#include <linnet/view.h>

#include <algorithm>
#include <optional>

#include "core/internal/check.h"
#include "core/internal/machine.h"
#include "core/internal/op_observer.h"
#include "core/internal/precision.h"
#include "core/internal/profile_timer.h"
#include "core/internal/strides.h"
#include "ops/conv/convolve.h"
#include "ops/fusion/fusion.h"
#include "ops/internal/definitions.h"
#include "ops/kernels/gemm/batched_product.h"
#include "ops/reduction/sum_to.h"

// A matrix product is a pointwise convolution over images of one pixel. Only a batch of matrices on
// the right takes a kernel of its own.
namespace linnet {
namespace {

std::shared_ptr<const ConvPlan> product_plan(const Tensor& rows, const Tensor& weight) {
  return plan_for({.algorithm = ConvAlgorithm::Pointwise,
                   .dtype = rows.dtype(),
                   .batch = rows.size(0),
                   .in_channels = weight.size(1),
                   .out_channels = weight.size(0),
                   .threads = num_threads(),
                   .precision = precision_for(rows.dtype())});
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

Tensor transposed_matrices(const Tensor& matrices) { return transpose(matrices, -2, -1); }

/// The shape to which the leading axes of two batches of matrices broadcast, if they do.
std::optional<Shape> common_batch(const Tensor& left, const Tensor& right) {
  Shape batch(std::max(left.dim(), right.dim()) - 2, 1);
  for (const Tensor& operand : {left, right}) {
    for (int back = 3; back <= operand.dim(); ++back) {
      std::int64_t& size = batch.end()[2 - back];
      if (size == 1) size = operand.size(-back);
      if (size != operand.size(-back) && operand.size(-back) != 1) return std::nullopt;
    }
  }
  return batch;
}

Shape batch_of(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

/// Where each matrix starts, once they are broadcast to `batch`.
Shape matrix_offsets(const Tensor& matrices, const Shape& batch) {
  const Shape strides =
      expand(matrices, batch_of(batch, matrices.size(-2), matrices.size(-1))).strides();
  Shape offsets(element_count(batch));
  std::int64_t inner = 1;  // Offsets known so far, which each outer axis repeats further on.
  for (std::size_t axis = batch.size(); axis-- > 0; inner *= batch[axis]) {
    for (std::int64_t i = inner; i < inner * batch[axis]; ++i) {
      offsets[i] = offsets[i - inner] + strides[axis];
    }
  }
  return offsets;
}

/// Copying a batch into pairs of bfloat16 takes longer than rounding it to int16, which only AMX
/// repays.
Precision batched_operand_type() {
  if (current_precision() != Precision::BFloat16AndInt16) return current_precision();
  return can_use_amx() ? Precision::BFloat16 : Precision::Int16;
}

/// [..., M, K] x [..., K, N] -> [batch..., M, N]
Tensor batched_product(const Shape& batch, const Tensor& left, const Tensor& right) {
  Tensor output = empty(batch_of(batch, left.size(-2), right.size(-1)), left.dtype());
  if (left.numel() == 0 || right.numel() == 0) return output.zero_();
  const double flops = 2 * static_cast<double>(output.numel()) * static_cast<double>(left.size(-1));
  const auto matrices = [](const Tensor& tensor) {
    return kernels::MatrixBatch{nullptr, nullptr, tensor.strides().end()[-2],
                                tensor.strides().back()};
  };
  const kernels::BatchedProduct product = {
      left.dtype(),   element_count(batch), left.size(-2), right.size(-1),        left.size(-1),
      matrices(left), matrices(right),      nullptr,       batched_operand_type()};
  launch({left, right}, output,
         [product, flops, left_offsets = matrix_offsets(left, batch),
          right_offsets = matrix_offsets(right, batch)](const KernelCall& call) {
           detail::ProfileTimer::note_work("batched", flops);
           kernels::BatchedProduct bound = product;
           bound.left.values = call.inputs[0];
           bound.left.offsets = left_offsets.data();
           bound.right.values = call.inputs[1];
           bound.right.offsets = right_offsets.data();
           bound.output = call.output;
           kernels::multiply_batches(bound);
         });
  return output;
}

/// The gradients of both operands, each of which has at least two axes.
std::vector<Tensor> matrices_backward(const BackwardContext& context, const Shape& batch,
                                      const Tensor& left, const Tensor& right) {
  const Tensor gradient = reshape(context.grad(), batch_of(batch, left.size(-2), right.size(-1)));
  std::vector<Tensor> gradients(2);
  if (right.dim() == 2) {
    gradients =
        product_backward(context, as_matrix(gradient), as_matrix(left), transposed_matrices(right));
    return {gradients[0], context.needs_grad(1) ? transposed_matrices(gradients[1]) : Tensor()};
  }
  if (context.needs_grad(0)) {
    gradients[0] =
        sum_to(left.shape(), batched_product(batch, gradient, transposed_matrices(right)));
  }
  if (context.needs_grad(1)) {
    gradients[1] =
        sum_to(right.shape(), batched_product(batch, transposed_matrices(left), gradient));
  }
  return gradients;
}

const OpDef kMatmulOp = {"matmul", 2, of_two<matmul>, nullptr, as_onnx<"MatMul">};

const detail::SessionRules kLinearRules = {
    .layer =
        [](const NodeCall& call) {
          const NodeCall::Input& input = call.inputs[0];
          return kernels::Layer{input.quant,
                                call.stage,
                                input.shape[0],
                                input.shape[1],
                                call.shape[1],
                                call.inputs[1].constant,
                                call.inputs[2].constant,
                                call.inputs.size() > 3 ? call.inputs[3].constant : Tensor()};
        },
    .int8 = int8_layer,
    .has_weights = true};

}  // namespace

// In a graph its input is a matrix.
const OpDef kLinearOp = {"linear",
                         3,
                         [](const Tensors& in, const Settings&) {
                           check_rank("linear", "input", in[0], 2);
                           return linear(in[0], in[1], in[2]);
                         },
                         nullptr,
                         [](OnnxBuilder& onnx) {
                           return onnx.op("Gemm", onnx.inputs(), {{"transB", std::int64_t{1}}});
                         },
                         &kLinearRules};

Tensor matmul(const Tensor& left, const Tensor& right) {
  check_floating("matmul", "left", left);
  check_defined("matmul", "right", right);
  const auto refuse = [&](std::string_view reason) {
    fail("matmul: cannot multiply {} {} by {} {}: {}", left.dtype(), left.shape(), right.dtype(),
         right.shape(), reason);
  };
  if (left.dim() == 0 || right.dim() == 0) refuse("each needs at least one axis");
  if (OpObserver::is_watching() && right.dim() <= 2) {
    return right.dim() == 2 ? linear(left, transposed_matrices(right))
                            : squeeze(linear(left, unsqueeze(right, 0)), -1);
  }
  Op op(kMatmulOp, {left, right});
  const Tensor rows = left.dim() == 1 ? unsqueeze(left, 0) : left;
  const Tensor columns = right.dim() == 1 ? unsqueeze(right, 1) : right;
  if (rows.size(-1) != columns.size(-2) || left.dtype() != right.dtype()) {
    refuse("the inner sizes and the dtypes must match");
  }
  const std::optional<Shape> common = common_batch(rows, columns);
  if (!common) refuse("the leading axes do not broadcast");
  const Shape& batch = *common;
  Shape shape = batch;
  if (left.dim() > 1) shape.push_back(left.size(-2));
  if (right.dim() > 1) shape.push_back(right.size(-1));

  // With one matrix on the right, the whole batch on the left is one tall matrix.
  const Tensor output = columns.dim() == 2
                            ? product(as_matrix(rows), transposed_matrices(columns), {})
                            : batched_product(batch, rows, columns);
  return op.finish(reshape(output, shape), {rows, columns},
                   [batch, shapes = std::vector{left.shape(), right.shape()},
                    precision = current_precision()](const BackwardContext& context) {
                     const PrecisionOfForward scope(precision);
                     std::vector<Tensor> gradients =
                         matrices_backward(context, batch, context.saved(0), context.saved(1));
                     for (std::size_t i = 0; i < 2; ++i) {
                       if (context.needs_grad(i)) gradients[i] = reshape(gradients[i], shapes[i]);
                     }
                     return gradients;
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
  Shape shape = input.shape();
  shape.back() = weight.size(0);
  if (OpObserver::is_watching() && input.dim() != 2) {
    return reshape(linear(as_matrix(input), weight, bias), shape);
  }
  Op op(kLinearOp, {input, weight, bias});
  const Tensor output = reshape(product(as_matrix(input), weight, bias), shape);
  return op.finish(
      output, {input, weight}, [precision = current_precision()](const BackwardContext& context) {
        const PrecisionOfForward scope(precision);
        const Tensor& x = context.saved(0);
        std::vector<Tensor> gradients =
            product_backward(context, as_matrix(context.grad()), as_matrix(x), context.saved(1));
        if (context.needs_grad(0)) gradients[0] = reshape(gradients[0], x.shape());
        return gradients;
      });
}

const OpList kMatmulOps = {&kMatmulOp, &kLinearOp};

}  // namespace linnet
