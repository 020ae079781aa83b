#include <linnet/autograd.h>
#include <linnet/indexing.h>
#include <linnet/view.h>

#include "core/internal/check.h"
#include "ops/elementwise/broadcast.h"
#include "ops/fusion/fusion.h"
#include "ops/fusion/layout.h"
#include "ops/internal/definitions.h"

namespace linnet {
namespace {

void check_joined_inputs(std::string_view op, const std::vector<Tensor>& inputs) {
  if (inputs.empty()) fail("{}: there are no inputs", op);
  for (const Tensor& input : inputs) check_defined(op, "an input", input);
}

const OpDef kCatOp = {"cat",
                      OpDef::kAnyCount,
                      [](const Tensors& in, const Settings& settings) {
                        return cat(in, sample_axis(settings.number("axis"), in[0]));
                      },
                      nullptr,
                      as_onnx<"Concat">,
                      &kPromotedDTypes};

}  // namespace

Tensor cat(const std::vector<Tensor>& inputs, int axis) {
  check_joined_inputs("cat", inputs);
  axis = wrap_axis("cat", axis, inputs[0].dim());
  Shape shape = inputs[0].shape();
  shape[axis] = 0;
  Shape sizes;
  std::vector<DType> dtypes;
  Tensor widest = inputs[0];
  Layout layout = Layout::RowMajor;
  for (const Tensor& input : inputs) {
    Shape expected = shape;
    if (input.dim() > axis) expected[axis] = input.size(axis);
    if (input.shape() != expected) {
      fail("cat: inputs {} and {} may differ only along axis {}", inputs[0].shape(), input.shape(),
           axis);
    }
    shape[axis] += sizes.emplace_back(input.size(axis));
    dtypes.push_back(input.dtype());
    if (common_dtype("cat", widest, input) != widest.dtype()) widest = input;
    if (layout == Layout::RowMajor) layout = layout_of(input);
  }

  Op op(kCatOp, inputs, {{"axis", std::int64_t{axis}}});
  const Tensor output = empty(shape, widest.dtype(), layout);
  const std::vector<Tensor> parts = split(output, sizes, axis);
  std::int64_t first = 0;
  for (std::size_t i = 0; i < parts.size(); first += sizes[i++]) {
    if (axis == 1 && layout == Layout::ChannelsLast && dtypes[i] == output.dtype() &&
        sizes[i] > 0 && reads_best_as_rows(inputs[i])) {
      write_channels(as_rows(inputs[i]), output, first);
    } else {
      parts[i].copy_(inputs[i]);
    }
  }
  return op.finish(output, {}, [sizes, dtypes, axis](const BackwardContext& context) {
    std::vector<Tensor> gradients = split(context.grad(), sizes, axis);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      gradients[i] = context.needs_grad(i) ? gradients[i].to(dtypes[i]) : Tensor();
    }
    return gradients;
  });
}

Tensor stack(const std::vector<Tensor>& inputs, int axis) {
  check_joined_inputs("stack", inputs);
  axis = wrap_axis("stack", axis, inputs[0].dim() + 1);
  std::vector<Tensor> parts;
  for (const Tensor& input : inputs) {
    if (input.shape() != inputs[0].shape()) {
      fail("stack: inputs {} and {} must have one shape", inputs[0].shape(), input.shape());
    }
    parts.push_back(unsqueeze(input, axis));
  }
  return cat(parts, axis);
}

const OpList kCatOps = {&kCatOp};

}  // namespace linnet
