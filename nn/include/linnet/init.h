#pragma once

#include <linnet/tensor.h>

namespace linnet::nn {
/// Functions that fill a parameter in place, like those in `torch.nn.init`. They need no `NoGrad`.
/// The namespace is inline, so `nn::zeros_` and `nn::init::zeros_` are the same function.
inline namespace init {

/// Fills a tensor in place with one value.
void constant_(const Tensor& tensor, double value);
/// Fills a tensor in place with zeros.
void zeros_(const Tensor& tensor);
/// Fills a tensor in place with ones.
void ones_(const Tensor& tensor);

/// Fills a tensor in place, uniformly from [a, b).
void uniform_(const Tensor& tensor, double a = 0, double b = 1);

/// Options for `normal_`.
struct NormalOptions {
  double mean = 0;  ///< The mean of the distribution.
  double std = 1;   ///< The standard deviation of the distribution.
};

/// Fills a tensor in place from a normal distribution: `normal_(weight, {.std = 0.02})`.
void normal_(const Tensor& tensor, const NormalOptions& options = {});
/// Fills a tensor in place from a normal distribution with this mean and standard deviation.
inline void normal_(const Tensor& tensor, double mean, double std) { normal_(tensor, {mean, std}); }

/// Options for `trunc_normal_`.
struct TruncNormalOptions {
  double mean = 0;  ///< The mean of the distribution, before it is truncated.
  double std = 1;   ///< The standard deviation of the distribution, before it is truncated.
  double a = -2;    ///< The lowest value. As in PyTorch, it is not in standard deviations.
  double b = 2;     ///< The highest value. As in PyTorch, it is not in standard deviations.
};

/// Fills a tensor in place from a normal distribution that is truncated to [a, b].
void trunc_normal_(const Tensor& tensor, const TruncNormalOptions& options = {});

/// Fills a weight [out, in, ...] in place, uniformly within gain * sqrt(6 / (fan_in + fan_out)),
/// after Glorot and Bengio (2010).
void xavier_uniform_(const Tensor& weight, double gain = 1);
/// Fills a weight [out, in, ...] in place from a normal distribution with a standard deviation of
/// gain * sqrt(2 / (fan_in + fan_out)), after Glorot and Bengio (2010).
void xavier_normal_(const Tensor& weight, double gain = 1);

/// Which size of a weight [out, in, ...] Kaiming initialisation scales by.
enum class FanMode {
  In,   ///< The inputs of each output, which preserves the variance of the activations.
  Out,  ///< The outputs of each input, which preserves the variance of the gradients.
};

/// Options for `kaiming_normal_` and `kaiming_uniform_`.
struct KaimingOptions {
  FanMode mode = FanMode::In;  ///< Whether to scale by the fan-in or the fan-out.
  /// The negative slope of the activation that follows: 0 for a ReLU, and 1 for no activation.
  double negative_slope = 0;
};

/// Fills a weight [out, in, ...] in place from a normal distribution with a standard deviation of
/// sqrt(2 / ((1 + negative_slope^2) * fan)), after He et al. (2015).
void kaiming_normal_(const Tensor& weight, const KaimingOptions& options = {});
/// Fills a weight [out, in, ...] in place, uniformly within sqrt(6 / ((1 + negative_slope^2) *
/// fan)), after He et al. (2015).
void kaiming_uniform_(const Tensor& weight, const KaimingOptions& options = {});

}  // namespace init
}  // namespace linnet::nn
