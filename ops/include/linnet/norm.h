#pragma once

#include <linnet/tensor.h>

namespace linnet {

/// The options of `batch_norm`.
struct BatchNormFuncOptions {
  /// Whether to normalise by the batch's statistics, and update the running ones in place.
  bool training = false;
  double momentum = 0.1;  ///< The weight of the batch in each update of the running statistics.
  double eps = 1e-5;      ///< The number added to the variance before its square root is taken.
};

/// Applies batch normalisation to each channel of an input [N, C], [N, C, L] or [N, C, H, W]. The
/// other tensors are [C]. The weight and bias may be undefined, and in training so may the running
/// statistics.
Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options = {});

/// The options of `layer_norm` and `group_norm`.
struct NormFuncOptions {
  double eps = 1e-5;  ///< The number added to the variance before its square root is taken.
};

/// Applies layer normalisation over the input's last axes, whose sizes are `shape`. The optional
/// weight and bias have that shape too.
Tensor layer_norm(const Tensor& input, const Shape& shape, const Tensor& weight = {},
                  const Tensor& bias = {}, const NormFuncOptions& options = {});

/// Applies group normalisation to each group of channels in each sample of an input [N, C, ...].
/// The optional weight and bias are [C].
Tensor group_norm(const Tensor& input, std::int64_t groups, const Tensor& weight = {},
                  const Tensor& bias = {}, const NormFuncOptions& options = {});

/// The options of `normalize`.
struct NormalizeOptions {
  int axis = 1;        ///< The axis along which the vectors lie.
  double p = 2;        ///< The exponent of the norm, which must be positive and finite.
  double eps = 1e-12;  ///< The smallest number that a vector is divided by.
};

/// Scales each vector along an axis to length 1, by dividing it by its p-norm, or by `eps` if that
/// is larger. The result has the input's shape.
Tensor normalize(const Tensor& input, const NormalizeOptions& options = {});

}  // namespace linnet
