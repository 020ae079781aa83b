#include <linnet/arithmetic.h>
#include <linnet/norm.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "core/internal/op_observer.h"
#include "core/internal/profile_timer.h"
#include "core/internal/strides.h"
#include "core/internal/tape.h"
#include "core/internal/tensor_impl.h"
#include "ops/fusion/fusion.h"
#include "ops/internal/batch_share.h"
#include "ops/kernels/norm/batch_norm.h"
#include "ops/kernels/tile/rows.h"

namespace linnet {
namespace {

using PerChannel = std::vector<double>;
using kernels::ChannelSums;

/// What batch norm did to each channel: scale * (x - mean) + bias.
struct Normalisation {
  bool from_batch = false;
  GatherRanks gather_ranks;  // Set if the batch is spread over several processes.
  double count = 0;          // Values in each channel.
  PerChannel mean;
  PerChannel inverse_deviation;
  PerChannel scale;
};

kernels::Planes planes_of(const Tensor& input) {
  return {input.size(0),
          input.dim() == 2 ? 1 : input.size(2) * (input.dim() == 4 ? input.size(3) : 1)};
}

/// Planes of one value are channels-last too, and vectorise far better that way.
bool takes_plane_kernel(const Tensor& input) {
  const bool planes = planes_of(input).size > 1 && (input.size(1) == 1 || input.is_contiguous());
  detail::ProfileTimer::note_work(planes ? "planes" : "rows", 0);
  return planes;
}

/// The plain values of a tensor, in the layout that the chosen kernel reads.
DeferredAffine raw_values(const Tensor& tensor, bool planes) {
  return DeferredAffine(tensor.contiguous(planes ? Layout::RowMajor : Layout::ChannelsLast));
}

/// The plain values of the gradient of `output`. A slice of channels, which is what `cat` passes
/// back, has to be copied, and that pass gathers its sums too.
DeferredAffine gradient_values(const Tensor& gradient, const DeferredAffine& output, bool planes) {
  if (planes || gradient.is_contiguous(Layout::ChannelsLast)) return raw_values(gradient, planes);
  DeferredAffine rows = as_rows_or_slice(gradient);
  if (rows.whole_channels == 0) return rows;
  RowOutput copy(gradient.shape(), gradient.dtype(), /*allows_bfloat16=*/false);
  copy.pass_back_through(output);
  kernels::transfer_rows(output.rows(), rows.prologue(), copy.epilogue());
  return DeferredAffine(copy.finish());
}

/// Applies a deferred affine's constants: at once for planes, and as late as possible for rows.
Tensor apply_constants(const DeferredAffine& affine, bool planes) {
  if (!planes) return defer(affine);
  Tensor output = empty(affine.values.shape(), affine.values.dtype());
  kernels::form_planes(planes_of(output), affine.prologue(), write_address(output));
  return output;
}

double rounded_to(DType dtype, double value) {
  return dtype == DType::Float32 ? static_cast<float>(value) : value;
}

// These run between parallel regions, where an op for each conversion would show on many cores.

PerChannel values_of(const Tensor& tensor) {
  PerChannel values(tensor.size(0));
  with_floating(tensor.dtype(), [&]<typename T>() {
    const T* const from = tensor.data<T>();
    const std::int64_t step = tensor.strides()[0];
    for (std::int64_t c = 0; c < std::ssize(values); ++c) values[c] = from[c * step];
  });
  return values;
}

Tensor tensor_of(const PerChannel& values, DType dtype) {
  Tensor tensor = empty({std::ssize(values)}, dtype);
  with_floating(dtype, [&]<typename T>() { std::ranges::copy(values, write_pointer<T>(tensor)); });
  return tensor;
}

/// The constants of scale * (x - mean) + shift + gain * g. The shift absorbs the mean's rounding.
Tensor channel_constants(DType dtype, const PerChannel& mean, const PerChannel& scale,
                         const PerChannel& shift, const PerChannel& gain) {
  const std::size_t channels = mean.size();
  PerChannel constants(kernels::kConstantCount * channels);
  for (std::size_t c = 0; c < channels; ++c) {
    const double stored_mean = rounded_to(dtype, mean[c]);
    constants[kernels::kMean * channels + c] = stored_mean;
    constants[kernels::kScale * channels + c] = scale[c];
    constants[kernels::kShift * channels + c] = shift[c] + scale[c] * (stored_mean - mean[c]);
    constants[kernels::kGain * channels + c] = gain[c];
  }
  return tensor_of(constants, dtype);
}

ChannelSums moments_of(const DeferredAffine& input, bool planes) {
  if (auto known = known_moments(input.values)) return *std::move(known);
  return planes ? kernels::plane_moments(planes_of(input.values), input.prologue())
                : gather_rows(input, kernels::Gather::Moments);
}

ChannelSums gradient_sums_of(const DeferredAffine& gradient, const DeferredAffine& output,
                             bool planes) {
  if (auto known = known_gradient_sums(gradient.values, output.constants)) return *std::move(known);
  return planes ? kernels::plane_gradient_sums(planes_of(output.values), output.prologue(),
                                               read_address(gradient.values))
                : gather_rows(gradient, kernels::Gather::GradientSums, output.prologue());
}

double values_per_channel(const Tensor& input) {
  return static_cast<double>(input.size(0) * planes_of(input).size);
}

/// The reduce step: turns the sums over `input` into those over the whole batch.
ChannelSums over_all_ranks(ChannelSums sums, kernels::Gather kind, const Tensor& input,
                           const GatherRanks& gather_ranks) {
  sums.count = values_per_channel(input);
  if (!gather_ranks) return sums;
  return kernels::Epilogue{
      .channels = input.size(1), .gather = kind, .partials = gather_ranks(sums)}
      .total();
}

/// The sum of g * normalised input.
PerChannel weight_gradient_of(const Normalisation& norm, const ChannelSums& sums, DType dtype) {
  PerChannel gradient(norm.mean.size());
  for (std::size_t c = 0; c < gradient.size(); ++c) {
    const double rounding = rounded_to(dtype, norm.mean[c]) - norm.mean[c];
    gradient[c] = (sums.second[c] + rounding * sums.first[c]) * norm.inverse_deviation[c];
  }
  return gradient;
}

void update_running(const Tensor& running, const PerChannel& batch, double factor,
                    double momentum) {
  with_floating(running.dtype(), [&]<typename T>() {
    T* const values = write_pointer<T>(running);
    const std::int64_t step = running.strides()[0];
    for (std::int64_t c = 0; c < std::ssize(batch); ++c) {
      values[c * step] =
          static_cast<T>((1 - momentum) * values[c * step] + momentum * factor * batch[c]);
    }
  });
}

std::vector<Tensor> batch_norm_backward(const Normalisation& norm, const BackwardContext& context) {
  const bool planes = takes_plane_kernel(context.saved(0));
  DeferredAffine input = raw_values(context.saved(0), planes);
  input.constants = context.saved(1);
  DeferredAffine gradient = gradient_values(context.grad(), input, planes);
  const DType dtype = input.values.dtype();
  const std::size_t channels = norm.mean.size();
  const PerChannel zero(channels);

  ChannelSums sums = {.first = zero, .second = zero};
  if (norm.from_batch || context.needs_grad(1) || context.needs_grad(2)) {
    sums = gradient_sums_of(gradient, input, planes);
  }

  Tensor input_gradient;
  if (context.needs_grad(0) && norm.from_batch) {
    // scale * (g - mean(g) - normalised * mean(g * normalised))
    const ChannelSums batch =
        over_all_ranks(sums, kernels::Gather::GradientSums, input.values, norm.gather_ranks);
    const PerChannel weight_gradient = weight_gradient_of(norm, batch, dtype);
    PerChannel slope(channels);
    PerChannel offset(channels);
    for (std::size_t c = 0; c < channels; ++c) {
      slope[c] = -norm.scale[c] * norm.inverse_deviation[c] * weight_gradient[c] / norm.count;
      offset[c] = -norm.scale[c] * batch.first[c] / norm.count;
    }
    input.constants = channel_constants(dtype, norm.mean, slope, offset, norm.scale);
    input.gradient = gradient.values;
    input_gradient = apply_constants(input, planes);
  } else if (context.needs_grad(0)) {
    gradient.constants = channel_constants(dtype, zero, norm.scale, zero, zero);
    input_gradient = apply_constants(gradient, planes);
  }
  return {input_gradient,
          tensor_of(weight_gradient_of(norm, sums, dtype), dtype),
          tensor_of(sums.first, dtype),
          {},
          {}};
}

void check_batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                      const Tensor& running_mean, const Tensor& running_var,
                      const BatchNormFuncOptions& options) {
  constexpr std::string_view kOp = "batch_norm";
  check_floating(kOp, "input", input);
  if (input.dim() < 2 || input.dim() > 4) {
    fail("batch_norm: input {} has {} axes, but must have 2 to 4", input.shape(), input.dim());
  }
  const Shape channels = {input.size(1)};
  check_optional(kOp, "weight", weight, channels, input.dtype());
  check_optional(kOp, "bias", bias, channels, input.dtype());
  check_optional(kOp, "running_mean", running_mean, channels, input.dtype());
  check_optional(kOp, "running_var", running_var, channels, input.dtype());
  if (running_mean.defined() != running_var.defined()) {
    fail("batch_norm: running_mean and running_var must both be given, or neither");
  }
  if (!options.training && !running_mean.defined()) {
    fail("batch_norm: evaluation needs running_mean and running_var");
  }
  if (running_mean.defined() && grad_enabled() &&
      (running_mean.requires_grad() || running_var.requires_grad())) {
    fail("batch_norm: running_mean and running_var cannot require a gradient");
  }
  if (options.training && running_mean.defined()) {
    check_not_broadcast("batch_norm", running_mean);
    check_not_broadcast("batch_norm", running_var);
  }
  if (!(options.momentum >= 0 && options.momentum <= 1 && options.eps >= 0)) {
    fail("batch_norm: momentum is {} and eps {}, but they must be from 0 to 1, and 0 or more",
         options.momentum, options.eps);
  }
  if (options.training && values_per_channel(input) == 1 && !batch_share().gather_ranks) {
    fail("batch_norm: training needs more than one value per channel, but input {} has 1",
         input.shape());
  }
}

/// What a graph holds: a product and a sum, which fold into the layer before them.
Tensor scaled_and_shifted(const Tensor& input, const Tensor& weight, const Tensor& bias,
                          const Tensor& mean, const Tensor& variance,
                          const BatchNormFuncOptions& options) {
  if (options.training) {
    fail("capture: batch_norm uses the batch's statistics, and so mixes its samples");
  }
  Tensor scale = 1 / sqrt(variance.to(DType::Float64) + options.eps);
  if (weight.defined()) scale = scale * weight;
  const Tensor shift = bias.defined() ? bias - scale * mean : -scale * mean;
  Shape channels(input.dim() - 1, 1);
  channels[0] = input.size(1);
  return input * reshape(scale, channels).to(input.dtype()) +
         reshape(shift, channels).to(input.dtype());
}

}  // namespace

Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options) {
  check_batch_norm(input, weight, bias, running_mean, running_var, options);
  if (OpObserver::is_watching()) {
    return scaled_and_shifted(input, weight, bias, running_mean, running_var, options);
  }
  Op op("batch_norm", {input, weight, bias, running_mean, running_var},
        {{"training", std::int64_t{options.training}}, {"eps", options.eps}});
  const bool planes = takes_plane_kernel(input);
  DeferredAffine affine = raw_values(input, planes);
  const std::size_t channels = input.size(1);
  const PerChannel zero(channels);

  Normalisation norm;
  norm.from_batch = options.training;
  PerChannel variance;
  if (options.training) {
    norm.gather_ranks = batch_share().gather_ranks;
    ChannelSums moments = over_all_ranks(moments_of(affine, planes), kernels::Gather::Moments,
                                         input, norm.gather_ranks);
    norm.count = moments.count;
    norm.mean = std::move(moments.first);
    variance = std::move(moments.second);
    for (double& value : variance) value = std::max(value, 0.0) / std::max(norm.count, 1.0);
    if (running_mean.defined() && norm.count > 0) {
      update_running(running_mean, norm.mean, 1, options.momentum);
      update_running(running_var, variance, norm.count / (norm.count - 1), options.momentum);
    }
  } else {
    norm.mean = values_of(running_mean);
    variance = values_of(running_var);
  }
  norm.scale = weight.defined() ? values_of(weight) : PerChannel(channels, 1);
  norm.inverse_deviation = zero;
  for (std::size_t c = 0; c < channels; ++c) {
    norm.inverse_deviation[c] = 1 / std::sqrt(variance[c] + options.eps);
    norm.scale[c] *= norm.inverse_deviation[c];
  }
  affine.constants = channel_constants(input.dtype(), norm.mean, norm.scale,
                                       bias.defined() ? values_of(bias) : zero, zero);

  Tensor output = op.finish(apply_constants(affine, planes), {input, affine.constants},
                            [norm = std::move(norm)](const BackwardContext& context) {
                              return batch_norm_backward(norm, context);
                            });
  offer_backward_fusion(output);
  return output;
}

}  // namespace linnet
