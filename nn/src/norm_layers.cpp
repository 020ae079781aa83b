#include <linnet/autograd.h>
#include <linnet/norm.h>
#include <linnet/norm_layers.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <utility>

#include "core/internal/check.h"
#include "nn/internal/init.h"

namespace linnet::nn {

BatchNorm::BatchNorm(std::int64_t channels, const BatchNormOptions& options) : options_(options) {
  check_size("BatchNorm", "channels", channels);
  if (options.affine) {
    weight_ = parameter("weight", ones({channels}));
    bias_ = parameter("bias", zeros({channels}));
  }
  if (options.track_running_stats) {
    running_mean_ = buffer("running_mean", zeros({channels}));
    running_var_ = buffer("running_var", ones({channels}));
    num_batches_tracked_ = buffer("num_batches_tracked", zeros({}, DType::Int64));
  }
  clone_with<BatchNorm>(channels, options);
}

void BatchNorm::copy_members(const Module& original) {
  options_ = static_cast<const BatchNorm&>(original).options_;
}

Tensor BatchNorm::forward(const Tensor& input) {
  Tensor output = batch_norm(input, weight_, bias_, running_mean_, running_var_,
                             {.training = is_training() || !options_.track_running_stats,
                              .momentum = options_.momentum,
                              .eps = options_.eps});
  if (is_training() && options_.track_running_stats) {
    ++*num_batches_tracked_.mutable_data<std::int64_t>();
  }
  return output;
}

InstanceNorm::InstanceNorm(std::int64_t channels, const InstanceNormOptions& options)
    : channels_(channels), options_(options) {
  check_size("InstanceNorm", "channels", channels);
  if (options.affine) {
    weight_ = parameter("weight", ones({channels}));
    bias_ = parameter("bias", zeros({channels}));
  }
  if (options.track_running_stats) {
    running_mean_ = buffer("running_mean", zeros({channels}));
    running_var_ = buffer("running_var", ones({channels}));
    buffer("num_batches_tracked", zeros({}, DType::Int64));  // PyTorch stores it, and leaves it 0.
  }
  clone_with<InstanceNorm>(channels, options);
}

Tensor InstanceNorm::forward(const Tensor& input) {
  check_floating("InstanceNorm", "input", input);
  if ((input.dim() != 3 && input.dim() != 4) || input.size(1) != channels_) {
    fail("InstanceNorm: input is {0}, but must be [N, {1}, L] or [N, {1}, H, W]", input.shape(),
         channels_);
  }
  if (options_.track_running_stats && !is_training()) {
    return batch_norm(input, weight_, bias_, running_mean_, running_var_, {.eps = options_.eps});
  }
  if (input.size(2) == 1 && input.size(-1) == 1) {
    fail("InstanceNorm: input is {}, but each channel needs more than one value", input.shape());
  }
  Tensor output = group_norm(input, channels_, weight_, bias_, {.eps = options_.eps});
  if (options_.track_running_stats && input.numel() > 0) update_running_stats(input);
  return output;
}

void InstanceNorm::update_running_stats(const Tensor& input) const {
  const NoGrad no_grad;
  const Tensor lines = flatten(input, 2);
  const double momentum = options_.momentum;
  running_mean_.mul_(1 - momentum).add_(mean(lines, {0, 2}), momentum);
  running_var_.mul_(1 - momentum).add_(mean(var(lines, 2), 0), momentum);
}

LayerNorm::LayerNorm(Shape shape, const LayerNormOptions& options)
    : shape_(std::move(shape)), eps_(options.eps) {
  check_size("LayerNorm", "the number of axes", std::ssize(shape_));
  for (const std::int64_t size : shape_) check_size("LayerNorm", "a size in the shape", size);
  if (options.affine) weight_ = parameter("weight", ones(shape_));
  if (options.affine && options.bias) bias_ = parameter("bias", zeros(shape_));
  clone_with<LayerNorm>(shape_, options);
}

Tensor LayerNorm::forward(const Tensor& input) {
  return layer_norm(input, shape_, weight_, bias_, {.eps = eps_});
}

GroupNorm::GroupNorm(std::int64_t groups, std::int64_t channels, const GroupNormOptions& options)
    : groups_(groups), eps_(options.eps) {
  check_size("GroupNorm", "groups", groups);
  check_size("GroupNorm", "channels", channels);
  if (channels % groups != 0) {
    fail("GroupNorm: groups={} must divide channels={}", groups, channels);
  }
  if (options.affine) {
    weight_ = parameter("weight", ones({channels}));
    bias_ = parameter("bias", zeros({channels}));
  }
  clone_with<GroupNorm>(groups, channels, options);
}

Tensor GroupNorm::forward(const Tensor& input) {
  return group_norm(input, groups_, weight_, bias_, {.eps = eps_});
}

}  // namespace linnet::nn
