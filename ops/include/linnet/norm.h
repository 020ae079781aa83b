#pragma once

#include <linnet/tensor.h>

namespace linnet {

struct BatchNormFuncOptions {
  bool training = false;  ///< Use the batch's statistics, and update the running ones in place.
  double momentum = 0.1;
  double eps = 1e-5;
};

/// Normalises each channel of input [N, C], [N, C, L] or [N, C, H, W]. The other tensors are [C].
/// Weight and bias may be none; so may the running statistics, in training.
Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options = {});

struct NormFuncOptions {
  double eps = 1e-5;
};

/// Normalises over the last axes, whose sizes are `shape`. Weight and bias have that shape too, or
/// are none.
Tensor layer_norm(const Tensor& input, const Shape& shape, const Tensor& weight = {},
                  const Tensor& bias = {}, const NormFuncOptions& options = {});

/// Normalises each group of channels in each sample of input [N, C, ...]. Weight and bias are [C],
/// or none.
Tensor group_norm(const Tensor& input, std::int64_t groups, const Tensor& weight = {},
                  const Tensor& bias = {}, const NormFuncOptions& options = {});

struct NormalizeOptions {
  int axis = 1;
  double p = 2;
  double eps = 1e-12;
};

/// Divides each line along the axis by its p-norm, or by `eps` if that is larger.
Tensor normalize(const Tensor& input, const NormalizeOptions& options = {});

}  // namespace linnet
