#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "core/internal/strided_loop.h"
#include "core/internal/tensor_impl.h"
#include "ops/elementwise/elementwise.h"
#include "ops/internal/definitions.h"
#include "ops/reduction/sum_to.h"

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

/// `max_to` or `min_to`.
using ExtremeTo = Tensor(const Shape& shape, const Tensor& values);

/// The extremes in the shape `shapes.kept`, as a new tensor.
Tensor find_extremes(std::string_view op, ExtremeTo* extreme_to, const Tensor& input,
                     const ReducedShapes& shapes) {
  if (shapes.terms == 0) fail("{}: a reduced axis of input {} is empty", op, input.shape());
  if (shapes.terms == 1) return input.clone();
  const Tensor terms = is_floating(input.dtype()) ? input : input.to(DType::Int64);
  return extreme_to(shapes.kept, terms).to(input.dtype());
}

Tensor extreme_op(const OpDef& def, ExtremeTo* extreme_to, const Tensor& input,
                  const std::vector<int>& axes, bool keepdim) {
  const std::string_view name = def.name;
  check_defined(name, "input", input);
  const ReducedShapes shapes = reduced_shapes(name, input, axes, keepdim);
  Op op(def, {input}, reduction_attributes(axes, keepdim));
  const Tensor extremes = find_extremes(name, extreme_to, input, shapes);
  return op.finish(
      reshape(extremes, shapes.output), {input, extremes}, [name](const BackwardContext& context) {
        const Shape& kept = context.saved(1).shape();
        const Tensor ties = evaluate(name, Formula::Equal, {context.saved(0), context.saved(1)});
        return std::vector{ties * (reshape(context.grad(), kept) / sum_to(kept, ties))};
      });
}

/// The index of the first `wanted` in a line that has one. NaN counts as equal to NaN.
template <typename T>
std::int64_t first_index_of(T wanted, const T* line, std::int64_t stride) {
  std::int64_t index = 0;
  if (std::isnan(wanted)) {
    while (!std::isnan(line[index * stride])) ++index;
  } else {
    while (line[index * stride] != wanted) ++index;
  }
  return index;
}

Tensor extreme_index_op(const OpDef& def, ExtremeTo* extreme_to, const Tensor& input, int axis,
                        bool keepdim) {
  const std::string_view name = def.name;
  check_defined(name, "input", input);
  axis = wrap_axis(name, axis, input.dim());
  const ReducedShapes shapes = reduced_shapes(name, input, {axis}, keepdim);
  Op op(def, {input}, {{"axis", std::int64_t{axis}}, {"keepdim", std::int64_t{keepdim}}});
  const Tensor extremes = find_extremes(name, extreme_to, input, shapes);
  const Tensor output = empty_strided(shapes.kept, extremes.strides(), DType::Int64);
  const StridedLoop loop(shapes.kept, {output.strides(), input.strides()});
  with_element(input.dtype(), [&]<typename T>() {
    launch({input, extremes}, output,
           [loop, stride = input.strides()[axis], terms = shapes.terms](const KernelCall& call) {
             const auto search_lines = [&](const Run& run) {
               for (std::int64_t i = 0; i < run.count; ++i) {
                 const std::int64_t at = run.offset[0] + i * run.stride[0];
                 const T* const line = call.in<T>(0) + run.offset[1] + i * run.stride[1];
                 call.out<std::int64_t>()[at] = first_index_of(call.in<T>(1)[at], line, stride);
               }
             };
             loop.for_each_run(search_lines, ceil_div(kElementGrain, terms));
           });
  });
  return op.finish(reshape(output, shapes.output));
}

/// Checks the arguments of `any` or `all`, and returns the input as bools.
Tensor truth_values(std::string_view op, const Tensor& input, const std::vector<int>& axes) {
  check_defined(op, "input", input);
  reduced_shapes(op, input, axes, false);
  return input.to(DType::Bool);
}

Tensor as_one_line(std::string_view op, const Tensor& input) {
  check_defined(op, "input", input);
  return reshape(input.detach(), {input.numel()});
}

bool keeps_axes(const Settings& settings) { return settings.number("keepdim", 1) != 0; }

template <Tensor (*kReduce)(const Tensor&, const std::vector<int>&, bool)>
Tensor over_axes(const Tensors& in, const Settings& settings) {
  return kReduce(in[0], sample_axes(settings.list("axes"), in[0]), keeps_axes(settings));
}

std::string onnx_reduction(OnnxBuilder& onnx, const std::string& type, const std::string& x,
                           bool keepdim) {
  const Shape& axes = onnx.settings().list("axes");
  const std::int64_t keep = keepdim ? 1 : 0;
  if (type == "ReduceSum") return onnx.op(type, {x, onnx.list(axes)}, {{"keepdims", keep}});
  return onnx.op(type, {x}, {{"axes", axes}, {"keepdims", keep}});
}

template <OnnxType kType>
std::string as_reduction(OnnxBuilder& onnx) {
  return onnx_reduction(onnx, kType.text, onnx.input(0), keeps_axes(onnx.settings()));
}

const OpDef kSumOp = {"sum",           1, over_axes<sum>, nullptr, as_reduction<"ReduceSum">,
                      &kPromotedDTypes};
const OpDef kMeanOp = {"mean", 1, over_axes<mean>, nullptr, as_reduction<"ReduceMean">};
const OpDef kMaxOp = {"max",           1, over_axes<max>, nullptr, as_reduction<"ReduceMax">,
                      &kPromotedDTypes};
const OpDef kMinOp = {"min",           1, over_axes<min>, nullptr, as_reduction<"ReduceMin">,
                      &kPromotedDTypes};

template <Tensor (*kFind)(const Tensor&, int, bool)>
Tensor index_along_axis(const Tensors& in, const Settings& settings) {
  return kFind(in[0], sample_axis(settings.number("axis"), in[0]), keeps_axes(settings));
}

template <OnnxType kType>
std::string as_index_search(OnnxBuilder& onnx) {
  const bool is_float = onnx.input_dtype(0) == DType::Float32;
  return onnx.op(kType.text, {is_float ? onnx.input(0) : onnx.cast(onnx.input(0), DType::Float32)},
                 {{"axis", onnx.settings().number("axis")},
                  {"keepdims", std::int64_t{keeps_axes(onnx.settings())}}});
}

const OpDef kArgmaxOp = {
    "argmax", 1, index_along_axis<argmax>, nullptr, as_index_search<"ArgMax">, &kAnyDTypes};
const OpDef kArgminOp = {
    "argmin", 1, index_along_axis<argmin>, nullptr, as_index_search<"ArgMin">, &kAnyDTypes};

Tensor var_of(const Tensors& in, const Settings& settings) {
  return var(in[0], sample_axes(settings.list("axes"), in[0]),
             {settings.real("correction"), keeps_axes(settings)});
}

std::string var_to_onnx(OnnxBuilder& onnx) {
  const std::string x = onnx.input(0);
  const std::string gaps = onnx.op("Sub", {x, onnx_reduction(onnx, "ReduceMean", x, true)});
  std::string spread =
      onnx_reduction(onnx, "ReduceMean", onnx.op("Mul", {gaps, gaps}), keeps_axes(onnx.settings()));
  const double correction = onnx.settings().real("correction");
  if (correction == 0) return spread;
  double terms = 1;
  for (const std::int64_t axis : onnx.settings().list("axes")) {
    terms *= static_cast<double>(onnx.input_size(0, static_cast<int>(axis)));
  }
  return onnx.op("Div", {spread, onnx.scalar(std::max(0.0, terms - correction) / terms)});
}

const OpDef kVarOp = {"var", 1, var_of, nullptr, var_to_onnx};

}  // namespace

Tensor sum(const Tensor& input, const std::vector<int>& axes, bool keepdim) {
  check_defined("sum", "input", input);
  const ReducedShapes shapes = reduced_shapes("sum", input, axes, keepdim);
  Op op(kSumOp, {input}, reduction_attributes(axes, keepdim));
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
  Op op(kMeanOp, {input}, reduction_attributes(axes, keepdim));
  return op.finish(reshape(sum_to(shapes.kept, input) / shapes.terms, shapes.output), {},
                   [shapes, shape = input.shape()](const BackwardContext& context) {
                     const Tensor each = context.grad() / shapes.terms;
                     return std::vector{expand(reshape(each, shapes.kept), shape)};
                   });
}

Tensor var(const Tensor& input, const std::vector<int>& axes, const VarOptions& options) {
  check_floating("var", "input", input);
  const ReducedShapes shapes = reduced_shapes("var", input, axes, options.keepdim);
  std::vector<Attribute> attributes = reduction_attributes(axes, options.keepdim);
  attributes.push_back({"correction", options.correction});
  Op op(kVarOp, {input}, attributes);
  // The second centring removes what rounding left of a mean that is large beside the spread.
  const Tensor rough = input - mean(input, axes, true);
  const Tensor centred = rough - mean(rough, axes, true);
  const double divisor = std::max(0.0, static_cast<double>(shapes.terms) - options.correction);
  const Tensor variance = sum_product_to(shapes.kept, centred, centred) / divisor;
  return op.finish(
      reshape(variance, shapes.output), {centred},
      [kept = shapes.kept, divisor](const BackwardContext& context) {
        return std::vector{context.saved(0) * (reshape(context.grad(), kept) * (2 / divisor))};
      });
}

Tensor max(const Tensor& input, const std::vector<int>& axes, bool keepdim) {
  return extreme_op(kMaxOp, max_to, input, axes, keepdim);
}

Tensor min(const Tensor& input, const std::vector<int>& axes, bool keepdim) {
  return extreme_op(kMinOp, min_to, input, axes, keepdim);
}

Tensor argmax(const Tensor& input, int axis, bool keepdim) {
  return extreme_index_op(kArgmaxOp, max_to, input, axis, keepdim);
}

Tensor argmin(const Tensor& input, int axis, bool keepdim) {
  return extreme_index_op(kArgminOp, min_to, input, axis, keepdim);
}

Tensor argmax(const Tensor& input) { return argmax(as_one_line("argmax", input), 0); }
Tensor argmin(const Tensor& input) { return argmin(as_one_line("argmin", input), 0); }

Tensor logsumexp(const Tensor& input, const std::vector<int>& axes, bool keepdim) {
  const Tensor x = as_floating("logsumexp", input);
  const double finite = x.dtype() == DType::Float32 ? FLT_MAX : DBL_MAX;
  const Tensor peaks = clamp(max(x.detach(), axes, true), -finite, finite);
  const Tensor totals = sum(exp(x - peaks), axes, keepdim);
  return log(totals) + reshape(peaks, totals.shape());
}

Tensor any(const Tensor& input, const std::vector<int>& axes, bool keepdim) {
  return sum(truth_values("any", input, axes), axes, keepdim) > 0;
}

Tensor all(const Tensor& input, const std::vector<int>& axes, bool keepdim) {
  return sum(~truth_values("all", input, axes), axes, keepdim) == 0;
}

const OpList kReductionOps = {&kSumOp, &kMeanOp, &kMaxOp, &kMinOp, &kVarOp, &kArgmaxOp, &kArgminOp};

}  // namespace linnet
