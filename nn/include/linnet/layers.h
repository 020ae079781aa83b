#pragma once

#include <linnet/activation_layers.h>
#include <linnet/conv_layers.h>
#include <linnet/indexing.h>
#include <linnet/module.h>
#include <linnet/norm_layers.h>
#include <linnet/pooling.h>
#include <linnet/upsample.h>

#include <cstdint>

// Layers with PyTorch's defaults, initialisation and parameter names. An accessor returns none for
// a tensor that the options leave out.
namespace linnet::nn {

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

/// int64 [...] -> [..., features]
class Embedding : public Module {
 public:
  Embedding(std::int64_t rows, std::int64_t features, const EmbeddingOptions& options = {});

  Tensor forward(const Tensor& input) override { return embedding(input, weight_, options_); }
  /// Draws the weight anew from the standard normal, with zeros in the padding row.
  void reset_parameters();

  const Tensor& weight() const { return weight_; }  ///< [rows, features]

 private:
  EmbeddingOptions options_;
  Tensor weight_;
};

struct Identity : Module {
  Identity();
  Tensor forward(const Tensor& input) override { return input; }
};

class MaxPool2d : public Module {
 public:
  explicit MaxPool2d(Size2d kernel, const MaxPool2dOptions& options = {});

  Tensor forward(const Tensor& input) override { return max_pool2d(input, kernel_, options_); }

 private:
  Size2d kernel_;
  MaxPool2dOptions options_;
};

class AvgPool2d : public Module {
 public:
  explicit AvgPool2d(Size2d kernel, const AvgPool2dOptions& options = {});

  Tensor forward(const Tensor& input) override { return avg_pool2d(input, kernel_, options_); }

 private:
  Size2d kernel_;
  AvgPool2dOptions options_;
};

class AdaptiveAvgPool2d : public Module {
 public:
  explicit AdaptiveAvgPool2d(Size2d size);

  Tensor forward(const Tensor& input) override { return adaptive_avg_pool2d(input, size_); }

 private:
  Size2d size_;
};

/// [N, C, H, W] -> [N, C]
struct GlobalAvgPool : Module {
  GlobalAvgPool();
  Tensor forward(const Tensor& input) override { return global_avg_pool(input); }
};

class Upsample : public Module {
 public:
  explicit Upsample(const UpsampleOptions& options);

  Tensor forward(const Tensor& input) override { return upsample(input, options_); }

 private:
  UpsampleOptions options_;
};

class Flatten : public Module {
 public:
  explicit Flatten(int first_axis = 1, int last_axis = -1);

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
