#include "ops/src/fused_arithmetic.h"

#include <linnet/mixed_precision.h>

#include "core/src/tape.h"
#include "ops/src/fusion.h"
#include "ops/src/kernels/rows.h"

namespace linnet {
namespace {

bool is_gated_by(const Tensor& images, const Tensor& gates) {
  return images.dim() == 4 && images.numel() > 0 &&
         gates.shape() == Shape{images.size(0), images.size(1), 1, 1} && reads_best_as_rows(images);
}

kernels::ImageRows image_rows(const Tensor& images) {
  return {images.size(0), images.size(2) * images.size(3)};
}

Tensor apply_gates(const Tensor& images, const Tensor& gates, bool may_narrow) {
  RowOutput output(images.shape(), images.dtype(), may_narrow);
  kernels::gate_images(image_rows(images), as_rows(images).source(),
                       read_address(gates.contiguous()), output.sink());
  return output.finish();
}

}  // namespace

Tensor add_pending(const Tensor& left, const Tensor& right) {
  if (left.shape() != right.shape() || !(reads_best_as_rows(left) || reads_best_as_rows(right)))
    return {};
  Op op("add", {left, right});
  const Recipe first = as_rows(left);
  const Recipe second = as_rows(right);
  const kernels::Source addend = second.source();
  RowOutput output(left.shape(), left.dtype(), mixed_precision_enabled());
  kernels::transfer_rows(first.rows(), first.source(), &addend, output.sink());
  return op.finish(output.finish(), {}, [](const BackwardContext& context) {
    return std::vector{context.grad(), context.grad()};
  });
}

Tensor multiply_pending(const Tensor& left, const Tensor& right) {
  const bool swapped = !is_gated_by(left, right);
  if (swapped && !is_gated_by(right, left)) return {};
  const Tensor& images = swapped ? right : left;
  const Tensor& gates = swapped ? left : right;
  Op op("mul", {images, gates});
  const bool mixed = mixed_precision_enabled();
  return op.finish(
      apply_gates(images, gates, mixed), {images, gates}, [mixed](const BackwardContext& context) {
        std::vector<Tensor> gradients(2);
        const Tensor& x = context.saved(0);
        if (context.needs_grad(1)) {
          gradients[1] = empty(context.saved(1).shape(), x.dtype());
          const Recipe rows = as_rows(x);
          const kernels::Source factor = rows.source();
          kernels::sum_images(image_rows(x), as_rows(context.grad()).source(), &factor, 1,
                              write_address(gradients[1]));
        }
        if (context.needs_grad(0))
          gradients[0] =
              apply_gates(context.grad(), context.saved(1), mixed && is_whole_gradient(context, 0));
        return gradients;
      });
}

}  // namespace linnet
