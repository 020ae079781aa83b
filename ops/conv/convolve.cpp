#include "ops/conv/convolve.h"

#include <linnet/reduction.h>

#include <utility>

#include "core/internal/profile_timer.h"
#include "core/internal/strides.h"
#include "core/internal/tape.h"
#include "ops/fusion/fusion.h"

namespace linnet {
namespace {

kernels::WeightSteps weight_steps(const Tensor& weight, std::int64_t groups, bool transposed) {
  const Shape& strides = weight.strides();
  kernels::WeightSteps steps = {weight.size(0) / groups * strides[0], strides[1], strides[0],
                                weight.dim() >= 3 ? strides[2] : 0,
                                weight.dim() == 4 ? strides[3] : 0};
  if (transposed) std::swap(steps.source, steps.target);
  return steps;
}

void run_pass(const ConvPlan& plan, const kernels::ConvPass& pass, const kernels::ConvCall& call) {
  const int products =
      (call.epilogue != nullptr ? 1 : 0) + (call.weight_gradient != nullptr ? 1 : 0);
  detail::ProfileTimer::note_work(to_string(plan.geometry.algorithm),
                                  products * plan.geometry.flops());
  if (call.epilogue != nullptr) call.epilogue->expect_workers(pass.partition.workers());
  if (pass.batch == 0) return;
  if (pass.depthwise) return kernels::convolve_depthwise(pass, call);
  if (plan.geometry.algorithm == ConvAlgorithm::Winograd) {
    return kernels::convolve_winograd(pass, call);
  }
  kernels::convolve_by_gemm(pass, call);
}

void run_col2im(const ConvPlan& plan, const DeferredAffine& gradient, const Tensor& weight,
                kernels::Epilogue& epilogue) {
  detail::ProfileTimer::note_work(to_string(plan.geometry.algorithm), plan.geometry.flops());
  epilogue.expect_workers(plan.forward.partition.workers());
  if (plan.geometry.batch == 0) return;
  const Tensor matrix = weight.contiguous(Layout::ChannelsLast);
  const std::int64_t columns = weight.numel() / weight.size(0);
  kernels::convolve_by_col2im(plan.forward,
                              {gradient.prologue(),
                               {weight.numel() / plan.geometry.groups, columns, 1, 0, 0},
                               read_address(matrix),
                               &epilogue});
}

DeferredAffine input_rows_for(const ConvPlan& plan, const Tensor& input) {
  const bool is_depthwise = plan.forward.depthwise && plan.transposed->depthwise;
  return is_depthwise ? as_rows_or_factors(input) : as_rows(input);
}

Tensor bias_gradient(const Tensor& gradient) {
  if (const auto totals = known_gradient_totals(gradient))
    return from_vector(*totals).to(gradient.dtype());
  if (!reads_best_as_rows(gradient)) {
    std::vector axes = {0, 2, 3};
    axes.resize(gradient.dim() - 1);
    return sum(gradient, axes);
  }
  const DeferredAffine rows = as_rows(gradient);
  const kernels::ChannelSums sums =
      gather_rows(rows, kernels::Gather::GradientSums, DeferredAffine(rows.values).prologue());
  return from_vector(sums.first).to(gradient.dtype());
}

/// Uninitialised, unless some taps will get no write because no phase uses them.
Tensor new_weight_gradient(const ConvGeometry& geometry, const Tensor& weight) {
  const auto& [y, x] = geometry.window;
  const bool complete = geometry.batch > 0 && y.input >= y.stride && x.input >= x.stride;
  return complete ? empty_like(weight) : zeros_like(weight);
}

}  // namespace

Tensor convolve(const ConvPlan& plan, const Tensor& input, const Tensor& weight, const Tensor& bias,
                bool may_feed_batch_norm, ConvDirection direction) {
  const ConvGeometry& geometry = plan.geometry;
  const auto& [y, x] = geometry.window;
  const bool transposed = direction == ConvDirection::Transposed;
  Shape shape = transposed ? Shape{geometry.batch, geometry.in_channels, y.input, x.input}
                           : Shape{geometry.batch, geometry.out_channels, y.output, x.output};
  shape.resize(input.dim());
  // Col2im adds up in its output.
  RowOutput output(shape, input.dtype(),
                   geometry.mixed_precision && (!transposed || plan.transposed));
  if (may_feed_batch_norm) output.gather_moments();
  const Tensor dense_bias = bias.defined() ? bias.contiguous() : bias;
  output.epilogue().bias = read_address(dense_bias);
  const DeferredAffine rows = input_rows_for(plan, input);
  const kernels::ConvCall call = {rows.prologue(),
                                  weight_steps(weight, geometry.groups, transposed),
                                  read_address(weight), &output.epilogue()};
  if (!transposed) {
    run_pass(plan, plan.forward, call);
  } else if (plan.transposed) {
    run_pass(plan, *plan.transposed, call);
  } else {
    run_col2im(plan, rows, weight, output.epilogue());
  }
  return output.finish();
}

std::vector<Tensor> convolve_backward(const ConvPlan& plan, const BackwardContext& context,
                                      const Tensor& gradient, const Tensor& input,
                                      const Tensor& weight, ConvDirection direction) {
  std::vector<Tensor> gradients(3);
  if (context.needs_grad(2)) gradients[2] = bias_gradient(gradient);
  if (!context.needs_grad(0) && !context.needs_grad(1)) return gradients;

  // The weight and its gradient share one set of steps.
  const Tensor dense_weight = is_dense(weight) ? weight : weight.clone();
  if (context.needs_grad(1)) gradients[1] = new_weight_gradient(plan.geometry, dense_weight);
  const DeferredAffine input_rows = input_rows_for(plan, input);
  const DeferredAffine gradient_rows = as_rows(gradient);
  // A pass over the gradient gives both gradients; otherwise the weight's takes the input's
  // windows.
  const bool forward = direction == ConvDirection::Forward;
  const bool transposed = forward && context.needs_grad(0) && plan.transposed;
  const bool over_gradient = transposed || !forward;
  kernels::ConvCall call = {.source = (over_gradient ? gradient_rows : input_rows).prologue(),
                            .steps = weight_steps(dense_weight, plan.geometry.groups, transposed),
                            .weight = read_address(dense_weight),
                            .partner = (over_gradient ? input_rows : gradient_rows).prologue(),
                            .weight_gradient = write_address(gradients[1])};
  const bool one_pass = over_gradient && context.needs_grad(0);
  if (!one_pass && context.needs_grad(1)) run_pass(plan, plan.forward, call);
  if (!context.needs_grad(0)) return gradients;

  RowOutput input_gradient = RowOutput::for_input_gradient(
      context, input.shape(), input.dtype(), pending_affine(input) ? &input_rows : nullptr,
      plan.geometry.mixed_precision && one_pass);
  if (one_pass) {
    call.epilogue = &input_gradient.epilogue();
    run_pass(plan, transposed ? *plan.transposed : plan.forward, call);
  } else {
    run_col2im(plan, gradient_rows, weight, input_gradient.epilogue());
  }
  gradients[0] = input_gradient.finish();
  return gradients;
}

}  // namespace linnet
