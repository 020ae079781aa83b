#pragma once

#include <linnet/module.h>

#include <cstdint>

// The normalisation layers. <linnet/layers.h> includes them, and its rules apply.
namespace linnet::nn {

struct BatchNormOptions {
  double momentum = 0.1;
  double eps = 1e-5;
  bool affine = true;               ///< Whether it has a weight and a bias.
  bool track_running_stats = true;  ///< If not, evaluation uses the batch's statistics too.
};

/// PyTorch's BatchNorm1d and BatchNorm2d in one: it takes inputs of rank 2 to 4.
class BatchNorm : public Module {
 public:
  explicit BatchNorm(std::int64_t channels, const BatchNormOptions& options = {});

  Tensor forward(const Tensor& input) override;

  const Tensor& weight() const { return weight_; }
  const Tensor& bias() const { return bias_; }
  const Tensor& running_mean() const { return running_mean_; }
  const Tensor& running_var() const { return running_var_; }

  /// The share that each training batch gets in the running statistics.
  double momentum() const { return options_.momentum; }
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

struct LayerNormOptions {
  double eps = 1e-5;
  bool affine = true;  ///< Whether it has a weight, and may have a bias.
  bool bias = true;
};

/// Normalises over the last axes of its input, which have this shape.
class LayerNorm : public Module {
 public:
  explicit LayerNorm(Shape shape, const LayerNormOptions& options = {});
  explicit LayerNorm(std::int64_t features, const LayerNormOptions& options = {})
      : LayerNorm(Shape{features}, options) {}

  Tensor forward(const Tensor& input) override;

  const Tensor& weight() const { return weight_; }
  const Tensor& bias() const { return bias_; }

 private:
  Shape shape_;
  double eps_;
  Tensor weight_;
  Tensor bias_;
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;  ///< Whether it has a weight and a bias.
};

class GroupNorm : public Module {
 public:
  GroupNorm(std::int64_t groups, std::int64_t channels, const GroupNormOptions& options = {});

  Tensor forward(const Tensor& input) override;

  const Tensor& weight() const { return weight_; }
  const Tensor& bias() const { return bias_; }

 private:
  std::int64_t groups_;
  double eps_;
  Tensor weight_;
  Tensor bias_;
};

}  // namespace linnet::nn
