// Ops that walk each line along an axis from end to end: running sums and sorting.
#include <linnet/indexing.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "ops/internal/definitions.h"

namespace linnet {
namespace {

/// Launches `body(line, size, result)` for each line, with its axis innermost. A result has `count`
/// values.
template <typename In, typename Out, typename Body>
Tensor map_lines(const Tensor& input, int axis, std::int64_t count, Body body) {
  const Tensor lines = transpose(input, axis, -1).contiguous();
  Shape shape = lines.shape();
  const std::int64_t size = std::exchange(shape.back(), count);
  const Tensor output = empty(shape, dtype_of<Out>);
  if (count == 0) return transpose(output, axis, -1);
  launch({lines}, output, [=, total = output.numel() / count](const KernelCall& call) {
    parallel_for(total, kElementGrain / size, [&](Range range) {
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        body(call.in<In>(0) + i * size, size, call.out<Out>() + i * count);
      }
    });
  });
  return transpose(output, axis, -1);
}

/// Integers sum unsigned, so that overflow wraps.
template <typename T, typename Total>
Tensor running_sums(const Tensor& input, int axis) {
  return map_lines<T, T>(input, axis, input.size(axis),
                         [](const T* line, std::int64_t size, T* to) {
                           Total total = 0;
                           for (std::int64_t i = 0; i < size; ++i)
                             to[i] = static_cast<T>(total += line[i]);
                         });
}

const OpDef kCumsumOp = {"cumsum",
                         1,
                         along_axis<cumsum>,
                         nullptr,
                         [](OnnxBuilder& onnx) {
                           const Tensor axis = full({}, onnx.settings().real("axis"), DType::Int64);
                           return onnx.op("CumSum", {onnx.input(0), onnx.constant(axis)});
                         },
                         &kPromotedDTypes};

/// The indices of the first `count` values of each sorted line.
Tensor leading_indices(std::string_view name, const Tensor& input, int axis,
                       std::optional<std::int64_t> count, bool descending) {
  check_defined(name, "input", input);
  axis = wrap_axis(name, axis, input.dim());
  const std::int64_t k = count.value_or(input.size(axis));
  if (k < 0 || k > input.size(axis)) {
    fail("{}: k is {}, but axis {} of {} has {}", name, k, axis, input.shape(), input.size(axis));
  }
  Op op(name, {input}, {{"axis", std::int64_t{axis}}});
  return op.finish(with_element(input.dtype(), [&]<typename T>() {
    return map_lines<T, std::int64_t>(
        input, axis, k, [=](const T* line, std::int64_t size, std::int64_t* to) {
          const auto less = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
          const auto precedes = [&](std::int64_t i, std::int64_t j) {
            const T a = line[descending ? j : i];
            const T b = line[descending ? i : j];
            return less(a, b) || (!less(b, a) && i < j);
          };
          Shape order(size);
          std::iota(order.begin(), order.end(), 0);
          std::nth_element(order.begin(), order.begin() + k, order.end(), precedes);
          std::sort(order.begin(), order.begin() + k, precedes);
          std::copy_n(order.begin(), k, to);
        });
  }));
}

}  // namespace

Tensor cumsum(const Tensor& input, int axis) {
  check_defined("cumsum", "input", input);
  axis = wrap_axis("cumsum", axis, input.dim());
  Op op(kCumsumOp, {input}, {{"axis", std::int64_t{axis}}});
  if (!is_floating(input.dtype())) {
    return op.finish(running_sums<std::int64_t, std::uint64_t>(input.to(DType::Int64), axis));
  }
  return op.finish(
      with_floating(input.dtype(),
                    [&]<typename T>() { return running_sums<T, double>(input, axis); }),
      {}, [axis](const BackwardContext& context) {
        return std::vector{flip(cumsum(flip(context.grad(), {axis}), axis), {axis})};
      });
}

Tensor argsort(const Tensor& input, int axis, bool descending) {
  return leading_indices("argsort", input, axis, {}, descending);
}

Sorted sort(const Tensor& input, int axis, bool descending) {
  const Tensor indices = leading_indices("sort", input, axis, {}, descending);
  return {gather(input, axis, indices), indices};
}

Sorted topk(const Tensor& input, std::int64_t k, int axis, bool largest) {
  const Tensor indices = leading_indices("topk", input, axis, k, largest);
  return {gather(input, axis, indices), indices};
}

const OpList kScanOps = {&kCumsumOp};

}  // namespace linnet
