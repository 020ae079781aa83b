#include <linnet/activation.h>
#include <linnet/runtime.h>

#include <optional>

#include "core/internal/check.h"
#include "core/internal/precision.h"
#include "core/internal/strides.h"
#include "core/internal/tape.h"
#include "core/internal/tensor_impl.h"
#include "ops/fusion/fusion.h"
#include "ops/internal/definitions.h"
#include "ops/kernels/elementwise/activation.h"
#include "ops/kernels/packed/bytes.h"
#include "ops/kernels/tile/rows.h"

namespace linnet {
namespace {

using kernels::Activation;

/// A gate has one pixel, and is read whole.
bool is_gate(const Tensor& images) { return images.size(2) * images.size(3) == 1; }

/// activation(input) as a deferred affine, where the next kernel can apply it well.
std::optional<DeferredAffine> activated_affine(const Tensor& input, Activation activation) {
  constexpr std::int64_t kLeastChannels = 8;  // Fewer leave most lanes idle.
  if (!fusion_enabled()) return std::nullopt;
  std::optional<DeferredAffine> affine;
  const auto pending = pending_affine(input);
  if (pending && pending->activation.is_identity() && !pending->gradient.defined() &&
      !pending->gates.defined()) {
    affine = *pending;
  } else if (input.dim() == 4 && input.size(1) >= kLeastChannels && !is_gate(input) &&
             input.is_contiguous(Layout::ChannelsLast)) {
    affine = DeferredAffine(input);
  }
  if (affine) affine->activation = activation;
  return affine;
}

/// The activation itself, or with `gradient` its backward, for any layout.
Tensor activate_elements(Activation activation, const Tensor& input, const Tensor& gradient) {
  const Tensor x = is_dense(input) ? input : input.clone();
  const bool alike =
      !gradient.defined() || same_strides(x.shape(), x.strides(), gradient.strides());
  const Tensor g = alike ? gradient : empty_like(x).copy_(gradient);
  Tensor output = empty_like(x);
  launch({x, g}, output, [=, dtype = x.dtype(), count = x.numel()](const KernelCall& call) {
    kernels::activate(activation, dtype, count, call.inputs[0], call.inputs[1], call.output);
  });
  return output;
}

Tensor activation_gradient(Activation activation, bool mixed, const BackwardContext& context) {
  if (backward_was_fused(context)) return context.grad();
  const Tensor& input = context.saved(0);
  const std::optional<DeferredAffine> affine = activated_affine(input, activation);
  if (!affine) return activate_elements(activation, input, context.grad());
  RowOutput output(input.shape(), input.dtype(), mixed && is_whole_gradient(context, 0));
  output.pass_back_through(*affine);
  kernels::transfer_rows(affine->rows(), as_rows_or_slice(context.grad()).prologue(),
                         output.epilogue());
  return output.finish();
}

const detail::SessionRules kIdentityRules = {.on_bytes = [](const NodeCall& call) {
  return kernels::convert_kernel(element_count(call.shape), call.inputs[0].quant, call.stage);
}};

}  // namespace

const OpDef kIdentityOp = {.name = "identity",
                           .forward = [](const Tensors& in, const Settings&) { return in[0]; },
                           .to_onnx = [](OnnxBuilder& onnx) { return onnx.input(0); },
                           .session = &kIdentityRules};

Tensor activate_now(Activation activation, const Tensor& input) {
  return activation.is_identity() ? input : activate_elements(activation, input, {});
}

Tensor detail::activate(std::string_view name, const Tensor& input, double parameter) {
  check_floating(name, "input", input);
  const Activation activation = Activation::named(name, parameter).value();
  Op op(
      name, kIdentityOp, {input},
      parameter != 0 ? std::vector<Attribute>{{"parameter", parameter}} : std::vector<Attribute>());
  const std::optional<DeferredAffine> affine = activated_affine(input, activation);
  Tensor output =
      op.finish(affine ? defer(*affine) : activate_elements(activation, input, {}), {input},
                [activation, mixed = stores_bfloat16()](const BackwardContext& context) {
                  return std::vector{activation_gradient(activation, mixed, context)};
                });
  if (affine) offer_backward_fusion(output);
  return output;
}

const OpList kActivationOps = {&kIdentityOp};

}  // namespace linnet
