#include "ops/elementwise/elementwise.h"

#include "core/internal/dispatch.h"
#include "core/internal/strides.h"

namespace linnet {
namespace {

/// Whether an operand with these strides has gaps along the output's innermost axis.
bool has_gaps(const Tensor& output, const Shape& strides) {
  for (int axis = 0; axis < output.dim(); ++axis) {
    if (output.size(axis) > 1 && output.strides()[axis] == 1) return strides[axis] > 1;
  }
  return false;
}

/// A copy of `operand` with its axes in the memory order of `output`'s.
Tensor ordered_like(const Tensor& output, const Tensor& operand) {
  const Shape order(output.strides().end() - operand.dim(), output.strides().end());
  return empty_strided(operand.shape(), dense_strides_like(operand.shape(), order), operand.dtype())
      .copy_(operand);
}

}  // namespace

Tensor evaluate(std::string_view op, Formula formula, std::vector<Tensor> operands) {
  Broadcast broadcast(op, operands, operands[0].dtype());
  const Tensor& output = broadcast.output;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Shape& strides = broadcast.strides[i + 1];
    if (!has_gaps(output, strides)) continue;
    operands[i] = ordered_like(output, operands[i]);
    strides = *broadcast_strides(operands[i], output.shape());
  }
  with_floating(output.dtype(), [&]<typename T>() {
    launch(operands, output,
           [loop = StridedLoop(output.shape(), broadcast.strides),
            kernel = kernels::formula_kernel<T>(formula)](const KernelCall& call) {
             const std::array inputs = {call.in<T>(0), call.in<T>(1), call.in<T>(2), call.in<T>(3)};
             loop.for_each_block(
                 [&](const RunBlock& block) { kernel(block, inputs.data(), call.out<T>()); });
           });
  });
  return output;
}

}  // namespace linnet
