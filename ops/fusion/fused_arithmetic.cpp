#include "ops/fusion/fused_arithmetic.h"
#include "core/internal/precision.h"

#include "ops/fusion/fusion.h"
#include "ops/internal/definitions.h"
#include "ops/kernels/tile/rows.h"

namespace linnet {
namespace {

bool is_gated_by(const Tensor& images, const Tensor& gates) {
  return images.dim() == 4 && images.numel() > 0 &&
         gates.shape() == Shape{images.size(0), images.size(1), 1, 1} && reads_best_as_rows(images);
}

kernels::ImageRows image_rows(const Tensor& images) {
  return {images.size(0), images.size(2) * images.size(3)};
}

Tensor apply_gates(const Tensor& images, const Tensor& gates) {
  DeferredAffine affine = as_rows(images);
  if (affine.gates.defined() || affine.gradient.defined()) affine = DeferredAffine(images);
  affine.gates = empty(gates.shape(), gates.dtype()).copy_(gates.detach());
  return defer(affine);
}

}  // namespace

Tensor add_pending(const Tensor& left, const Tensor& right) {
  if (left.shape() != right.shape() || !(reads_best_as_rows(left) || reads_best_as_rows(right)))
    return {};
  Op op(kAddOp, {left, right});
  const DeferredAffine first = as_rows_or_slice(left);
  RowOutput output(left.shape(), left.dtype(), stores_bfloat16());
  output.add(as_rows_or_slice(right));
  kernels::transfer_rows(first.rows(), first.prologue(), output.epilogue());
  return op.finish(output.finish(), {}, [](const BackwardContext& context) {
    return std::vector{context.grad(), context.grad()};
  });
}

Tensor multiply_pending(const Tensor& left, const Tensor& right) {
  const bool swapped = !is_gated_by(left, right);
  if (swapped && !is_gated_by(right, left)) return {};
  const Tensor& images = swapped ? right : left;
  const Tensor& gates = swapped ? left : right;
  Op op(kMulOp, {images, gates});
  return op.finish(apply_gates(images, gates), {images, gates}, [](const BackwardContext& context) {
    std::vector<Tensor> gradients(2);
    const Tensor& x = context.saved(0);
    if (context.needs_grad(1)) {
      gradients[1] = empty(context.saved(1).shape(), x.dtype());
      const DeferredAffine rows = as_rows(x);
      const kernels::Prologue factor = rows.prologue();
      kernels::sum_images(image_rows(x), as_rows(context.grad()).prologue(), &factor, 1,
                          write_address(gradients[1]));
    }
    if (context.needs_grad(0)) gradients[0] = apply_gates(context.grad(), context.saved(1));
    return gradients;
  });
}

}  // namespace linnet
