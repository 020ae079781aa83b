#pragma once

#include <linnet/activation_layers.h>
#include <linnet/attention_layers.h>
#include <linnet/conv_layers.h>
#include <linnet/indexing.h>
#include <linnet/module.h>
#include <linnet/norm_layers.h>
#include <linnet/pooling.h>
#include <linnet/upsample.h>

#include <cstdint>

// Layers with PyTorch's defaults, initialisation and parameter names. This header includes the
// other headers of layers.
namespace linnet::nn {

/// Options for `Linear`.
struct LinearOptions {
  bool bias = true;  ///< Whether the layer adds a learnable bias.
};

/// A fully connected layer: [..., in_features] -> [..., out_features].
class Linear : public Module {
 public:
  /// Creates the layer with random weights.
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {});

  Tensor forward(const Tensor& input) override;
  /// Draws the weight and bias anew, uniformly within 1 / sqrt(in_features).
  void reset_parameters();

  /// Returns the weight, [out_features, in_features].
  const Tensor& weight() const { return weight_; }
  /// Returns the bias, [out_features], or an undefined tensor if the layer has none.
  const Tensor& bias() const { return bias_; }

 private:
  Tensor weight_;
  Tensor bias_;
};

/// A table of learnable vectors: int64 indices [...] -> [..., features].
class Embedding : public Module {
 public:
  /// Creates a table of `rows` random vectors, each of length `features`.
  Embedding(std::int64_t rows, std::int64_t features, const EmbeddingOptions& options = {});

  Tensor forward(const Tensor& input) override { return embedding(input, weight_, options_); }
  /// Draws the weight anew from the standard normal, with zeros in the padding row.
  void reset_parameters();

  /// Returns the table, [rows, features].
  const Tensor& weight() const { return weight_; }

 private:
  EmbeddingOptions options_;
  Tensor weight_;
};

/// Returns its input unchanged. It is a placeholder for a layer that is left out.
struct Identity : Module {
  /// Creates the layer, which has no parameters.
  Identity();
  Tensor forward(const Tensor& input) override { return input; }
};

/// Takes the maximum of each window: [N, C, H, W] -> [N, C, outH, outW].
class MaxPool2d : public Module {
 public:
  /// Creates the layer for windows of this size. By default they do not overlap.
  explicit MaxPool2d(Size2d kernel, const MaxPool2dOptions& options = {});

  Tensor forward(const Tensor& input) override { return max_pool2d(input, kernel_, options_); }

 private:
  Size2d kernel_;
  MaxPool2dOptions options_;
};

/// Takes the mean of each window: [N, C, H, W] -> [N, C, outH, outW].
class AvgPool2d : public Module {
 public:
  /// Creates the layer for windows of this size. By default they do not overlap.
  explicit AvgPool2d(Size2d kernel, const AvgPool2dOptions& options = {});

  Tensor forward(const Tensor& input) override { return avg_pool2d(input, kernel_, options_); }

 private:
  Size2d kernel_;
  AvgPool2dOptions options_;
};

/// Averages images of any size down to one size: [N, C, H, W] -> [N, C, size.height, size.width].
class AdaptiveAvgPool2d : public Module {
 public:
  /// Creates the layer for this output size.
  explicit AdaptiveAvgPool2d(Size2d size);

  Tensor forward(const Tensor& input) override { return adaptive_avg_pool2d(input, size_); }

 private:
  Size2d size_;
};

/// Averages each channel over the whole image: [N, C, H, W] -> [N, C].
struct GlobalAvgPool : Module {
  /// Creates the layer, which has no parameters.
  GlobalAvgPool();
  Tensor forward(const Tensor& input) override { return global_avg_pool(input); }
};

/// Resizes images by interpolation: [N, C, H, W] -> [N, C, outH, outW].
class Upsample : public Module {
 public:
  /// Creates the layer. The options give either the output size or a scale factor.
  explicit Upsample(const UpsampleOptions& options);

  Tensor forward(const Tensor& input) override { return upsample(input, options_); }

 private:
  UpsampleOptions options_;
};

/// Merges a range of axes into one. By default, [N, C, H, W] -> [N, C * H * W].
class Flatten : public Module {
 public:
  /// Creates a layer that merges the axes from `first_axis` to `last_axis`, both included.
  explicit Flatten(int first_axis = 1, int last_axis = -1);

  Tensor forward(const Tensor& input) override;

 private:
  int first_axis_;
  int last_axis_;
};

/// In training, zeroes random elements and scales the others by 1 / (1 - probability). In
/// evaluation mode it returns its input. The output has the input's shape.
class Dropout : public Module {
 public:
  /// Creates a layer that zeroes each element with this probability.
  explicit Dropout(double probability = 0.5);

  Tensor forward(const Tensor& input) override;

  /// Returns the probability of a zero.
  double probability() const { return probability_; }

 private:
  double probability_;
};

/// In training, zeroes whole channels of [N, C, H, W] or [N, C, L] at random, and scales the others
/// by 1 / (1 - probability). In evaluation mode it returns its input.
class Dropout2d : public Dropout {
 public:
  /// Creates a layer that zeroes each channel of each sample with this probability.
  explicit Dropout2d(double probability = 0.5);

  Tensor forward(const Tensor& input) override;
};

/// Stochastic depth, for the branch of a residual block. In training, it zeroes whole samples of
/// [N, ...] at random. In evaluation mode it returns its input. It is timm's `DropPath`, and
/// torchvision's `StochasticDepth` in "row" mode.
class DropPath : public Dropout {
 public:
  /// Creates a layer that zeroes each sample with this probability. With `scale_by_keep`, it scales
  /// the other samples by 1 / (1 - probability).
  explicit DropPath(double probability = 0, bool scale_by_keep = true);

  Tensor forward(const Tensor& input) override;

 private:
  bool scale_by_keep_;
};

}  // namespace linnet::nn
