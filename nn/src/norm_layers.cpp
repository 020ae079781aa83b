#include <linnet/norm.h>
#include <linnet/norm_layers.h>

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
