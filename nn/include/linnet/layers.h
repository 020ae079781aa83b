#pragma once

#include <linnet/activation_layers.h>
#include <linnet/conv.h>
#include <linnet/module.h>
#include <linnet/pooling.h>

#include <cstdint>

// Layers with PyTorch's defaults, initialisation and parameter names. An accessor returns none for
// a tensor that the options leave out.
namespace linnet::nn {

struct Conv2dOptions {
  Size2d stride = 1;
  Padding padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  ConvAlgorithm algorithm = ConvAlgorithm::Auto;
};

class Conv2d : public Module {
 public:
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
         const Conv2dOptions& options = {});

  Tensor forward(const Tensor& input) override;
  /// Draws the weight and bias anew, uniformly within 1 / sqrt(inputs per output).
  void reset_parameters();

  const Tensor& weight() const { return weight_; }  ///< [out, in / groups, kH, kW]
  const Tensor& bias() const { return bias_; }
  const Conv2dOptions& options() const { return options_; }

 private:
  Conv2dOptions options_;
  Tensor weight_;
  Tensor bias_;
};

struct LinearOptions {
  bool bias = true;
};

class Linear : public Module {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {});

  Tensor forward(const Tensor& input) override;
  /// Draws the weight and bias anew, uniformly within 1 / sqrt(in_features).
  void reset_parameters();

  const Tensor& weight() const { return weight_; }  ///< [out, in]
  const Tensor& bias() const { return bias_; }

 private:
  Tensor weight_;
  Tensor bias_;
};

struct BatchNormLayerOptions {
  double momentum = 0.1;
  double eps = 1e-5;
  bool affine = true;               ///< Whether it has a weight and a bias.
  bool track_running_stats = true;  ///< If not, evaluation uses the batch's statistics too.
};

/// PyTorch's BatchNorm1d and BatchNorm2d in one: it takes inputs of rank 2 to 4.
class BatchNorm : public Module {
 public:
  explicit BatchNorm(std::int64_t channels, const BatchNormLayerOptions& options = {});

  Tensor forward(const Tensor& input) override;

  const Tensor& weight() const { return weight_; }
  const Tensor& bias() const { return bias_; }
  const Tensor& running_mean() const { return running_mean_; }
  const Tensor& running_var() const { return running_var_; }

  /// The share that each training batch gets in the running statistics.
  double momentum() const { return options_.momentum; }
  void set_momentum(double momentum) { options_.momentum = momentum; }

 private:
  BatchNormLayerOptions options_;
  Tensor weight_;
  Tensor bias_;
  Tensor running_mean_;
  Tensor running_var_;
  Tensor num_batches_tracked_;
};

struct Identity : Module {
  Tensor forward(const Tensor& input) override { return input; }
};

class MaxPool2d : public Module {
 public:
  explicit MaxPool2d(Size2d kernel, const MaxPoolOptions& options = {})
      : kernel_(kernel), options_(options) {}

  Tensor forward(const Tensor& input) override { return max_pool2d(input, kernel_, options_); }

 private:
  Size2d kernel_;
  MaxPoolOptions options_;
};

class AvgPool2d : public Module {
 public:
  explicit AvgPool2d(Size2d kernel, const AvgPoolOptions& options = {})
      : kernel_(kernel), options_(options) {}

  Tensor forward(const Tensor& input) override { return avg_pool2d(input, kernel_, options_); }

 private:
  Size2d kernel_;
  AvgPoolOptions options_;
};

/// [N, C, H, W] -> [N, C]
struct GlobalAvgPool : Module {
  Tensor forward(const Tensor& input) override { return global_avg_pool(input); }
};

class Flatten : public Module {
 public:
  explicit Flatten(int first_axis = 1, int last_axis = -1)
      : first_axis_(first_axis), last_axis_(last_axis) {}

  Tensor forward(const Tensor& input) override;

 private:
  int first_axis_;
  int last_axis_;
};

class Dropout : public Module {
 public:
  explicit Dropout(double probability = 0.5);

  Tensor forward(const Tensor& input) override;

 private:
  double probability_;
};

}  // namespace linnet::nn
