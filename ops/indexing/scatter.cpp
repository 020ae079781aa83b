// Ops that take an index for each element: gather, scatter and scatter_add.
#include <linnet/indexing.h>
#include <linnet/view.h>

#include <numeric>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "core/internal/launch.h"
#include "core/internal/strided_loop.h"
#include "ops/internal/definitions.h"

namespace linnet {
namespace {

/// Returns the axis, counted from the front.
int check_element_indices(std::string_view op, const Tensor& input, int axis,
                          const Tensor& indices) {
  check_defined(op, "input", input);
  axis = wrap_axis(op, axis, input.dim());
  check_rank(op, "indices", indices, input.dim());
  if (indices.dtype() != DType::Int64) {
    fail("{}: indices are {}, but must be int64", op, indices.dtype());
  }
  for (int other = 0; other < input.dim(); ++other) {
    if (other == axis || indices.size(other) <= input.size(other)) continue;
    fail("{}: indices {} are larger than input {} on axis {}", op, indices.shape(), input.shape(),
         other);
  }
  return axis;
}

/// The part of `source` that the indices cover, in their shape.
Tensor source_for(std::string_view op, const Tensor& input, const Tensor& indices,
                  const Tensor& source) {
  check_defined(op, "source", source);
  Tensor used = source.dim() == 0 ? expand(source.to(input.dtype()), indices.shape()) : source;
  for (int axis = 0; axis < std::min(used.dim(), indices.dim()); ++axis) {
    if (used.size(axis) > indices.size(axis)) used = slice(used, axis, 0, indices.size(axis));
  }
  if (used.shape() != indices.shape() || used.dtype() != input.dtype()) {
    fail("{}: source is {} {}, but must be {} and cover indices {}", op, source.dtype(),
         source.shape(), input.dtype(), indices.shape());
  }
  return used;
}

/// The axis that the indices point into. `op` is a literal.
struct IndexedAxis {
  IndexedAxis(std::string_view name, const Tensor& tensor, int axis)
      : op(name), size(tensor.size(axis)), stride(tensor.strides()[axis]) {}

  std::int64_t offset_of(std::int64_t index) const {
    if (index < 0 || index >= size) {
      fail("{}: index {} is out of range for a size of {}", op, index, size);
    }
    return index * stride;
  }

  std::string_view op;
  std::int64_t size;
  std::int64_t stride;
};

Tensor gather_elements(std::string_view op, const Tensor& input, int axis, const Tensor& indices) {
  Tensor output = empty(indices.shape(), input.dtype());
  Shape across = input.strides();
  across[axis] = 0;
  const StridedLoop loop(output.shape(), {output.strides(), across, indices.strides()});
  with_element(input.dtype(), [&]<typename T>() {
    launch({input, indices}, output,
           [loop, along = IndexedAxis(op, input, axis)](const KernelCall& call) {
             loop.for_each_run([&](const Run& run) {
               T* const to = call.out<T>() + run.offset[0];
               const T* const from = call.in<T>(0) + run.offset[1];
               const auto* const index = call.in<std::int64_t>(1) + run.offset[2];
               for (std::int64_t i = 0; i < run.count; ++i) {
                 to[i] = from[i * run.stride[1] + along.offset_of(index[i * run.stride[2]])];
               }
             });
           });
  });
  return output;
}

/// Adds to `totals` in place. One thread walks each line along the axis, which fixes the order.
Tensor add_elements(const Tensor& totals, int axis, const Tensor& indices, const Tensor& source) {
  Shape lines = indices.shape();
  const std::int64_t length = std::exchange(lines[axis], 1);
  if (length == 0) return totals;
  const StridedLoop loop(lines, {totals.strides(), source.strides(), indices.strides()});
  with_element(totals.dtype(), [&]<typename T>() {
    launch({source, indices}, totals,
           [loop, length, along = IndexedAxis("scatter_add", totals, axis),
            source_step = source.strides()[axis],
            index_step = indices.strides()[axis]](const KernelCall& call) {
             const auto add_lines = [&](const Run& run) {
               for (std::int64_t line = 0; line < run.count; ++line) {
                 const auto start = [&](int i) { return run.offset[i] + line * run.stride[i]; };
                 T* const to = call.out<T>() + start(0);
                 const T* const from = call.in<T>(0) + start(1);
                 const auto* const index = call.in<std::int64_t>(1) + start(2);
                 for (std::int64_t k = 0; k < length; ++k) {
                   T& total = to[along.offset_of(index[k * index_step])];
                   total = static_cast<T>(total + from[k * source_step]);
                 }
               }
             };
             loop.for_each_run(add_lines, ceil_div(kElementGrain, length));
           });
  });
  return totals;
}

/// ScatterElements adds only from opset 16, so each index is compared with every position.
std::string scatter_add_to_onnx(OnnxBuilder& onnx) {
  const int rank = onnx.input_rank(0);
  const auto axis = static_cast<int>(onnx.settings().number("axis"));
  Shape along(rank - axis, 1);
  along[0] = onnx.input_size(0, axis);
  const auto spread = [&](std::size_t input) {
    return onnx.op("Unsqueeze", {onnx.input(input), onnx.list({axis + 1})});
  };
  const std::string hits =
      onnx.op("Equal", {spread(1), onnx.constant(reshape(arange(along[0]), along))});
  const std::string terms =
      onnx.op("Where", {hits, spread(2), onnx.constant(zeros({}, onnx.input_dtype(2)))});
  const std::string sums =
      onnx.op("ReduceSum", {terms, onnx.list({axis})}, {{"keepdims", std::int64_t{0}}});
  // The indices may be smaller than the input on the other axes.
  const std::string missing =
      onnx.op("Sub", {onnx.op("Shape", {onnx.input(0)}), onnx.op("Shape", {sums})});
  const std::string pads =
      onnx.op("Concat", {onnx.list(Shape(rank, 0)), missing}, {{"axis", std::int64_t{0}}});
  return onnx.op("Add", {onnx.input(0), onnx.op("Pad", {sums, pads})});
}

const detail::SessionRules kElementIndexRules = {.index_input = 1, .dtypes = DTypeRule::Promoted};

const OpDef kGatherOp = {.name = "gather_elements",
                         .input_count = 2,
                         .forward =
                             [](const Tensors& in, const Settings& settings) {
                               return gather(in[0], sample_axis(settings.number("axis"), in[0]),
                                             in[1]);
                             },
                         .to_onnx = as_onnx<"GatherElements">,
                         .session = &kElementIndexRules};

const OpDef kScatterAddOp = {
    .name = "scatter_add",
    .input_count = 3,
    .forward =
        [](const Tensors& in, const Settings& settings) {
          return scatter_add(in[0], sample_axis(settings.number("axis"), in[0]), in[1], in[2]);
        },
    .to_onnx = scatter_add_to_onnx,
    .session = &kElementIndexRules};

}  // namespace

Tensor gather(const Tensor& input, int axis, const Tensor& indices) {
  axis = check_element_indices("gather", input, axis, indices);
  Op op("gather", kGatherOp, {input, indices}, {{"axis", std::int64_t{axis}}});
  return op.finish(
      gather_elements("gather", input, axis, indices), {indices},
      [axis, shape = input.shape()](const BackwardContext& context) {
        const Tensor totals = zeros(shape, context.grad().dtype());
        return std::vector{add_elements(totals, axis, context.saved(0), context.grad()), Tensor()};
      });
}

Tensor scatter_add(const Tensor& input, int axis, const Tensor& indices, const Tensor& source) {
  axis = check_element_indices("scatter_add", input, axis, indices);
  const Tensor used = source_for("scatter_add", input, indices, source);
  Op op(kScatterAddOp, {input, indices, used}, {{"axis", std::int64_t{axis}}});
  return op.finish(add_elements(input.clone(), axis, indices, used), {indices},
                   [axis](const BackwardContext& context) {
                     const Tensor& grad = context.grad();
                     return std::vector{
                         grad, Tensor(),
                         context.needs_grad(2) ? gather(grad, axis, context.saved(0)) : Tensor()};
                   });
}

Tensor scatter(const Tensor& input, int axis, const Tensor& indices, const Tensor& source) {
  axis = check_element_indices("scatter", input, axis, indices);
  const Tensor used = source_for("scatter", input, indices, source);
  // Each element of the result comes from one of the input's, or of the source's after them.
  Shape origins(input.numel());
  std::iota(origins.begin(), origins.end(), 0);
  const Shape places =
      gather_elements("scatter", from_vector(origins, input.shape()), axis, indices)
          .to_vector<std::int64_t>();
  for (std::int64_t i = 0; i < std::ssize(places); ++i) origins[places[i]] = input.numel() + i;
  return reshape(index_select(cat({flatten(input), flatten(used)}), 0, from_vector(origins)),
                 input.shape());
}

const OpList kScatterOps = {&kGatherOp, &kScatterAddOp};

}  // namespace linnet
