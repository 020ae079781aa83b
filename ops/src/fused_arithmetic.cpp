#include "ops/src/fused_arithmetic.h"

#include "ops/src/fusion.h"
#include "ops/src/kernels/rows.h"

namespace linnet {
namespace {

bool is_gated_by(const Tensor& images, const Tensor& gates) {
  return images.dim() == 4 && images.numel() > 0 &&
         gates.shape() == Shape{images.size(0), images.size(1), 1, 1} && pending_recipe(images);
}

kernels::ImageRows image_rows(const Tensor& images) {
  return {images.size(0), images.size(2) * images.size(3)};
}

Tensor apply_gates(const Tensor& images, const Tensor& gates) {
  Tensor output = empty(images.shape(), images.dtype(), Layout::ChannelsLast);
  kernels::gate_images(image_rows(images), as_rows(images).source(),
                       read_address(gates.contiguous()), write_address(output));
  return output;
}

}  // namespace

Tensor add_pending(const Tensor& left, const Tensor& right) {
  if (left.shape() != right.shape() || !(pending_recipe(left) || pending_recipe(right))) return {};
  Op op("add", {left, right});
  const Recipe first = as_rows(left);
  const Recipe second = as_rows(right);
  const kernels::Source addend = second.source();
  RowOutput output(left.shape(), left.dtype());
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
  return op.finish(apply_gates(images, gates), {images, gates}, [](const BackwardContext& context) {
    std::vector<Tensor> gradients(2);
    const Tensor& x = context.saved(0);
    if (context.needs_grad(1)) {
      gradients[1] = empty(context.saved(1).shape(), x.dtype());
      const Recipe rows = as_rows(x);
      const kernels::Source factor = rows.source();
      kernels::sum_images(image_rows(x), as_rows(context.grad()).source(), &factor, 1,
                          write_address(gradients[1]));
    }
    if (context.needs_grad(0)) gradients[0] = apply_gates(context.grad(), context.saved(1));
    return gradients;
  });
}

}  // namespace linnet
