#include <linnet/autograd.h>
#include <linnet/view.h>

#include <algorithm>
#include <numeric>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "core/internal/tape.h"
#include "core/internal/tensor_impl.h"
#include "ops/internal/definitions.h"
#include "ops/reduction/sum_to.h"

namespace linnet {
namespace {

Shape resolve_reshape(const Tensor& input, const Shape& shape) {
  std::int64_t known = 1;
  bool overflows = false;
  for (const std::int64_t size : shape) {
    if (size != -1) overflows |= __builtin_mul_overflow(known, size, &known);
  }
  if (std::count(shape.begin(), shape.end(), -1) > 1 ||
      std::any_of(shape.begin(), shape.end(), [](auto size) { return size < -1; })) {
    fail("reshape: shape {} may hold one -1 and no other negative size", shape);
  }
  Shape resolved = shape;
  const auto free = std::find(resolved.begin(), resolved.end(), -1);
  if (free != resolved.end() && !overflows) {
    if (known == 0) fail("reshape: the -1 in shape {} could be any size", shape);
    *free = input.numel() / known;
    known *= *free;
  }
  if (overflows || known != input.numel()) {
    fail("reshape: input {} has {} elements, which do not fit shape {}", input.shape(),
         input.numel(), shape);
  }
  return resolved;
}

/// The strides that show the input's elements, in row-major order, as `shape`, if any do.
std::optional<Shape> reshaped_strides(const Tensor& input, const Shape& shape) {
  if (input.is_contiguous() || input.numel() == 0) return strides_for(shape, Layout::RowMajor);
  Shape strides(shape.size());
  int next = input.dim() - 1;
  std::int64_t available = 1;  // Evenly spaced elements taken from the input and not yet used.
  std::int64_t stride = 1;     // Their spacing.
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    for (; available % shape[axis] != 0; --next) {
      if (input.size(next) == 1) continue;
      if (available == 1) stride = input.strides()[next];
      if (input.strides()[next] != stride * available) return std::nullopt;
      available *= input.size(next);
    }
    strides[axis] = stride;
    stride *= shape[axis];
    available /= shape[axis];
  }
  return strides;
}

// A graph's sizes and axes leave out the first, which follows the batch.
Shape after_first(const Shape& values) {
  return {values.begin() + (values.empty() ? 0 : 1), values.end()};
}

Shape with_first(std::int64_t first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

const detail::SessionRules kReshapeRules = {
    .int8 = [](const NodeCall&) { return Int8Rule::KeepsQuant; }, .dtypes = DTypeRule::Any};

const OpDef kPermuteOp = {.name = "permute",
                          .forward =
                              [](const Tensors& in, const Settings& settings) {
                                std::vector<int> axes = {0};
                                for (const std::int64_t axis : settings.list("axes")) {
                                  axes.push_back(sample_axis(axis, in[0]));
                                }
                                return permute(in[0], axes);
                              },
                          .to_onnx =
                              [](OnnxBuilder& onnx) {
                                Shape order = with_first(0, onnx.settings().list("axes"));
                                for (std::int64_t& axis : order)
                                  axis += axis < 0 ? std::ssize(order) : 0;
                                return onnx.op("Transpose", onnx.inputs(), {{"perm", order}});
                              },
                          .session = &kAnyDTypes};

const OpDef kExpandOp = {.name = "expand",
                         .forward =
                             [](const Tensors& in, const Settings& settings) {
                               return expand(in[0], with_first(-1, settings.list("sizes")));
                             },
                         .to_onnx =
                             [](OnnxBuilder& onnx) {
                               Shape sizes = with_first(1, onnx.settings().list("sizes"));
                               std::replace(sizes.begin(), sizes.end(), -1, 1);
                               return onnx.op("Expand", {onnx.input(0), onnx.list(sizes)});
                             },
                         .session = &kAnyDTypes};

const OpDef kSliceOp = {
    .name = "slice",
    .forward =
        [](const Tensors& in, const Settings& settings) {
          return slice(in[0], sample_axis(settings.number("axis"), in[0]), settings.number("begin"),
                       settings.number("end"), settings.number("step"));
        },
    .to_onnx =
        [](OnnxBuilder& onnx) {
          const Settings& settings = onnx.settings();
          // The bounds may have been worked out from the size, so that has to be fixed.
          const std::int64_t size = onnx.input_size(0, static_cast<int>(settings.number("axis")));
          return onnx.op("Slice",
                         {onnx.input(0), onnx.list(settings.list("begin")),
                          onnx.list({std::min(settings.number("end"), size)}),
                          onnx.list(settings.list("axis")), onnx.list(settings.list("step"))});
        },
    .session = &kAnyDTypes};

Tensor repeat_for_batch(const Tensors& in, const Settings& /*settings*/) {
  const Shape& sample = in[1].shape();
  if (sample.empty() || sample[0] != 1) fail("the constant {} is not one sample", sample);
  return expand(in[1], with_first(in[0].size(0), after_first(sample)));
}

std::string batched_to_onnx(OnnxBuilder& onnx) {
  const std::string batch = onnx.op("Gather", {onnx.op("Shape", {onnx.input(0)}), onnx.list({0})});
  const std::string rest = onnx.list(Shape(onnx.input_rank(1) - 1, 1));
  return onnx.op("Expand",
                 {onnx.input(1), onnx.op("Concat", {batch, rest}, {{"axis", std::int64_t{0}}})});
}

const detail::SessionRules kBatchedRules = {.has_weights = true, .dtypes = DTypeRule::Any};

}  // namespace

const OpDef kReshapeOp = {.name = "reshape",
                          .forward =
                              [](const Tensors& in, const Settings& settings) {
                                return reshape(in[0], with_first(-1, settings.list("sizes")));
                              },
                          .to_onnx =
                              [](OnnxBuilder& onnx) {
                                const Shape shape = with_first(-1, onnx.settings().list("sizes"));
                                return onnx.op("Reshape", {onnx.input(0), onnx.list(shape)});
                              },
                          .session = &kReshapeRules};

const OpDef kBatchedOp = {"batched", 2, repeat_for_batch, nullptr, batched_to_onnx, &kBatchedRules};

Tensor reshape(const Tensor& input, const Shape& shape) {
  check_defined("reshape", "input", input);
  const Shape resolved = resolve_reshape(input, shape);
  Op op(kReshapeOp, {input}, {{"sizes", after_first(resolved)}});
  const std::optional<Shape> strides = reshaped_strides(input, resolved);
  const Tensor output =
      strides ? strided_view(input, resolved, *strides)
              : strided_view(input.contiguous(), resolved, strides_for(resolved, Layout::RowMajor));
  return op.finish(output, {}, [original = input.shape()](const BackwardContext& context) {
    return std::vector{reshape(context.grad(), original)};
  });
}

Tensor flatten(const Tensor& input, int first_axis, int last_axis) {
  check_defined("flatten", "input", input);
  Shape shape = input.dim() == 0 ? Shape{1} : input.shape();
  const int first = wrap_axis("flatten", first_axis, static_cast<int>(shape.size()));
  const int last = wrap_axis("flatten", last_axis, static_cast<int>(shape.size()));
  if (first > last) {
    fail("flatten: first_axis {} comes after last_axis {} in input {}", first_axis, last_axis,
         input.shape());
  }
  for (int axis = first; axis < last; ++axis) shape[last] *= shape[axis];
  shape.erase(shape.begin() + first, shape.begin() + last);
  return reshape(input, shape);
}

Tensor permute(const Tensor& input, const std::vector<int>& axes) {
  check_defined("permute", "input", input);
  Shape shape;
  Shape strides;
  std::vector<int> inverse(input.dim(), -1);
  for (const int axis : axes) {
    const int from = wrap_axis("permute", axis, input.dim());
    inverse[from] = static_cast<int>(shape.size());
    shape.push_back(input.size(from));
    strides.push_back(input.strides()[from]);
  }
  if (axes.size() != inverse.size() || std::count(inverse.begin(), inverse.end(), -1) > 0) {
    fail("permute: axes {} must name each axis of input {} once", axes, input.shape());
  }
  Op op(kPermuteOp, {input}, {{"axes", after_first(Shape(axes.begin(), axes.end()))}});
  return op.finish(strided_view(input, shape, strides), {},
                   [inverse](const BackwardContext& context) {
                     return std::vector{permute(context.grad(), inverse)};
                   });
}

Tensor transpose(const Tensor& input, int first_axis, int second_axis) {
  check_defined("transpose", "input", input);
  std::vector<int> axes(input.dim());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[wrap_axis("transpose", first_axis, input.dim())],
            axes[wrap_axis("transpose", second_axis, input.dim())]);
  return permute(input, axes);
}

Tensor expand(const Tensor& input, const Shape& shape) {
  check_defined("expand", "input", input);
  Shape resolved = shape;
  for (int back = 1; back <= std::min<std::int64_t>(input.dim(), std::ssize(shape)); ++back) {
    if (resolved.end()[-back] == -1) resolved.end()[-back] = input.size(-back);
  }
  const std::optional<Shape> strides = broadcast_strides(input, resolved);
  if (!strides ||
      std::any_of(resolved.begin(), resolved.end(), [](auto size) { return size < 0; })) {
    fail("expand: input {} does not broadcast to shape {}", input.shape(), shape);
  }
  Op op(kExpandOp, {input}, {{"sizes", after_first(shape)}});
  return op.finish(strided_view(input, resolved, *strides), {},
                   [original = input.shape()](const BackwardContext& context) {
                     return std::vector{sum_to(original, context.grad())};
                   });
}

Tensor slice(const Tensor& input, int axis, std::int64_t begin, std::int64_t end,
             std::int64_t step) {
  check_defined("slice", "input", input);
  axis = wrap_axis("slice", axis, input.dim());
  if (step < 1) fail("slice: step is {}, but must be at least 1", step);
  Op op(kSliceOp, {input},
        {{"axis", std::int64_t{axis}}, {"begin", begin}, {"end", end}, {"step", step}});
  const auto clamped = [size = input.size(axis)](std::int64_t index) {
    return std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const std::int64_t first = clamped(begin);
  const std::int64_t length = clamped(end) - first;
  Shape shape = input.shape();
  Shape strides = input.strides();
  shape[axis] = length > 0 ? (length - 1) / step + 1 : 0;
  const std::int64_t offset = element_count(shape) > 0 ? first * strides[axis] : 0;
  if (shape[axis] > 1) strides[axis] *= step;
  return op.finish(
      strided_view(input, shape, strides, offset), {},
      [=, whole = input.shape(), order = input.strides()](const BackwardContext& context) {
        if (context.grad().shape() == whole) return std::vector{context.grad()};
        // The parts of a split share one gradient, to which each adds only its own elements.
        if (Tensor& earlier = earlier_gradient(context, 0);
            earlier.defined() && is_exclusive(earlier)) {
          slice(earlier, axis, begin, end, step).add_(context.grad());
          return std::vector{Tensor()};
        }
        const Tensor grad =
            empty_strided(whole, dense_strides_like(whole, order), context.grad().dtype());
        slice(grad.zero_(), axis, begin, end, step).copy_(context.grad());
        return std::vector{grad};
      });
}

Tensor select(const Tensor& input, int axis, std::int64_t index) {
  check_defined("select", "input", input);
  const std::int64_t size = input.size(wrap_axis("select", axis, input.dim()));
  if (index < -size || index >= size) {
    fail("select: index {} is out of range for axis {} of input {}", index, axis, input.shape());
  }
  const std::int64_t at = index < 0 ? index + size : index;
  return squeeze(slice(input, axis, at, at + 1), axis);
}

const Tensor Tensor::operator[](std::int64_t index) const { return select(*this, 0, index); }

Tensor squeeze(const Tensor& input) {
  check_defined("squeeze", "input", input);
  Shape shape = input.shape();
  std::erase(shape, 1);
  return reshape(input, shape);
}

Tensor squeeze(const Tensor& input, int axis) {
  check_defined("squeeze", "input", input);
  axis = wrap_axis("squeeze", axis, std::max(input.dim(), 1));
  Shape shape = input.shape();
  if (input.dim() > 0 && shape[axis] == 1) shape.erase(shape.begin() + axis);
  return reshape(input, shape);
}

Tensor unsqueeze(const Tensor& input, int axis) {
  check_defined("unsqueeze", "input", input);
  Shape shape = input.shape();
  shape.insert(shape.begin() + wrap_axis("unsqueeze", axis, input.dim() + 1), 1);
  return reshape(input, shape);
}

std::vector<Tensor> split(const Tensor& input, std::int64_t size, int axis) {
  check_defined("split", "input", input);
  const std::int64_t total = input.size(wrap_axis("split", axis, input.dim()));
  if (size < 1) fail("split: size is {}, but must be at least 1", size);
  Shape sizes(total / size, size);
  if (total % size != 0 || total == 0) sizes.push_back(total % size);
  return split(input, sizes, axis);
}

std::vector<Tensor> split(const Tensor& input, const Shape& sizes, int axis) {
  check_defined("split", "input", input);
  const std::int64_t total = input.size(wrap_axis("split", axis, input.dim()));
  std::vector<Tensor> parts;
  std::int64_t begin = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > total - begin) break;
    parts.push_back(slice(input, axis, begin, begin + size));
    begin += size;
  }
  if (parts.size() != sizes.size() || begin != total) {
    fail("split: sizes {} must be 0 or more and add up to the {} of axis {} of input {}", sizes,
         total, axis, input.shape());
  }
  return parts;
}

const OpList kViewOps = {&kReshapeOp, &kPermuteOp, &kExpandOp, &kSliceOp, &kBatchedOp};

}  // namespace linnet
