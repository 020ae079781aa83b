#include "ops/conv/convolve.h"

#include <linnet/reduction.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/internal/precision.h"
#include "core/internal/profile_timer.h"
#include "core/internal/strides.h"
#include "core/internal/tape.h"
#include "core/internal/tensor_impl.h"
#include "ops/fusion/expansion.h"
#include "ops/fusion/fusion.h"

namespace linnet {
namespace {

/// Views channels-last [N, C, H, W] as [N, C * W / width, H, width]. Pending values are
/// materialised.
Tensor with_line_width(const Tensor& tensor, std::int64_t width) {
  const Shape shape = {tensor.size(0), tensor.size(1) * tensor.size(3) / width, tensor.size(2),
                       width};
  return strided_view(tensor.contiguous(Layout::ChannelsLast), shape,
                      strides_for(shape, Layout::ChannelsLast));
}

/// Inserts `value` after the batch's and the channels'.
Shape with_third_axis(const Shape& values, std::int64_t value) {
  Shape longer = {values[0], values[1], value};
  std::copy(values.begin() + 2, values.end(), std::back_inserter(longer));
  return longer;
}

/// Channels-last [N, C * repeats, H, W] -> [N, C, repeats, H, W]
Tensor split_channels(const Tensor& tensor, std::int64_t repeats) {
  Shape shape = with_third_axis(tensor.shape(), repeats);
  Shape strides = with_third_axis(tensor.strides(), 1);
  shape[1] /= repeats;
  strides[1] = repeats;
  return strided_view(tensor, shape, strides);
}

/// Returns the input and the weight as the plan's passes take them.
std::pair<Tensor, Tensor> restate(const Restatement& how, const Tensor& input,
                                  const Tensor& weight) {
  if (how.is_identity()) return {input, weight};
  if (how.width > 1) return {with_line_width(input, 1), with_line_width(weight, 1)};
  Shape shape = input.shape();
  shape[1] *= how.repeats;
  const Tensor repeated = empty(shape, input.dtype(), Layout::ChannelsLast);
  split_channels(repeated, how.repeats)
      .copy_(strided_view(input, with_third_axis(input.shape(), 1),
                          with_third_axis(input.strides(), 0)));
  return {repeated, weight};
}

/// Turns the gradients of the restated input and weight into those of the op's own.
void undo_restatement(const Restatement& how, Tensor& input, Tensor& weight) {
  if (how.width > 1 && input.defined()) input = with_line_width(input, how.width);
  if (how.width > 1 && weight.defined()) weight = with_line_width(weight, how.width);
  if (how.repeats > 1 && input.defined()) input = sum(split_channels(input, how.repeats), {2});
}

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
  detail::ProfileTimer::note_work(
      call.partner_term ? Expansion::kName : to_string(plan.geometry.algorithm),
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

/// Uninitialised, unless some taps will get no write because no phase uses them.
Tensor new_weight_gradient(const ConvGeometry& geometry, const Tensor& weight) {
  const auto& [y, x] = geometry.window;
  const bool complete = geometry.batch > 0 && y.input >= y.stride && x.input >= x.stride;
  return complete ? empty_like(weight) : zeros_like(weight);
}

}  // namespace

Tensor convolve(const ConvPlan& plan, const Tensor& given_input, const Tensor& given_weight,
                const Tensor& bias, bool may_feed_batch_norm, ConvDirection direction) {
  const auto [input, weight] = restate(plan.restatement, given_input, given_weight);
  const ConvGeometry& geometry = plan.geometry;
  const auto& [y, x] = geometry.window;
  const bool transposed = direction == ConvDirection::Transposed;
  Shape shape = transposed ? Shape{geometry.batch, geometry.in_channels, y.input, x.input}
                           : Shape{geometry.batch, geometry.out_channels, y.output, x.output};
  shape.resize(input.dim());
  if (!transposed && !bias.defined() && geometry.algorithm == ConvAlgorithm::Pointwise &&
      Expansion::pays(plan.forward, input)) {
    return Expansion::of(plan.forward, input, weight);
  }
  // Col2im adds up in its output.
  RowOutput output(shape, input.dtype(),
                   stores_bfloat16(geometry.precision) && (!transposed || plan.transposed));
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
                                      const Tensor& gradient, const Tensor& given_input,
                                      const Tensor& given_weight, ConvDirection direction,
                                      const Expansion* expansion) {
  const auto expanded = ExpansionGradient::of(expansion, gradient);
  const DeferredAffine gradient_rows = as_rows(expanded ? expanded->gradient() : gradient);
  std::vector<Tensor> gradients(3);
  if (context.needs_grad(2)) {
    gradients[2] = from_vector(gradient_totals(gradient_rows)).to(gradient.dtype());
  }
  if (!context.needs_grad(0) && !context.needs_grad(1)) return gradients;

  auto [input, weight] =
      restate(plan.restatement, given_input, expanded ? expanded->weight() : given_weight);
  // The weight and its gradient share one set of steps.
  if (!is_dense(weight)) weight = weight.clone();
  if (context.needs_grad(1)) gradients[1] = new_weight_gradient(plan.geometry, weight);
  const DeferredAffine input_rows = expanded ? expansion->input() : input_rows_for(plan, input);

  // A pass over the gradient gives both gradients; otherwise the weight's takes the input's
  // windows.
  const bool forward = direction == ConvDirection::Forward;
  const bool transposed = forward && (context.needs_grad(0) || expanded) && plan.transposed;
  const bool over_gradient = transposed || !forward;
  std::optional<RowOutput> input_gradient;
  if (context.needs_grad(0)) {
    input_gradient = RowOutput::for_input_gradient(
        context, input.shape(), input.dtype(), pending_affine(input) ? &input_rows : nullptr,
        stores_bfloat16(plan.geometry.precision) && over_gradient);
  }
  const kernels::ConvCall call = {
      .source = (over_gradient ? gradient_rows : input_rows).prologue(),
      .steps = weight_steps(weight, plan.geometry.groups, transposed),
      .weight = read_address(weight),
      .epilogue = input_gradient && over_gradient ? &input_gradient->epilogue() : nullptr,
      .partner = (over_gradient ? input_rows : gradient_rows).prologue(),
      .weight_gradient = write_address(gradients[1]),
      .partner_term = expanded ? std::optional(expanded->partner_term()) : std::nullopt};
  if (over_gradient || context.needs_grad(1)) {
    run_pass(plan, transposed ? *plan.transposed : plan.forward, call);
  }
  if (input_gradient && !over_gradient) {
    run_col2im(plan, gradient_rows, weight, input_gradient->epilogue());
  }

  if (input_gradient) gradients[0] = input_gradient->finish();
  if (expanded && context.needs_grad(1)) gradients[1] = expanded->weight_gradient(gradients[1]);
  undo_restatement(plan.restatement, gradients[0], gradients[1]);
  return gradients;
}

}  // namespace linnet
