// The ops that linnet/rules.py is written in.
#include <linnet/linnet.h>

#include "core/internal/check.h"
#include "ops/reduction/sum_to.h"
#include "python/src/module.h"

namespace linnet::python {
namespace {

using Maybe = const std::optional<Tensor>&;
using In = const Tensor&;
using Pair = std::array<std::int64_t, 2>;
using Axes = const std::vector<int>&;

Tensor or_none(Maybe tensor) { return tensor.value_or(Tensor()); }
Size2d size_of(Pair pair) { return {pair[0], pair[1]}; }
Padding padding_of(Pair pair) { return {pair[0], pair[1]}; }

/// Each argument may be None, which only an optional one accepts.
template <typename Result, typename... Arguments>
void def(nb::module_& module, const char* name, Result (*function)(Arguments...)) {
  module.def(name, function, (void(sizeof(Arguments)), nb::arg().none())..., WithoutGil());
}

template <typename Operation>
void def_arithmetic(nb::module_& module, const char* name) {
  def(
      module, name, +[](In a, In b) { return Operation()(a, b); });
  def(
      module, name, +[](In a, double b) { return Operation()(a, b); });
  def(
      module, name, +[](double a, In b) { return Operation()(a, b); });
}

/// sum(x * x, axes, keepdim), with one pass over x in each direction.
Tensor sum_of_squares(In x, Axes axes, bool keepdim) {
  Shape kept = axes.empty() ? Shape(x.dim(), 1) : x.shape();
  for (const int axis : axes) kept[wrap_axis("norm", axis, x.dim())] = 1;
  const Tensor sums = [&] {
    Op op("sum_of_squares", {x});
    return op.finish(sum_product_to(kept, x, x), {x}, [](const BackwardContext& context) {
      return std::vector{context.saved(0) * (2 * context.grad())};
    });
  }();
  return sum(sums, axes, keepdim);  // This only drops the axes.
}

void bind_layers(nb::module_& module) {
  def(
      module, "conv2d",
      +[](In x, In weight, Maybe bias, Pair stride, Pair padding, Pair dilation,
          std::int64_t groups) {
        return conv2d(x, weight, or_none(bias),
                      {size_of(stride), padding_of(padding), size_of(dilation), groups});
      });
  def(
      module, "conv_transpose2d",
      +[](In x, In weight, Maybe bias, Pair stride, Pair padding, Pair extra, Pair dilation,
          std::int64_t groups) {
        return conv_transpose2d(
            x, weight, or_none(bias),
            {size_of(stride), padding_of(padding), size_of(extra), size_of(dilation), groups});
      });
  def(
      module, "linear",
      +[](In x, In weight, Maybe bias) { return linear(x, weight, or_none(bias)); });
  def(
      module, "batch_norm",
      +[](In x, Maybe mean, Maybe variance, Maybe weight, Maybe bias, bool training,
          double momentum, double eps) {
        return batch_norm(x, or_none(weight), or_none(bias), or_none(mean), or_none(variance),
                          {training, momentum, eps});
      });
  def(
      module, "layer_norm", +[](In x, const Shape& shape, Maybe weight, Maybe bias, double eps) {
        return layer_norm(x, shape, or_none(weight), or_none(bias), {eps});
      });
  def(
      module, "group_norm", +[](In x, std::int64_t groups, Maybe weight, Maybe bias, double eps) {
        return group_norm(x, groups, or_none(weight), or_none(bias), {eps});
      });
  def(
      module, "attention",
      +[](In query, In key, In value, Maybe mask, bool is_causal, std::optional<double> scale) {
        return scaled_dot_product_attention(query, key, value, {or_none(mask), is_causal, scale});
      });
  def(
      module, "max_pool2d", +[](In x, Pair kernel, Pair stride, Pair padding, bool ceil_mode) {
        return max_pool2d(x, size_of(kernel), {size_of(stride), padding_of(padding), ceil_mode});
      });
  def(
      module, "avg_pool2d",
      +[](In x, Pair kernel, Pair stride, Pair padding, bool ceil_mode, bool counts_padding) {
        return avg_pool2d(x, size_of(kernel),
                          {size_of(stride), padding_of(padding), ceil_mode, counts_padding});
      });
  def(
      module, "adaptive_avg_pool2d",
      +[](In x, Pair size) { return adaptive_avg_pool2d(x, size_of(size)); });
  def(module, "global_avg_pool", global_avg_pool);
  def(
      module, "upsample", +[](In x, Pair size, double scale, int mode, bool align_corners) {
        return upsample(x, {size_of(size), scale, static_cast<UpsampleMode>(mode), align_corners});
      });
}

}  // namespace

void bind_ops(nb::module_& module) {
  bind_layers(module);
  def_arithmetic<std::plus<>>(module, "add");
  def_arithmetic<std::minus<>>(module, "sub");
  def_arithmetic<std::multiplies<>>(module, "mul");
  def_arithmetic<std::divides<>>(module, "div");
  def(
      module, "activate", +[](In x, const std::string& name, double parameter) {
        return detail::activate(name, x, parameter);
      });
  def(
      module, "tanh", +[](In x) { return tanh(x); });
  def(module, "matmul", matmul);
  def(module, "softmax", softmax);
  def(
      module, "mean", +[](In x, Axes axes, bool keepdim) { return mean(x, axes, keepdim); });
  def(
      module, "sum", +[](In x, Axes axes, bool keepdim) { return sum(x, axes, keepdim); });
  def(
      module, "norm", +[](In x, Axes axes, bool keepdim) {
        // At 0 the root's slope is infinite, and PyTorch's gradient is 0.
        const Tensor squares = sum_of_squares(x, axes, keepdim);
        const Tensor is_zero = eq(squares, 0);
        return where(is_zero, 0, sqrt(where(is_zero, 1, squares)));
      });
  def(
      module, "pad",
      +[](In x, const Shape& amounts, double value) { return pad(x, amounts, {.value = value}); });
  def(module, "cat", cat);
  def(module, "reshape", reshape);
  def(module, "flatten", flatten);
  def(module, "permute", permute);
  def(module, "transpose", transpose);
  def(module, "expand", expand);
  def(module, "slice", slice);
  def(
      module, "select", +[](In x, int axis, std::int64_t index) { return select(x, axis, index); });
  def(module, "unsqueeze", unsqueeze);
}

}  // namespace linnet::python
