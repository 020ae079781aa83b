// The losses that compare element by element.
#include "ops/loss/loss.h"

#include <linnet/reduction.h>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "ops/elementwise/elementwise.h"

namespace linnet {
namespace {

void check_same_shape(std::string_view op, std::string_view role, const Tensor& input,
                      const Tensor& targets) {
  check_floating(op, role, input);
  check_floating(op, "targets", targets);
  if (input.shape() != targets.shape()) {
    fail("{}: {} {} and targets {} must have one shape", op, role, input.shape(), targets.shape());
  }
}

void check_element_weight(std::string_view op, std::string_view role, const Tensor& weight,
                          const Tensor& logits) {
  if (!weight.defined()) return;
  check_fixed_weight(op, role, weight);
  if (weight.dtype() != logits.dtype() || !broadcast_strides(weight, logits.shape())) {
    fail("{}: {} is {} {}, but must be {} and broadcast to {}", op, role, weight.dtype(),
         weight.shape(), logits.dtype(), logits.shape());
  }
}

enum class Distance { Squared, Absolute };

Tensor distance_loss(const char* name, Distance distance, const Tensor& input,
                     const Tensor& targets, Reduction reduction) {
  check_same_shape(name, "input", input, targets);
  const DType dtype = common_dtype(name, input, targets);
  Op op(name, {input.to(dtype), targets.to(dtype)}, {loss_attribute(reduction)});
  const LossReduction batch = {reduction, static_cast<double>(input.numel())};
  const Tensor error = input - targets;
  const Tensor losses = distance == Distance::Squared ? error * error : abs(error);
  return op.finish(
      batch.apply(losses), {error}, [name, distance, batch](const BackwardContext& context) {
        const Tensor each = batch.gradient(context.grad());
        const Tensor gradient = distance == Distance::Squared ? context.saved(0) * (2 * each)
                                                              : evaluate(name, Formula::AbsGradient,
                                                                         {context.saved(0), each});
        return std::vector{context.needs_grad(0) ? gradient : Tensor(),
                           context.needs_grad(1) ? -gradient : Tensor()};
      });
}

}  // namespace

Tensor LossReduction::apply(const Tensor& losses) const {
  if (reduction == Reduction::None) return losses;
  return reduction == Reduction::Mean ? sum(losses) / mean_divisor : sum(losses);
}

Tensor LossReduction::gradient(const Tensor& grad) const {
  return reduction == Reduction::Mean ? grad / mean_divisor : grad;
}

Attribute loss_attribute(Reduction reduction) {
  return {"reduction", static_cast<std::int64_t>(reduction)};
}

void check_fixed_weight(std::string_view op, std::string_view role, const Tensor& weight) {
  if (grad_enabled() && weight.defined() && weight.requires_grad()) {
    fail("{}: {} requires a gradient, but gets none; detach it", op, role);
  }
}

Tensor mse_loss(const Tensor& input, const Tensor& targets, const LossOptions& options) {
  return distance_loss("mse_loss", Distance::Squared, input, targets, options.reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& targets, const LossOptions& options) {
  return distance_loss("l1_loss", Distance::Absolute, input, targets, options.reduction);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& targets, const SmoothL1Options& options) {
  check_same_shape("smooth_l1_loss", "input", input, targets);
  const double beta = options.beta;
  if (!(beta >= 0)) fail("smooth_l1_loss: beta is {}, but must be 0 or more", beta);
  const Tensor distance = abs(input - targets);
  const Tensor near = clamp(distance, {}, beta);
  const Tensor losses = beta == 0 ? distance : near * near / (2 * beta) + (distance - near);
  return LossReduction{options.reduction, static_cast<double>(input.numel())}.apply(losses);
}

Tensor kl_div(const Tensor& input, const Tensor& targets, const KlDivOptions& options) {
  check_same_shape("kl_div", "input", input, targets);
  const Tensor chances = options.log_target ? exp(targets) : targets;
  // A class with no share in the target adds nothing, even if its input is -inf.
  const Tensor absent = chances == 0;
  const Tensor logs = options.log_target ? targets : log(where(absent, 1, targets));
  const std::int64_t count = options.batch_mean && input.dim() > 0 ? input.size(0) : input.numel();
  return LossReduction{options.reduction, static_cast<double>(count)}.apply(
      chances * where(absent, 0, logs - input));
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const BinaryCrossEntropyOptions& options) {
  static constexpr std::string_view kName = "binary_cross_entropy_with_logits";
  check_same_shape(kName, "logits", logits, targets);
  check_element_weight(kName, "weight", options.weight, logits);
  check_element_weight(kName, "pos_weight", options.pos_weight, logits);
  const Tensor chances = targets.to(logits.dtype());
  Op op(kName, {logits, chances, options.weight, options.pos_weight},
        {loss_attribute(options.reduction)});
  const LossReduction batch = {options.reduction, static_cast<double>(logits.numel())};
  const Tensor pos_weight =
      options.pos_weight.defined() ? options.pos_weight : ones({}, logits.dtype());
  Tensor losses = evaluate(kName, Formula::LogisticLoss, {logits, chances, pos_weight});
  if (options.weight.defined()) losses = losses * options.weight;
  return op.finish(batch.apply(losses), {logits, chances, pos_weight, options.weight},
                   [batch](const BackwardContext& context) {
                     const Tensor& x = context.saved(0);
                     Tensor each = batch.gradient(context.grad());
                     if (context.saved(3).defined()) each = each * context.saved(3);
                     std::vector<Tensor> grads(4);
                     if (context.needs_grad(0)) {
                       grads[0] = evaluate(kName, Formula::LogisticLossGradient,
                                           {x, context.saved(1), context.saved(2), each});
                     }
                     if (context.needs_grad(1)) {  // The loss is linear in the target.
                       const auto loss_at = [&](double target) {
                         return evaluate(kName, Formula::LogisticLoss,
                                         {x, full({}, target, x.dtype()), context.saved(2)});
                       };
                       grads[1] = (loss_at(1) - loss_at(0)) * each;
                     }
                     return grads;
                   });
}

Tensor quality_focal_loss(const Tensor& logits, const Tensor& targets, const LossOptions& options) {
  static constexpr std::string_view kName = "quality_focal_loss";
  check_same_shape(kName, "logits", logits, targets);
  check_fixed_weight(kName, "targets", targets);
  const Tensor quality = targets.to(logits.dtype());
  Op op(kName, {logits, quality}, {loss_attribute(options.reduction)});
  const LossReduction batch = {options.reduction, static_cast<double>(logits.numel())};
  return op.finish(batch.apply(evaluate(kName, Formula::QualityFocalLoss, {logits, quality})),
                   {logits, quality}, [batch](const BackwardContext& context) {
                     const Tensor each = batch.gradient(context.grad());
                     return std::vector{evaluate(kName, Formula::QualityFocalLossGradient,
                                                 {context.saved(0), context.saved(1), each}),
                                        Tensor()};
                   });
}

}  // namespace linnet
