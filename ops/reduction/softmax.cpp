#include "ops/reduction/softmax.h"

#include <linnet/autograd.h>
#include <linnet/reduction.h>

#include "core/internal/check.h"
#include "ops/elementwise/elementwise.h"
#include "ops/internal/definitions.h"
#include "ops/reduction/sum_to.h"

namespace linnet {
namespace {

/// The shape with one element for each line along `axis`.
Shape line_shape(const Tensor& tensor, int axis) {
  Shape shape = tensor.shape();
  shape[axis] = 1;
  return shape;
}

/// Subtracting each line's peak keeps the exponentials from overflowing.
struct Exponentials {
  Exponentials(std::string_view op, const Tensor& input, int axis)
      : peaks(max_to(line_shape(input, axis), input)),
        values(evaluate(op, Formula::ExpOfDifference, {input, peaks})),
        totals(sum_to(peaks.shape(), values)) {}

  Tensor peaks;
  Tensor values;
  Tensor totals;
};

const OpDef kSoftmaxOp = {"softmax", 1, along_axis<softmax>, nullptr, as_onnx<"Softmax">};
const OpDef kLogSoftmaxOp = {"log_softmax", 1, along_axis<log_softmax>, nullptr,
                             as_onnx<"LogSoftmax">};

}  // namespace

Tensor softmax(const Tensor& input, int axis) {
  check_floating("softmax", "input", input);
  axis = wrap_axis("softmax", axis, input.dim());
  Op op(kSoftmaxOp, {input}, {{"axis", std::int64_t{axis}}});
  const Exponentials exponentials("softmax", input, axis);
  const Tensor output = exponentials.values / exponentials.totals;
  return op.finish(output, {output}, [axis](const BackwardContext& context) {
    const Tensor& y = context.saved(0);
    const Tensor totals = sum_product_to(line_shape(y, axis), y, context.grad());
    return std::vector{evaluate("softmax", Formula::SoftmaxGradient, {y, totals, context.grad()})};
  });
}

Tensor log_softmax(const Tensor& input, int axis) {
  check_floating("log_softmax", "input", input);
  axis = wrap_axis("log_softmax", axis, input.dim());
  Op op(kLogSoftmaxOp, {input}, {{"axis", std::int64_t{axis}}});
  Exponentials exponentials("log_softmax", input, axis);
  exponentials.values = {};  // The output can then reuse their memory, which is in cache.
  // The two are subtracted in turn, since a large peak would round the logarithm away.
  const Tensor output = evaluate("log_softmax", Formula::SubtractBoth,
                                 {input, exponentials.peaks, log(exponentials.totals)});
  return op.finish(output, {output}, [axis](const BackwardContext& context) {
    return std::vector{log_softmax_gradient(context.saved(0), context.grad(), axis)};
  });
}

Tensor log_softmax_gradient(const Tensor& output, const Tensor& grad, int axis) {
  const Tensor totals = sum_to(line_shape(output, axis), grad);
  return evaluate("log_softmax", Formula::LogSoftmaxGradient, {output, totals, grad});
}

const OpList kSoftmaxOps = {&kSoftmaxOp, &kLogSoftmaxOp};

}  // namespace linnet
