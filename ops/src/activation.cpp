#include <linnet/activation.h>
#include <linnet/mixed_precision.h>
#include <linnet/runtime.h>

#include <optional>

#include "core/src/check.h"
#include "core/src/strides.h"
#include "core/src/tape.h"
#include "core/src/tensor_impl.h"
#include "ops/src/fusion.h"
#include "ops/src/kernels/activation.h"
#include "ops/src/kernels/rows.h"

namespace linnet {
namespace {

using kernels::Activation;

/// activation(input) as a recipe, where the next kernel can apply it well.
std::optional<Recipe> activated_recipe(const Tensor& input, Activation activation) {
  constexpr std::int64_t kLeastChannels = 8;  // Fewer leave most lanes idle.
  if (!fusion_enabled() || activation == Activation::Hardsigmoid) return std::nullopt;
  std::optional<Recipe> recipe;
  const auto pending = pending_recipe(input);
  if (pending && pending->activation == Activation::None && !pending->gradient.defined()) {
    recipe = *pending;
  } else if (input.dim() == 4 && input.size(1) >= kLeastChannels &&
             input.is_contiguous(Layout::ChannelsLast)) {
    recipe = Recipe(input);
  }
  if (recipe) recipe->activation = activation;
  return recipe;
}

/// The activation itself, or with `gradient` its backward, for any layout.
Tensor activate_elements(Activation activation, const Tensor& input, const Tensor& gradient) {
  const Tensor x = is_dense(input) ? input : input.clone();
  const bool alike =
      !gradient.defined() || same_strides(x.shape(), x.strides(), gradient.strides());
  const Tensor g = alike ? gradient : empty_like(x).copy_(gradient);
  Tensor output = empty_like(x);
  kernels::activate(activation, x.dtype(), x.numel(), read_address(x), read_address(g),
                    write_address(output));
  return output;
}

Tensor activation_gradient(Activation activation, bool mixed, const BackwardContext& context) {
  if (backward_was_fused(context)) return context.grad();
  const Tensor& input = context.saved(0);
  const std::optional<Recipe> recipe = activated_recipe(input, activation);
  if (!recipe) return activate_elements(activation, input, context.grad());
  RowOutput output(input.shape(), input.dtype(), mixed && is_whole_gradient(context, 0));
  output.pass_back_through(*recipe);
  kernels::transfer_rows(recipe->rows(), as_rows(context.grad()).source(), nullptr, output.sink());
  return output.finish();
}

Tensor activation_op(std::string_view name, Activation activation, const Tensor& input) {
  check_floating(name, "input", input);
  Op op(name, {input});
  const std::optional<Recipe> recipe = activated_recipe(input, activation);
  Tensor output =
      op.finish(recipe ? defer(*recipe) : activate_elements(activation, input, {}), {input},
                [activation, mixed = mixed_precision_enabled()](const BackwardContext& context) {
                  return std::vector{activation_gradient(activation, mixed, context)};
                });
  if (recipe) offer_backward_fusion(output);
  return output;
}

}  // namespace

Tensor relu(const Tensor& input) { return activation_op("relu", Activation::Relu, input); }

Tensor relu6(const Tensor& input) { return activation_op("relu6", Activation::Relu6, input); }

Tensor hardsigmoid(const Tensor& input) {
  return activation_op("hardsigmoid", Activation::Hardsigmoid, input);
}

Tensor hardswish(const Tensor& input) {
  return activation_op("hardswish", Activation::Hardswish, input);
}

}  // namespace linnet
