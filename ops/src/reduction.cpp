#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>

#include "core/src/check.h"
#include "core/src/dispatch.h"
#include "core/src/strided_loop.h"
#include "core/src/strides.h"
#include "core/src/tensor_impl.h"
#include "ops/src/log_softmax.h"
#include "ops/src/sum_to.h"

namespace linnet {
namespace {

/// The shapes of a reduction over some axes.
struct ReducedShapes {
  Shape kept;    // With size 1 at the reduced axes.
  Shape output;  // Without them, unless keepdim.
  std::int64_t terms = 1;
};

ReducedShapes reduced_shapes(std::string_view op, const Tensor& input, const std::vector<int>& axes,
                             bool keepdim) {
  std::vector<bool> reduced(input.dim(), axes.empty());
  for (const int axis : axes) {
    const int index = wrap_axis(op, axis, input.dim());
    if (reduced[index]) fail("{}: axes {} name axis {} twice", op, axes, index);
    reduced[index] = true;
  }
  ReducedShapes shapes;
  for (int axis = 0; axis < input.dim(); ++axis) {
    shapes.kept.push_back(reduced[axis] ? 1 : input.size(axis));
    if (keepdim || !reduced[axis]) shapes.output.push_back(shapes.kept.back());
    if (reduced[axis]) shapes.terms *= input.size(axis);
  }
  return shapes;
}

std::vector<Attribute> reduction_attributes(const std::vector<int>& axes, bool keepdim) {
  return {{"axes", Shape(axes.begin(), axes.end())}, {"keepdim", std::int64_t{keepdim}}};
}

/// Calls `body(output offset, input offset)` at the start of each line along `axis`.
template <typename Body>
void for_each_line(const Tensor& output, const Tensor& input, int axis, Body body) {
  Shape starts = input.shape();
  starts[axis] = std::min<std::int64_t>(starts[axis], 1);
  for_each_run(starts, {output.strides(), input.strides()}, [&](const Run& run) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      body(run.offset[0] + i * run.stride[0], run.offset[1] + i * run.stride[1]);
    }
  });
}

Tensor normalise_lines(const Tensor& input, int axis, bool logarithm) {
  Tensor output = empty_like(input);
  const std::int64_t count = input.size(axis);
  const std::int64_t in_stride = input.strides()[axis];
  const std::int64_t out_stride = output.strides()[axis];
  with_floating(input.dtype(), [&]<typename T>() {
    const T* in = input.data<T>();
    T* out = write_pointer<T>(output);
    for_each_line(output, input, axis, [&](std::int64_t to, std::int64_t from) {
      const LogSoftmax<T> line(in + from, count, in_stride);
      for (std::int64_t i = 0; i < count; ++i) {
        out[to + i * out_stride] = static_cast<T>(logarithm ? line[i] : std::exp(line[i]));
      }
    });
  });
  return output;
}

}  // namespace

Tensor sum(const Tensor& input, const std::vector<int>& axes, bool keepdim) {
  check_defined("sum", "input", input);
  const ReducedShapes shapes = reduced_shapes("sum", input, axes, keepdim);
  Op op("sum", {input}, reduction_attributes(axes, keepdim));
  const Tensor terms = is_floating(input.dtype()) ? input : input.to(DType::Int64);
  const Tensor total = shapes.terms == 1 ? terms.clone() : sum_to(shapes.kept, terms);
  return op.finish(reshape(total, shapes.output), {},
                   [kept = shapes.kept, shape = input.shape()](const BackwardContext& context) {
                     return std::vector{expand(reshape(context.grad(), kept), shape)};
                   });
}

Tensor mean(const Tensor& input, const std::vector<int>& axes, bool keepdim) {
  check_floating("mean", "input", input);
  const ReducedShapes shapes = reduced_shapes("mean", input, axes, keepdim);
  Op op("mean", {input}, reduction_attributes(axes, keepdim));
  return op.finish(reshape(sum_to(shapes.kept, input) / shapes.terms, shapes.output), {},
                   [shapes, shape = input.shape()](const BackwardContext& context) {
                     const Tensor each = context.grad() / shapes.terms;
                     return std::vector{expand(reshape(each, shapes.kept), shape)};
                   });
}

Tensor argmax(const Tensor& input, int axis, bool keepdim) {
  check_defined("argmax", "input", input);
  axis = wrap_axis("argmax", axis, input.dim());
  const ReducedShapes shapes = reduced_shapes("argmax", input, {axis}, keepdim);
  if (shapes.terms == 0) fail("argmax: axis {} of input {} is empty", axis, input.shape());
  Op op("argmax", {input}, reduction_attributes({axis}, keepdim));
  const Tensor output =
      empty_strided(shapes.kept, dense_strides_like(shapes.kept, input.strides()), DType::Int64);
  auto* out = write_pointer<std::int64_t>(output);
  const std::int64_t stride = input.strides()[axis];
  with_element(input.dtype(), [&]<typename T>() {
    const T* in = input.data<T>();
    for_each_line(output, input, axis, [&](std::int64_t to, std::int64_t from) {
      std::int64_t best = 0;
      for (std::int64_t i = 1; i < shapes.terms && !std::isnan(in[from + best * stride]); ++i) {
        if (!(in[from + i * stride] <= in[from + best * stride])) best = i;
      }
      out[to] = best;
    });
  });
  return op.finish(reshape(output, shapes.output));
}

Tensor softmax(const Tensor& input, int axis) {
  check_floating("softmax", "input", input);
  axis = wrap_axis("softmax", axis, input.dim());
  Op op("softmax", {input}, {{"axis", std::int64_t{axis}}});
  const Tensor output = normalise_lines(input, axis, false);
  return op.finish(output, {output}, [axis](const BackwardContext& context) {
    const Tensor& y = context.saved(0);
    return std::vector{y * (context.grad() - sum(y * context.grad(), {axis}, true))};
  });
}

Tensor log_softmax(const Tensor& input, int axis) {
  check_floating("log_softmax", "input", input);
  axis = wrap_axis("log_softmax", axis, input.dim());
  Op op("log_softmax", {input}, {{"axis", std::int64_t{axis}}});
  const Tensor output = normalise_lines(input, axis, true);
  return op.finish(output, {output}, [axis](const BackwardContext& context) {
    return std::vector{context.grad() - exp(context.saved(0)) * sum(context.grad(), {axis}, true)};
  });
}

}  // namespace linnet
