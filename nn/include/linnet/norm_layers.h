#pragma once

#include <linnet/module.h>

#include <cstdint>

// The normalisation layers, with PyTorch's defaults, initialisation and parameter names.
namespace linnet::nn {

/// Options for `BatchNorm`.
struct BatchNormOptions {
  double momentum = 0.1;  ///< The weight of each new batch in the running statistics.
  double eps = 1e-5;      ///< Added to the variance, to avoid a division by zero.
  bool affine = true;     ///< Whether the layer has a learnable weight and bias.
  /// Whether to keep running statistics. Without them, evaluation uses the batch's statistics too.
  bool track_running_stats = true;
};

/// Batch normalisation of each channel of [N, C], [N, C, L] or [N, C, H, W]. It is PyTorch's
/// BatchNorm1d and BatchNorm2d in one. The output has the input's shape.
class BatchNorm : public Module {
 public:
  /// Creates the layer with a weight of ones and a bias of zeros.
  explicit BatchNorm(std::int64_t channels, const BatchNormOptions& options = {});

  Tensor forward(const Tensor& input) override;

  /// Returns the learnable scale, [C], or an undefined tensor if the layer has none.
  const Tensor& weight() const { return weight_; }
  /// Returns the learnable shift, [C], or an undefined tensor if the layer has none.
  const Tensor& bias() const { return bias_; }
  /// Returns the running mean, [C], or an undefined tensor if the layer keeps none.
  const Tensor& running_mean() const { return running_mean_; }
  /// Returns the running variance, [C], or an undefined tensor if the layer keeps none.
  const Tensor& running_var() const { return running_var_; }

  /// Returns the weight of each new training batch in the running statistics.
  double momentum() const { return options_.momentum; }
  /// Sets the weight of each new training batch in the running statistics.
  void set_momentum(double momentum) { options_.momentum = momentum; }

 protected:
  void copy_members(const Module& original) override;

 private:
  BatchNormOptions options_;
  Tensor weight_;
  Tensor bias_;
  Tensor running_mean_;
  Tensor running_var_;
  Tensor num_batches_tracked_;
};

/// PyTorch's name for a `BatchNorm` of [N, C] or [N, C, L].
using BatchNorm1d = BatchNorm;
/// PyTorch's name for a `BatchNorm` of [N, C, H, W].
using BatchNorm2d = BatchNorm;

/// Options for `InstanceNorm`.
struct InstanceNormOptions {
  double momentum = 0.1;  ///< The weight of each new batch in the running statistics.
  double eps = 1e-5;      ///< Added to the variance, to avoid a division by zero.
  bool affine = false;    ///< Whether the layer has a learnable weight and bias.
  /// Whether to keep running statistics, which evaluation then uses in place of each sample's own.
  bool track_running_stats = false;
};

/// Normalises each channel of each sample of [N, C, L] or [N, C, H, W]. It is PyTorch's
/// InstanceNorm1d and InstanceNorm2d in one, and always takes a batch. The output has the input's
/// shape.
class InstanceNorm : public Module {
 public:
  /// Creates the layer, which by default has no parameters.
  explicit InstanceNorm(std::int64_t channels, const InstanceNormOptions& options = {});

  Tensor forward(const Tensor& input) override;

  /// Returns the learnable scale, [C], or an undefined tensor if the layer has none.
  const Tensor& weight() const { return weight_; }
  /// Returns the learnable shift, [C], or an undefined tensor if the layer has none.
  const Tensor& bias() const { return bias_; }

 private:
  void update_running_stats(const Tensor& input) const;

  std::int64_t channels_;
  InstanceNormOptions options_;
  Tensor weight_;
  Tensor bias_;
  Tensor running_mean_;
  Tensor running_var_;
};

/// PyTorch's name for an `InstanceNorm` of [N, C, L].
using InstanceNorm1d = InstanceNorm;
/// PyTorch's name for an `InstanceNorm` of [N, C, H, W].
using InstanceNorm2d = InstanceNorm;

/// Options for `LayerNorm`.
struct LayerNormOptions {
  double eps = 1e-5;   ///< Added to the variance, to avoid a division by zero.
  bool affine = true;  ///< Whether the layer has a learnable weight, and may have a bias.
  bool bias = true;    ///< Whether an affine layer has a learnable bias.
};

/// Layer normalisation over the last axes of its input, such as the features of [N, L, features].
/// The output has the input's shape.
class LayerNorm : public Module {
 public:
  /// Creates a layer that normalises over the last axes, which must have this shape.
  explicit LayerNorm(Shape shape, const LayerNormOptions& options = {});
  /// Creates a layer that normalises over the last axis, which must have this size.
  explicit LayerNorm(std::int64_t features, const LayerNormOptions& options = {})
      : LayerNorm(Shape{features}, options) {}

  Tensor forward(const Tensor& input) override;

  /// Returns the learnable scale, of the normalised shape, or an undefined tensor if the layer has
  /// none.
  const Tensor& weight() const { return weight_; }
  /// Returns the learnable shift, of the normalised shape, or an undefined tensor if the layer has
  /// none.
  const Tensor& bias() const { return bias_; }

 private:
  Shape shape_;
  double eps_;
  Tensor weight_;
  Tensor bias_;
};

/// Options for `GroupNorm`.
struct GroupNormOptions {
  double eps = 1e-5;   ///< Added to the variance, to avoid a division by zero.
  bool affine = true;  ///< Whether the layer has a learnable weight and bias.
};

/// Normalises each group of channels in each sample of [N, C, ...]. The output has the input's
/// shape.
class GroupNorm : public Module {
 public:
  /// Creates the layer. `groups` must divide `channels`.
  GroupNorm(std::int64_t groups, std::int64_t channels, const GroupNormOptions& options = {});

  Tensor forward(const Tensor& input) override;

  /// Returns the learnable scale, [C], or an undefined tensor if the layer has none.
  const Tensor& weight() const { return weight_; }
  /// Returns the learnable shift, [C], or an undefined tensor if the layer has none.
  const Tensor& bias() const { return bias_; }

 private:
  std::int64_t groups_;
  double eps_;
  Tensor weight_;
  Tensor bias_;
};

}  // namespace linnet::nn
